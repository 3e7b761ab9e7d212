"""Giving a worktree its own copy of the dependencies that the user's checkout has installed."""

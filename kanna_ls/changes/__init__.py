"""What agents change in a repository: worktrees, snapshots, review and apply. All git is here."""

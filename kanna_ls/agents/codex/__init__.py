"""Codex, the user's own binary, over the protocol of `codex app-server`."""

"""Coding-agent chats and scheduled agent jobs for any editor. These modules are internal."""

__version__ = "0.3.0"

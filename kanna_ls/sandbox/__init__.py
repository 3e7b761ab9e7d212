"""Confining what a job starts. Only this package knows bubblewrap and the proxy."""

from kanna_ls.sandbox.sandboxes import Sandboxes

__all__ = ["Sandboxes"]

"""Each handler converts what it is given, calls the core, and converts the answer."""

from kanna_ls.server.handlers import chats, composers, files, jobs, projects, session, syntax

__all__ = ["chats", "composers", "files", "jobs", "projects", "session", "syntax"]

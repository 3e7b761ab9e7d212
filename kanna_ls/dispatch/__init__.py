"""Hands a message to the chat's agent or to the jobs, and does what spans both packages."""

from kanna_ls.dispatch.dispatcher import Dispatcher

__all__ = ["Dispatcher"]

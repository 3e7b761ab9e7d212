"""Where a message goes: to the chat's agent, or to the jobs. And what spans both rooms."""

from kanna_ls.dispatch.dispatcher import Dispatcher

__all__ = ["Dispatcher"]

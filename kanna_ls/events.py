"""Typed events: the only way that news travels up."""

import logging
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any, TypeVar

from attrs import frozen

from kanna_ls.model.chat import Chat, Entry
from kanna_ls.model.job import Job, Run
from kanna_ls.model.popup import Popup

log = logging.getLogger(__name__)

Event = TypeVar("Event")


@frozen
class ChatChanged:
    chat: Chat


@frozen
class ChatRemoved:
    chat: Chat


@frozen
class SessionEnded:
    """The user typed `/clear`."""

    chat_id: str


@frozen
class EntrySaved:
    entry: Entry


@frozen
class TextStreamed:
    chat_id: str
    entry_id: str
    text: str


@frozen
class JobChanged:
    """A job has changed, or has just ended."""

    job: Job


@frozen
class RunChanged:
    run: Run


@frozen
class RunRemoved:
    run: Run


@frozen
class FindingsChanged:
    project: str


@frozen
class CommandsChanged:
    project: str


@frozen
class PopupRaised:
    popup: Popup


@frozen
class TrustChanged:
    project: str
    trusted: bool


class Events:
    def __init__(self) -> None:
        self._listeners: defaultdict[type, list[Callable[[Any], None]]] = defaultdict(list)
        self._pending: deque[object] = deque()
        self._is_publishing = False

    def on(self, kind: type[Event], listener: Callable[[Event], None]) -> None:
        self._listeners[kind].append(listener)

    def publish(self, *events: object) -> None:
        """Call the listeners. What they publish waits its turn, so events stay in order."""
        self._pending.extend(events)
        if self._is_publishing:
            return
        self._is_publishing = True
        try:
            while self._pending:
                self._dispatch(self._pending.popleft())
        finally:
            self._is_publishing = False

    def _dispatch(self, event: object) -> None:
        for listener in self._listeners[type(event)]:
            try:
                listener(event)
            except Exception:
                # What happened is already committed: the other listeners must still hear of it.
                log.exception("A listener for %s failed", type(event).__name__)

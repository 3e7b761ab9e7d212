"""Typed events: the only way that news travels up."""

import logging
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

from kanna_ls.model.change import Change, CheckoutEdited
from kanna_ls.model.chat import Chat, Entry
from kanna_ls.model.inbox import InboxItem
from kanna_ls.model.job import Job, Run
from kanna_ls.model.popup import Popup
from kanna_ls.model.pull_request import PullRequest

log = logging.getLogger(__name__)

Subject = TypeVar("Subject")
Owner = TypeVar("Owner")
Listener = Callable[[Owner, Subject], None]


class Event(Generic[Subject]):
    """A kind of news. Its listeners are called with the subject."""

    def __init__(self, name: str) -> None:
        self.name = name


class StreamedText(NamedTuple):
    """More text of an entry that is being streamed."""

    chat_id: str
    entry_id: str
    text: str


CHAT_CHANGED = Event[Chat]("CHAT_CHANGED")
CHAT_REMOVED = Event[Chat]("CHAT_REMOVED")
ENTRY_SAVED = Event[Entry]("ENTRY_SAVED")
TEXT_STREAMED = Event[StreamedText]("TEXT_STREAMED")
JOB_CHANGED = Event[Job]("JOB_CHANGED")  # or it has just ended
RUN_CHANGED = Event[Run]("RUN_CHANGED")
RUN_REMOVED = Event[Run]("RUN_REMOVED")
CHANGE_SAVED = Event[Change]("CHANGE_SAVED")
CHECKOUT_EDITED = Event[CheckoutEdited]("CHECKOUT_EDITED")
PULL_REQUEST_SAVED = Event[PullRequest]("PULL_REQUEST_SAVED")
POPUP_RAISED = Event[Popup]("POPUP_RAISED")
INBOX_CHANGED = Event[None]("INBOX_CHANGED")
INBOX_ITEM_RAISED = Event[InboxItem]("INBOX_ITEM_RAISED")  # It is new, or counts something new.
INBOX_ITEM_RESOLVED = Event[InboxItem]("INBOX_ITEM_RESOLVED")  # Its job works again.

# These have the id of a chat, a change and a job.
SESSION_ENDED = Event[str]("SESSION_ENDED")  # The user typed `/clear`.
CHANGE_REMOVED = Event[str]("CHANGE_REMOVED")
TEXT_VETTED = Event[str]("TEXT_VETTED")  # The user has approved or ignored a text from a forge.

# These have a project.
COMMANDS_CHANGED = Event[str]("COMMANDS_CHANGED")
FINDINGS_CHANGED = Event[str]("FINDINGS_CHANGED")
TASKS_CHANGED = Event[str]("TASKS_CHANGED")
TRUST_CHANGED = Event[str]("TRUST_CHANGED")


def listens(
    *events: Event[Subject],
) -> Callable[[Listener[Owner, Subject]], Listener[Owner, Subject]]:
    """Mark a method as a listener. It hears these once its object is subscribed."""

    def mark(method: Listener[Owner, Subject]) -> Listener[Owner, Subject]:
        vars(method)["events"] = events
        return method

    return mark


class Events:
    def __init__(self) -> None:
        self._listeners: defaultdict[Event[Any], list[Callable[[Any], None]]] = defaultdict(list)
        self._pending: deque[tuple[Event[Any], object]] = deque()
        self._is_publishing = False

    def on(self, event: Event[Subject], listener: Callable[[Subject], None]) -> None:
        self._listeners[event].append(listener)

    def subscribe(self, owner: object) -> None:
        """Add each of an object's methods that `listens`."""
        for name, member in vars(type(owner)).items():
            for event in getattr(member, "events", ()):
                self.on(event, getattr(owner, name))

    def publish(self, *news: tuple[Event[Any], object]) -> None:
        """Call the listeners. What they publish waits its turn, so events stay in order."""
        self._pending.extend(news)
        if self._is_publishing:
            return
        self._is_publishing = True
        try:
            while self._pending:
                self._dispatch(*self._pending.popleft())
        finally:
            self._is_publishing = False

    def _dispatch(self, event: Event[Subject], subject: Subject) -> None:
        for listener in self._listeners[event]:
            try:
                listener(subject)
            except Exception:
                # What happened is already committed: the other listeners must still hear of it.
                log.exception("A listener of %s failed", event.name)

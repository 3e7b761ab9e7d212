"""Writing to a chat and reading it back, text that is still streaming included."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import cast

from attrs import define, evolve

from kanna_ls.events import TEXT_STREAMED, StreamedText
from kanna_ls.model.chat import (
    QUEUED_PLACE,
    AssistantEntry,
    Chat,
    ClearedEntry,
    Entry,
    ThinkingEntry,
    UserEntry,
)
from kanna_ls.model.errors import StorageError
from kanna_ls.model.limits import PAGE_ITEMS
from kanna_ls.store.entries import SomeEntry
from kanna_ls.store.store import Store

# The most text that a crash can lose.
STREAM_SAVE_SECONDS = 1


@define
class _Stream:
    entry: AssistantEntry | ThinkingEntry
    parts: list[str]
    saved_at: float

    def so_far(self) -> AssistantEntry | ThinkingEntry:
        return evolve(self.entry, text="".join(self.parts))


class Transcripts:
    def __init__(self, store: Store, now: Callable[[], datetime]) -> None:
        self._store = store
        self.now = now
        self._streams: dict[str, _Stream] = {}
        # Whether a client has the chat open. The host sets this, since the clients are above.
        self.is_open: Callable[[str], bool] = lambda _: False

    def add(self, entry: SomeEntry) -> SomeEntry:
        """Store a new entry: under the message that it answers, or else at the end."""
        entries = self._store.entries
        seq = entries.next_seq()
        place = (entry.reply_to and entries.place_of(entry.reply_to)) or seq
        new: Entry = entry
        return cast(SomeEntry, entries.save(evolve(new, seq=seq, place=place, at=self.now())))

    def save(self, entry: SomeEntry) -> SomeEntry:
        """Store the new state of an entry."""
        return self._store.entries.save(entry)

    def replace(self, old: Entry, new: SomeEntry) -> SomeEntry:
        """Rewrite an entry where it stands, even as another kind."""
        entry: Entry = new
        entry = evolve(entry, id=old.id, seq=old.seq, place=old.place, at=old.at)
        return cast(SomeEntry, self.save(entry))

    def keep_last(self, message: UserEntry) -> UserEntry:
        """Keep a message that waits for its turn below all that is written meanwhile."""
        return self._move(message, QUEUED_PLACE + message.seq)

    def settle(self, message: UserEntry) -> UserEntry:
        """Store a message that has left the queue. It stays where the transcript now ends."""
        if message.place < QUEUED_PLACE:
            return self.save(message)
        return self._move(message, self._store.entries.next_seq())

    def _move(self, message: UserEntry, place: int) -> UserEntry:
        with self._store.transaction():
            answers = self._store.entries.answers_to(message, PAGE_ITEMS)
            moved = self.save(evolve(message, place=place))
            for answer in answers:
                self.save(evolve(answer, place=place))
        return moved

    def clear_context(self, chat_id: str, reply_to: str | None) -> None:
        """Forget the session and draw the divider. The caller closes the live agent."""
        divider = self.add(ClearedEntry(chat_id, "Context cleared", reply_to=reply_to))
        self._store.chats.update(chat_id, context_from=divider.seq, session=None, context_used=0)

    def mark_unread(self, chat_id: str) -> None:
        self._store.chats.update(chat_id, unread=not self.is_open(chat_id), updated_at=self.now())

    def mark_read(self, chat: Chat) -> Chat:
        # A full disk must not keep a chat from being read, and the store has told the user.
        with suppress(StorageError):
            return self._store.chats.save(evolve(chat, unread=False)) if chat.unread else chat
        return chat

    def begin_stream(self, entry: AssistantEntry | ThinkingEntry) -> None:
        self._streams[entry.id] = _Stream(entry, [], time.monotonic())

    def stream(self, entry_id: str, text: str) -> None:
        stream = self._streams[entry_id]
        # Saving comes first: if it fails, the call can be repeated without doubling the text.
        if time.monotonic() - stream.saved_at > STREAM_SAVE_SECONDS:
            entry = evolve(stream.entry, text="".join([*stream.parts, text]))
            self._store.entries.save_quietly(entry)
            stream.saved_at = time.monotonic()
        stream.parts.append(text)
        self._store.on_rollback(stream.parts.pop)
        self._store.announce(TEXT_STREAMED, StreamedText(stream.entry.chat_id, entry_id, text))

    def save_streams(self, chat_id: str) -> None:
        """Save streaming text, for a reader of the store. A full disk leaves what was saved."""
        with suppress(StorageError):
            for stream in self._streams.values():
                if stream.entry.chat_id == chat_id:
                    self._store.entries.save_quietly(stream.so_far())

    def end_stream(self, entry_id: str) -> None:
        stream = self._streams[entry_id]
        self.save(evolve(stream.so_far(), state="done"))
        del self._streams[entry_id]
        self._store.on_rollback(lambda: self._streams.update({entry_id: stream}))

    def page(self, chat_id: str, before: str | None, limit: int) -> tuple[list[Entry], str | None]:
        entries, cursor = self._store.entries.page(chat_id, before, limit)
        live = self._streams
        return [live[each.id].so_far() if each.id in live else each for each in entries], cursor

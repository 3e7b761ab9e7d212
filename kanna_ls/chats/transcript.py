"""Writing to a chat and reading it back, text that is still streaming included."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

from attrs import define, evolve

from kanna_ls.events import TextStreamed
from kanna_ls.model.chat import Chat, Entry, EntryKind
from kanna_ls.model.errors import Refusal
from kanna_ls.model.ids import new_id
from kanna_ls.store.store import Store

# The most text that a crash can lose.
STREAM_SAVE_SECONDS = 1


@define
class _Stream:
    entry: Entry
    parts: list[str]
    saved_at: float

    def so_far(self) -> Entry:
        return evolve(self.entry, text="".join(self.parts))


class Transcripts:
    def __init__(self, store: Store, now: Callable[[], datetime]) -> None:
        self._store = store
        self.now = now
        self._streams: dict[str, _Stream] = {}
        # How many clients have each chat open.
        self.readers: Counter[str] = Counter()

    def draft(self, chat_id: str, kind: EntryKind, text: str, **fields: Any) -> Entry:
        """An entry that is not stored yet, for those whose buttons need their own id."""
        seq = self._store.entries.next_seq()
        return Entry(new_id("entry"), chat_id, seq, kind, self.now(), text, **fields)

    def add(self, chat_id: str, kind: EntryKind, text: str, **fields: Any) -> Entry:
        return self._store.entries.save(self.draft(chat_id, kind, text, **fields))

    def change(self, entry: Entry, **fields: Any) -> Entry:
        return self._store.entries.save(evolve(entry, **fields))

    def mark_unread(self, chat_id: str) -> None:
        self._store.chats.change(chat_id, unread=not self.readers[chat_id], updated_at=self.now())

    def mark_read(self, chat: Chat) -> Chat:
        # A full disk must not keep a chat from being read, and the store has told the user.
        with suppress(Refusal):
            return self._store.chats.save(evolve(chat, unread=False)) if chat.unread else chat
        return chat

    def begin_stream(self, chat_id: str, reply_to: str | None) -> str:
        entry = self.add(
            chat_id, EntryKind.ASSISTANT, "", markdown=True, state="streaming", reply_to=reply_to
        )
        self._streams[entry.id] = _Stream(entry, [], time.monotonic())
        return entry.id

    def stream(self, entry_id: str, text: str) -> None:
        stream = self._streams[entry_id]
        stream.parts.append(text)
        self._store.announce(TextStreamed(stream.entry.chat_id, entry_id, text))
        if time.monotonic() - stream.saved_at > STREAM_SAVE_SECONDS:
            stream.saved_at = time.monotonic()
            self._store.entries.save_quietly(stream.so_far())

    def end_stream(self, entry_id: str) -> None:
        stream = self._streams[entry_id]
        self.change(stream.so_far(), state="done")
        del self._streams[entry_id]
        self._store.on_rollback(lambda: self._streams.update({entry_id: stream}))

    def page(self, chat_id: str, before: str | None, limit: int) -> tuple[list[Entry], str | None]:
        entries, cursor = self._store.entries.page(chat_id, before, limit)
        live = self._streams
        return [live[each.id].so_far() if each.id in live else each for each in entries], cursor

"""Which entries are finished, and so are printed, and which are still redrawn. No I/O."""

from collections.abc import Callable

from attrs import evolve, frozen

from kanna_ls.clients.chat.markdown import finished_length
from kanna_ls.clients.entries import how_cancelled, is_live, reading_order
from kanna_ls.server.wire.chats import Entry


@frozen
class EntryChunk:
    """An entry, or a part of a streamed one."""

    entry: Entry
    # An earlier piece of the entry is on the screen.
    continues: bool = False
    # With nothing folded away.
    whole: bool = False


@frozen
class LocalMessage:
    """Something that the terminal says by itself."""

    text: str
    style: str = "dim"
    diff: str = ""
    # The terminal is left to wrap it, so that it can be copied as one line.
    is_command: bool = False


class Transcript:
    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        # The entries that are still redrawn, each with how much of its text is printed.
        self._live: dict[str, int] = {}
        self._finished: list[EntryChunk | LocalMessage] = []

    def put(self, entry: Entry) -> None:
        before = self.entries.get(entry.id)
        was_printed = before is not None and entry.id not in self._live
        self.entries[entry.id] = entry
        if entry.job_id and before is None:
            self.finish_skips(entry.job_id)
        if entry.kind == "user":
            self._finish_where(lambda it: it.kind == "plan" and not self._is_open_plan(it))
            self._put_message(entry, before)
            # Not while a turn runs, whose answer would stand under the withdrawn message.
            self._finish_where(lambda it: it.withdrawn and not self._has_turn())
        elif before and was_printed and (entry.text, entry.tool) == (before.text, before.tool):
            return
        elif before and was_printed and entry.kind == "cronArmed":
            # It is long, and stands just above when its trial ends.
            printed = before.text.splitlines()
            if news := [line for line in entry.text.splitlines() if line not in printed]:
                text = "\n".join([f"{entry.job_id}: {news[0]}", *news[1:]])
                self._finished.append(EntryChunk(evolve(entry, text=text)))
        # A skipped card counts on, until something else happens to its job.
        elif is_live(entry) or entry.kind == "skipped" or self._is_open_plan(entry):
            self._live.setdefault(entry.id, 0)
        else:
            self._finish(entry)

    def append(self, entry_id: str, text: str) -> None:
        if entry := self.entries.get(entry_id):
            self.entries[entry_id] = evolve(entry, text=entry.text + text)

    def show_local(self, text: str, style: str = "dim", diff: str = "") -> None:
        self._finished.append(LocalMessage(text, style, diff))

    def offer_command(self, line: str) -> None:
        self._finished.append(LocalMessage(line, "", is_command=True))

    def reprint(self, entry: Entry, *, whole: bool) -> None:
        self._finished.append(EntryChunk(entry, whole=whole))

    def finish_skips(self, job_id: str) -> None:
        self._finish_where(lambda it: it.kind == "skipped" and it.job_id == job_id)

    def leave(self) -> None:
        """Print what is live as it stands, and forget the chat."""
        self._finished += self.live()
        self.entries, self._live = {}, {}

    def take_finished(self) -> list[EntryChunk | LocalMessage]:
        for entry in self._live_entries():
            if entry.kind == "assistant":
                rest = self._rest(entry)
                if length := finished_length(rest.entry.text):
                    self._finished.append(
                        evolve(rest, entry=evolve(entry, text=rest.entry.text[:length]))
                    )
                    self._live[entry.id] += length
        taken, self._finished = self._finished, []
        return taken

    def live(self) -> list[EntryChunk]:
        return list(map(self._rest, self._live_entries()))

    def _is_open_plan(self, entry: Entry) -> bool:
        """Whether this is a plan whose turn still runs, and may rewrite it."""
        message = self.entries.get(entry.reply_to or "")
        return entry.kind == "plan" and message is not None and is_live(message)

    def _has_turn(self) -> bool:
        messages = (each for each in self.entries.values() if each.kind == "user")
        return any(is_live(each) and each.state != "queued" for each in messages)

    def _put_message(self, entry: Entry, before: Entry | None) -> None:
        if entry.state == "queued" or (entry.withdrawn and (not before or entry.id in self._live)):
            self._live.setdefault(entry.id, 0)
            return
        if before is None or entry.id in self._live:
            self._finish(entry)
            return
        if entry.note and entry.note != before.note:
            self.show_local(entry.note)
        if entry.state == "cancelled" != before.state:
            self.show_local(how_cancelled(entry), "yellow")

    def _finish_where(self, is_over: Callable[[Entry], bool]) -> None:
        for entry in filter(is_over, self._live_entries()):
            self._finish(entry)

    def _finish(self, entry: Entry) -> None:
        self._finished.append(self._rest(entry))
        self._live.pop(entry.id, None)

    def _rest(self, entry: Entry) -> EntryChunk:
        printed = self._live.get(entry.id, 0)
        return EntryChunk(evolve(entry, text=entry.text[printed:]), continues=printed > 0)

    def _live_entries(self) -> list[Entry]:
        return sorted((self.entries[each] for each in self._live), key=reading_order)

"""A client without the capability hears of its open files through standard LSP alone."""

import asyncio
from collections.abc import Collection, Iterator
from contextlib import suppress

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from kanna_ls import events
from kanna_ls.jobs import traits, wording
from kanna_ls.jobs.ticks import is_one_shot
from kanna_ls.model.chat import Entry, EntryKind
from kanna_ls.model.ids import new_id
from kanna_ls.model.job import RunStatus
from kanna_ls.model.limits import one_line
from kanna_ls.model.popup import Level, Popup
from kanna_ls.model.turn import Origin
from kanna_ls.server import popups
from kanna_ls.server.client import Client
from kanna_ls.server.core import Core

_LAST_ENTRIES = 20


class PlainClients:
    def __init__(self, core: Core, clients: Collection[Client]) -> None:
        self._core = core
        self._clients = clients
        # By client, and the id of a run or of a chat: set when that work is over.
        self._working: dict[tuple[Client, str], asyncio.Event] = {}
        # By chat: the message whose turn is running.
        self._turns: dict[str, str] = {}
        core.events.on(events.EntrySaved, self._entry_saved)
        core.events.on(events.RunChanged, self._run_changed)
        core.events.on(events.ChatRemoved, lambda event: self._end(event.chat.id))

    def _with_file_of(self, chat_id: str) -> Iterator[Client]:
        for client in self._clients:
            opened = client.composers.values()
            if not client.is_native and any(
                each.file and each.chat_id == chat_id for each in opened
            ):
                yield client

    def _entry_saved(self, event: events.EntrySaved) -> None:
        entry = event.entry
        if entry.kind is not EntryKind.USER or entry.origin is Origin.RUN:
            return
        if entry.state == "running":
            self._turns[entry.chat_id] = entry.id
            for client in self._with_file_of(entry.chat_id):
                self._begin(client, entry.chat_id, entry.text)
        elif self._turns.get(entry.chat_id) == entry.id:
            del self._turns[entry.chat_id]
            self._end(entry.chat_id)
            for client in self._with_file_of(entry.chat_id):
                popups.show(client, self._result(entry))

    def _result(self, message: Entry) -> Popup:
        newest = self._core.store.entries.newest_after(message.chat_id, message.seq, _LAST_ENTRIES)
        replies = [each.text for each in newest if each.reply_to == message.id]
        level: Level = "error" if message.state == "failed" else "info"
        return Popup(level, replies[-1] if replies else "Done.")

    def _run_changed(self, event: events.RunChanged) -> None:
        run = event.run
        job = self._core.store.jobs.get(run.job_id)
        if not run.status.is_live:
            self._end(run.id)
        for client in self._with_file_of(job.chat_id):
            if run.status.is_live:
                self._begin(client, run.id, wording.title(job))
            # Failures, and these, have a pop-up of their own.
            is_told = run.attention or traits.delivers_to(job, "notify") or is_one_shot(job)
            if run.status is RunStatus.COMPLETED and not is_told:
                text = f"“{wording.title(job)}” completed: {run.summary or 'no output'}"
                popups.show(client, Popup("info", text))

    def _begin(self, client: Client, key: str, title: str) -> None:
        if (client, key) not in self._working and client.can("window.work_done_progress"):
            over = self._working[client, key] = asyncio.Event()
            client.tasks.start(_show_progress(client, one_line(title, 60), over))

    def _end(self, key: str) -> None:
        for held in [each for each in self._working if each[1] == key]:
            self._working.pop(held).set()


async def _show_progress(client: Client, title: str, over: asyncio.Event) -> None:
    token = new_id("progress")
    with suppress(JsonRpcException):  # the client does not want this one
        wish = types.WorkDoneProgressCreateParams(token=token)
        await client.ask(types.WINDOW_WORK_DONE_PROGRESS_CREATE, wish)
        client.work_done_progress.begin(token, types.WorkDoneProgressBegin(title=title))
        await over.wait()
        client.work_done_progress.end(token, types.WorkDoneProgressEnd())

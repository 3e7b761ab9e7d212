"""Progress and results of the turns and runs of open files, for clients with only standard LSP."""

import asyncio
from collections.abc import Iterator

from lsprotocol import types

from kanna_ls.events import CHAT_REMOVED, ENTRY_SAVED, RUN_CHANGED, listens
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.ticks import is_one_shot
from kanna_ls.jobs.results import messages
from kanna_ls.model.chat import ChangeEntry, Chat, Entry, ThinkingEntry, UserEntry
from kanna_ls.model.ids import new_id
from kanna_ls.model.job import Job, Run, RunStatus
from kanna_ls.model.limits import one_line
from kanna_ls.model.popup import Level, Popup
from kanna_ls.model.turn import Origin
from kanna_ls.server import popups
from kanna_ls.server.client import Client, Clients
from kanna_ls.store.store import Store

_LAST_ENTRIES = 20


class PlainLspProgress:
    def __init__(self, store: Store, clients: Clients) -> None:
        self._store = store
        self._clients = clients
        # By client, and the id of a run or of a chat: how that work ended, once it has.
        self._working: dict[tuple[Client, str], asyncio.Future[str]] = {}
        # By chat: the message whose turn is running.
        self._turns: dict[str, str] = {}

    def _with_file_of(self, chat_id: str) -> Iterator[Client]:
        for client in self._clients:
            opened = client.documents.values()
            if not client.is_native and any(
                each.file and each.chat_id == chat_id for each in opened
            ):
                yield client

    @listens(ENTRY_SAVED)
    def _entry_saved(self, entry: Entry) -> None:
        if not isinstance(entry, UserEntry) or entry.origin is Origin.RUN:
            return
        if entry.state == "running":
            self._turns[entry.chat_id] = entry.id
            for client in self._with_file_of(entry.chat_id):
                self._begin(client, entry.chat_id, entry.text)
        elif self._turns.get(entry.chat_id) == entry.id:
            del self._turns[entry.chat_id]
            result = self._result(entry)
            for client in self._with_file_of(entry.chat_id):
                popups.show(client, result)
            self._end(entry.chat_id, result.text)

    def _result(self, message: UserEntry) -> Popup:
        if message.state == "cancelled":
            return Popup("info", "Stopped.")
        newest = self._store.entries.newest_after(message.chat_id, message.seq, _LAST_ENTRIES)
        told = (each for each in newest if not isinstance(each, ChangeEntry | ThinkingEntry))
        replies = [each.text for each in told if each.reply_to == message.id]
        level: Level = "error" if message.state == "failed" else "info"
        return Popup(level, replies[-1] if replies else "Done.")

    @listens(RUN_CHANGED)
    def _run_changed(self, run: Run) -> None:
        job = self._store.jobs.get(run.job_id)
        for client in self._with_file_of(job.chat_id):
            if run.status.is_live:
                self._begin(client, run.id, messages.title(job))
            elif _lacks_popup(job, run):
                level: Level = "error" if run.status is RunStatus.FAILED else "info"
                popups.show(client, Popup(level, f"“{messages.title(job)}” {_outcome(run)}"))
        if not run.status.is_live:
            self._end(run.id, _outcome(run))

    @listens(CHAT_REMOVED)
    def _chat_removed(self, chat: Chat) -> None:
        self._end(chat.id, "Stopped.")

    def _begin(self, client: Client, key: str, title: str) -> None:
        if (client, key) not in self._working and client.can("window.work_done_progress"):
            outcome = self._working[client, key] = asyncio.get_running_loop().create_future()
            client.tasks.start(
                _show_progress(client, popups.escape_links(one_line(title, 60)), outcome)
            )

    def _end(self, key: str, outcome: str) -> None:
        for held in [each for each in self._working if each[1] == key]:
            # It was cancelled if its client has left.
            if not (awaited := self._working.pop(held)).cancelled():
                awaited.set_result(outcome)


def _lacks_popup(job: Job, run: Run) -> bool:
    """Whether it is a result or a failure with no pop-up of its own."""
    if run.status is RunStatus.FAILED:
        return job.stats.failure_streak > 1
    is_reminder = is_one_shot(job) and not traits.options_of(job).to
    is_told = run.attention or is_reminder or traits.delivers_to(job, "notify")
    return run.status is RunStatus.COMPLETED and not is_told


def _outcome(run: Run) -> str:
    status = "needs attention" if run.attention else run.status
    return ": ".join(filter(None, [status, run.reason or run.summary]))


async def _show_progress(client: Client, title: str, outcome: asyncio.Future[str]) -> None:
    token = new_id("progress")
    wish = types.WorkDoneProgressCreateParams(token=token)
    if await client.ask(types.WINDOW_WORK_DONE_PROGRESS_CREATE, wish) is not None:
        client.work_done_progress.begin(token, types.WorkDoneProgressBegin(title=title))
        # At an end with no message Helix clears its status line, and the pop-up with it.
        end = types.WorkDoneProgressEnd(message=popups.escape_links(await outcome))
        client.work_done_progress.end(token, end)

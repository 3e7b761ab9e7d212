"""Following the one run of a temporary host."""

import time
from contextlib import suppress

from attrs import evolve

from kanna_ls.clients.answers import ask_on_terminal, can_ask, give_answers, question_lines
from kanna_ls.clients.cli.follow import Notifications, TimedOut
from kanna_ls.clients.cli.reports import Report
from kanna_ls.clients.client import Client, Disconnected
from kanna_ls.clients.entries import is_live
from kanna_ls.clients.output import Exit, Failure, remark
from kanna_ls.model.limits import PAGE_ITEMS
from kanna_ls.server.wire.chats import ChatDelta, ChatEntry, Entry, OpenedChat
from kanna_ls.server.wire.inbox import InboxItems
from kanna_ls.server.wire.jobs import Job, JobRemoved, OneJob, OneRun, Run

_OVER = ("completed", "failed", "cancelled", "skipped")
_STOP_SECONDS = 15


class RunWatch:
    """The host is ours alone, so whatever happens on it belongs to the run."""

    def __init__(self, client: Client, news: Notifications, report: Report | None) -> None:
        self._client, self._news, self._report = client, news, report
        self._job_id = ""
        self._entries: dict[str, Entry] = {}
        self._chats: set[str] = set()
        self._runs: dict[str, Run] = {}
        # The loops and goals that the run has set going.
        self._going: set[str] = set()
        self.gave_up = False

    def until_over(self, job: Job) -> Run:
        self._client.request("kanna/chat/open", object, chatId=job.chat_id, limit=1)
        self._job_id = job.id
        self._chats.add(job.chat_id)
        fired = self._client.request("kanna/job/run", OneRun, jobId=job.id).run
        self._runs[fired.id] = fired
        while True:
            while self._under_way() or self._going:
                self._hear(self._news.take())
            # The answer comes after all the news that the run's end has caused.
            items = self._client.request("kanna/inbox/list", InboxItems).items
            for news in self._news.so_far():
                self._hear(news)
            if not self._going:
                break
        if self._report:
            self._report.end()
        # A fire that lacks its key is only skipped, and a loop with no budget left only paused.
        self.gave_up = any(each.kind in ("failed", "stopped") for each in items)
        return self._runs[fired.id]

    def stop(self) -> None:
        """Stop what still runs, and wait until its change has been collected."""
        self._news.deadline = time.monotonic() + _STOP_SECONDS
        with suppress(Failure, TimedOut):  # The host ends next, whatever happens here.
            for job_id in {each.job_id for each in self._under_way()}:
                self._client.request("kanna/job/stop", object, jobId=job_id)
            while self._under_way():
                if isinstance(news := self._news.take(), OneRun):
                    self._runs[news.run.id] = news.run

    def _under_way(self) -> list[Run]:
        return [each for each in self._runs.values() if each.status not in _OVER]

    def _hear(self, news: object) -> None:
        match news:
            case OneRun(run=changed):
                self._runs[changed.id] = changed
                self._open(changed.chat_id)
            case OneJob(job=job) if job.source == "afterRun":
                (self._going.discard if job.paused else self._going.add)(job.id)
            case JobRemoved(job_id=job_id):
                self._going.discard(job_id)
            case ChatEntry(chat_id=chat_id, entry=entry):
                self._take(chat_id, entry)
            case ChatDelta(entry_id=entry_id, text=text) if entry_id in self._entries:
                entry = self._entries[entry_id]
                self._take(news.chat_id, evolve(entry, text=entry.text + text))
            case Disconnected(failure):
                self._runs.clear()
                raise failure

    def _open(self, chat_id: str) -> None:
        if chat_id not in self._chats:
            self._chats.add(chat_id)
            opened = self._client.request(
                "kanna/chat/open", OpenedChat, chatId=chat_id, limit=PAGE_ITEMS
            )
            for entry in opened.entries:
                self._take(chat_id, entry)

    def _without_repeats(self, entry: Entry) -> Entry:
        """A run's card quotes its answer, which has just been printed."""
        if entry.kind != "run" or not (summary := entry.summary):
            return entry
        answers = (each.text for each in self._entries.values() if each.kind == "assistant")
        if not any(answer.strip().startswith(summary.rstrip("…")) for answer in answers):
            return entry
        return evolve(entry, text=entry.text.replace(f"\n{summary}", "", 1))

    def _take(self, chat_id: str, entry: Entry) -> None:
        self._entries[entry.id] = entry
        # The job's own cards would speak of a schedule that is not the file's, and never fires.
        is_about_job = entry.job_id == self._job_id and entry.kind in ("cronArmed", "notice")
        if self._report and entry.kind != "cleared" and not (is_about_job and not entry.run_id):
            self._report.show(self._without_repeats(entry))
        if not (entry.question and is_live(entry)) or entry.question.type == "trust":
            return
        if not can_ask():
            remark("\n".join(question_lines(entry.question)))
            remark("There is no terminal to ask this on, so the run was stopped.")
            Exit.NEEDS_ANSWER.now()
        give_answers(self._client, chat_id, entry.id, ask_on_terminal(entry.question))

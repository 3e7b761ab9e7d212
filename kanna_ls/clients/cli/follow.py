"""Wait for what a message brings about. Each `follow_…` returns only if that went well."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import Empty, SimpleQueue

import click
from attrs import Factory, define, evolve

from kanna_ls.clients.answers import ask_on_terminal
from kanna_ls.clients.cli.reports import Reporter
from kanna_ls.clients.client import Disconnected, HostClient, RemovedChat
from kanna_ls.clients.display import still_running
from kanna_ls.clients.entries import how_cancelled, is_live
from kanna_ls.clients.output import ClientError, Exit, command, remark
from kanna_ls.server.wire.changes import ChangePage
from kanna_ls.server.wire.chats import ChatDelta, ChatEntry, Entry, Question
from kanna_ls.server.wire.host import Stopping
from kanna_ls.server.wire.jobs import Job, JobRemoved, OneJob


class TimedOut(Exception):
    pass


def _time_out(*_: object) -> None:
    remark("")  # The prompt's line is still open.
    raise TimedOut


class Notifications:
    """A queue of the host's notifications, with a `deadline` on the monotonic clock."""

    def __init__(self) -> None:
        self._queue = SimpleQueue[object]()
        self.put = self._queue.put
        self.deadline: float | None = None

    def take(self) -> object:
        left = None if self.deadline is None else self.deadline - time.monotonic()
        if left is not None and left <= 0:
            raise TimedOut
        try:
            return self._queue.get(timeout=left)
        except Empty:
            raise TimedOut from None

    @contextmanager
    def keeping_deadline(self) -> Iterator[None]:
        """Apply the deadline to a wait of another kind, such as for the user to type."""
        if self.deadline is not None:
            signal.signal(signal.SIGALRM, _time_out)
            signal.setitimer(signal.ITIMER_REAL, max(self.deadline - time.monotonic(), 0.001))
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def so_far(self) -> list[object]:
        return [self._queue.get() for _ in range(self._queue.qsize())]


@define(eq=False, repr=False)
class Follower:
    _client: HostClient
    _events: Notifications
    _report: Reporter
    _chat_id: str
    _entry_id: str
    # Ours: the message, its answers and, when following a job, that job's cards and turns.
    _entries: dict[str, Entry] = Factory(dict)
    _live: set[str] = Factory(set)
    _kinds: set[str] = Factory(set)
    _armed: set[str] = Factory(set)
    _follows_jobs: bool = False
    _jobs: dict[str, Job] = Factory(dict)
    _ended: set[str] = Factory(set)
    _last_run: Entry | None = None
    _stopped: bool = False
    # The message whose turn ours has joined, and whose answers are now ours too.
    _joined: str | None = None

    def follow_command(self) -> None:
        """Report a /cron line's result. If it went on to the agent, that is not waited for."""
        self._catch_up()
        if self._armed:
            return  # Also if the host has fixed the line: a script that tried again would arm two.
        if "cronError" in self._kinds:
            Exit.FAILED.now()
        self._require_completed()

    def follow_if_answered(self) -> None:
        """Report a prompt that the host answered at once, such as another tool's /command."""
        received = self._events.so_far()
        ours = [each.entry for each in received if isinstance(each, ChatEntry)]
        message = next((each for each in ours if each.id == self._entry_id), None)
        if message and not is_live(message):
            for event in received:
                self._handle(event)
            self.follow_command()
            return
        for entry in ours:
            if entry.type == "status" and entry.reply_to == self._entry_id:
                remark(entry.text)

    def follow_turn(self) -> None:
        try:
            self._catch_up()
            self._wait(self._answered)
        except (KeyboardInterrupt, click.Abort):
            self._cancel()
            raise
        except TimedOut:
            self._cancel()
            self._report.end()
            remark("The time of --timeout is up, so the turn was stopped.")
            Exit.TIMED_OUT.now()
        self._require_completed()

    def follow_job(self) -> None:
        self._follows_jobs = True
        self.follow_turn()
        if not self._armed:
            Exit.FAILED.now()
        try:
            self._wait(lambda: not self._live and all(map(self._is_over, self._armed)))
        except (KeyboardInterrupt, TimedOut) as cause:
            self._report.end()
            left = [self._jobs[each] for each in self._armed - self._ended if each in self._jobs]
            if isinstance(cause, TimedOut):
                remark(f"The time of --timeout is up. {still_running(left) or ''}")
                Exit.TIMED_OUT.now()
            remark(f"\n{still_running(left) or ''}")
            Exit.INTERRUPTED.now()
        # The notice that a job has ended may be just behind the end itself.
        self._client.request("kanna/chat/close", object, chatId=self._chat_id)
        self._catch_up()
        for job_id in self._armed - self._ended:
            raise ClientError(f"{job_id} is paused. To go on: {command('jobs', 'resume', job_id)}")
        self._say_change()
        if self._last_run and self._last_run.state != "completed":
            Exit.FAILED.now()

    def _say_change(self) -> None:
        """Say what the last run has left to review. Its own card is in the run's chat."""
        if (run := self._last_run) and run.job_id:
            page = self._client.request(
                "kanna/change/list", ChangePage, jobId=run.job_id, state="open", limit=1
            )
            for change in page.changes:
                remark(f"{change.text}\nReview it with: {command('changes', 'show', change.id)}")

    def _answered(self) -> bool:
        return self._entry_id in self._entries and self._entry_id not in self._live

    def _is_over(self, job_id: str) -> bool:
        return job_id in self._ended or (job_id in self._jobs and self._jobs[job_id].paused)

    def _require_completed(self) -> None:
        message = self._entries[self._entry_id]
        was_fixed = self._armed and "cronError" in self._kinds
        if message.state != "completed" and not was_fixed:
            if not self._kinds & {"error", "cronError"}:
                self._report.end()
                remark(how_cancelled(message) if message.state == "cancelled" else "Failed.")
            Exit.FAILED.now()

    def _cancel(self) -> None:
        message = self._entries.get(self._entry_id)
        if message and is_live(message):
            queued = message.id if message.state == "queued" else None
            self._client.request("kanna/chat/cancel", object, chatId=self._chat_id, entryId=queued)

    def _catch_up(self) -> None:
        """Handle all that came before the host's last answer, such as a /cron line's cards."""
        while events := self._events.so_far():  # answering a question brings more
            for event in events:
                self._handle(event)

    def _wait(self, is_done: Callable[[], bool]) -> None:
        while not is_done():
            self._handle(self._events.take())

    def _handle(self, event: object) -> None:
        match event:
            case ChatEntry(entry=entry) if self._is_ours(entry):
                self._take(entry)
            case ChatDelta(entry_id=entry_id, text=text) if entry_id in self._entries:
                entry = self._entries[entry_id]
                self._take(evolve(entry, text=entry.text + text))
            case ChatEntry(entry=entry) if entry.question and is_live(entry):
                message = self._entries.get(self._entry_id)
                if message and message.state == "queued":  # Another turn's question holds ours up.
                    self._ask(entry.id, entry.question)
            case OneJob(job=job) if job.chat_id == self._chat_id:
                self._jobs[job.id] = job
            case JobRemoved(job_id=job_id):
                self._ended.add(job_id)
            case RemovedChat(chat_id=self._chat_id):
                raise ClientError("The chat was deleted.")
            case Stopping(reason="stopped"):
                self._stopped = True
            case Disconnected(failure):
                raise ClientError("The host was stopped.") if self._stopped else failure

    def _is_ours(self, entry: Entry) -> bool:
        return (
            entry.id == self._entry_id
            or entry.reply_to in self._entries
            or (self._joined is not None and entry.reply_to == self._joined)
            or (self._follows_jobs and entry.job_id in self._armed)
        )

    def _take(self, entry: Entry) -> None:
        self._entries[entry.id] = entry
        self._kinds.add(entry.kind)
        if entry.id == self._entry_id and entry.steered:
            self._joined = entry.reply_to
        (self._live.add if is_live(entry) else self._live.discard)(entry.id)
        if entry.kind == "cronArmed" and entry.job_id:
            self._armed.add(entry.job_id)
        elif entry.kind == "run":
            self._last_run = entry
        self._report.show(entry)
        if entry.question and is_live(entry):
            self._ask(entry.id, entry.question)

    def _ask(self, entry_id: str, question: Question) -> None:
        advice = (
            f"This waits for your answer: {command('chat', '--chat', self._chat_id)}\n"
            f"From a script: {command('chats', 'answer', self._chat_id)}"
        )
        with self._events.keeping_deadline():
            ask_on_terminal(self._client, self._chat_id, entry_id, question, advice=advice)

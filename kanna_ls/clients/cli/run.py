"""`run`: one job of a `.kanna` file, once, on a host that exists only for that."""

import asyncio
import os
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import click
from attrs import evolve

from kanna_ls import paths
from kanna_ls.changes.diffs import patch_across
from kanna_ls.clients import options
from kanna_ls.clients.answers import ask_on_terminal
from kanna_ls.clients.cli.files import read_file, require_valid
from kanna_ls.clients.cli.follow import Notifications, TimedOut
from kanna_ls.clients.cli.host_commands import end_host
from kanna_ls.clients.cli.reports import Reporter, TextReporter
from kanna_ls.clients.client import Disconnected, HostClient, HostLost, connect
from kanna_ls.clients.conversion import to_json
from kanna_ls.clients.display import say_diff
from kanna_ls.clients.entries import is_live
from kanna_ls.clients.output import ClientError, Exit, remark, say
from kanna_ls.model.limits import PAGE_ITEMS
from kanna_ls.server.wire.changes import Change, ChangeDiff, ChangePage
from kanna_ls.server.wire.chats import ChatDelta, ChatEntry, ChatPage, Entry, OpenedChat
from kanna_ls.server.wire.files import Applied
from kanna_ls.server.wire.inbox import InboxItems
from kanna_ls.server.wire.jobs import Job, JobRemoved, OneJob, OneRun, Run
from kanna_ls.store.backup import changes_folder
from kanna_ls.syntax.blocks import Block, format_blocks, read_blocks
from kanna_ls.syntax.message import CronArm, CronError, parse_message
from kanna_ls.syntax.messages import listed
from kanna_ls.syntax.spec import format_line

_STOP_SECONDS = 15


@click.command()
@click.argument("file", type=click.Path(readable=False))
@click.argument("name", required=False)
@click.option(
    "--project",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    metavar="DIR",
    help="Run it there. Default: the file's repository.",
)
@click.option(
    "--patch",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="Write the run's change there, for `git apply`.",
)
@click.option("--trust", is_flag=True, help="Use the project's own agent settings and commands.")
@options.as_json
def run(
    file: str, name: str | None, project: str | None, patch: Path | None, trust: bool, as_json: bool
) -> None:
    """Run one job of a .kanna file now, and wait for it. Nothing stays armed.

    NAME is the job's heading or name=, if the file has several. Exits 1 if the run fails, cannot
    start or has pr= and cannot publish, 4 if its check passes but is unproven, and otherwise 0.
    """
    text = _the_job(file, name, project)
    if patch and not os.access(patch if patch.exists() else patch.parent, os.W_OK):
        raise ClientError(f"Cannot write {patch}. Check that its folder exists, and is yours.")
    events = Notifications()
    with _temporary_host(project, events) as client:
        job = _arm_paused(client, file, text, project)
        if trust:
            client.request("kanna/project/trust", object, project=job.project, trusted=True)
        watch = RunWatch(client, events, Reporter() if as_json else TextReporter(verbose=False))
        try:
            ended = watch.until_over(job)
        finally:
            # Also after an interruption: this is the last chance to keep the work.
            watch.stop()
            made = _changes_made(client, job)
            if patch:
                _write_patch(patch, made)
        if made and made[-1].pull_request:
            remark(made[-1].text.partition("\n")[0])
        elif made and made[-1].isolated and not patch:
            if not as_json:
                say_diff(client.request("kanna/change/get", ChangeDiff, changeId=made[-1].id).diff)
            remark("The change is not kept. To keep it, add --patch FILE.")
    if as_json:
        say(to_json({"run": ended, "change": made[-1] if made else None}))
    if ended.status not in ("completed", "skipped") or watch.gave_up:
        Exit.FAILED.now()
    checks = [each.check for each in watch.runs.values()] + [each.check for each in made]
    if any(each and each.verdict == "unproven" for each in checks):
        Exit.UNPROVEN.now()
    if made and made[-1].not_published:
        raise ClientError(f"The change is not published. {made[-1].not_published}")


def _the_job(file: str, name: str | None, project: str | None) -> str:
    """A file of that job alone, with a schedule that cannot fire before it is paused."""
    text = read_file(file)
    block = _choose(file, text, name)
    # With blank lines in place of the other jobs, every message names the file's own line.
    start, end = block.section
    require_valid(file, "\n" * text.count("\n", 0, start) + text[start:end], [project])
    message = parse_message(block.text)
    assert isinstance(message, CronArm)
    if {"each", "issues"} & message.spec.options.keys():
        raise ClientError("A backlog must remember its items, so arm it with `kanna-ls apply`.")
    line = format_line(evolve(message.spec, schedule="@yearly"))
    above = max(text.count("\n", 0, block.start) - 1, 0)
    return "\n" * above + format_blocks([(block.name, line)])


def _choose(file: str, text: str, name: str | None) -> Block:
    jobs: list[tuple[Block, list[str]]] = []
    for block in read_blocks(text):
        if isinstance(message := parse_message(block.text), CronArm | CronError):
            option = message.spec.options.get("name") if isinstance(message, CronArm) else None
            jobs.append((block, [str(each) for each in (option, block.name) if each]))
    if not jobs:
        raise ClientError(f"{file} has no /cron line that arms a job.")
    chosen = [
        block
        for block, names in jobs
        if name is None or name.strip().casefold() in map(str.casefold, names)
    ]
    if len(chosen) != 1:
        choices = listed([f"“{names[0]}”" for _, names in jobs if names], "or")
        how = f"Name {choices}." if choices else "Give it a heading, as in `### deps`, and name it."
        problem = "several jobs" if chosen else f"no job “{name}”"
        raise ClientError(f"{file} has {problem}. {how}")
    return chosen[0]


@contextmanager
def _temporary_host(project: str | None, events: Notifications) -> Iterator[HostClient]:
    """Connect to a host of our own, with the user's settings and none of their chats or jobs."""
    # A CI job that is cancelled must take its agents along.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with ExitStack() as afterwards:
        home = afterwards.enter_context(tempfile.TemporaryDirectory(prefix="kanna-ls-run-"))
        os.environ.update(KANNA_LS_CONFIG=paths.config_folder(), KANNA_LS_HOME=home)
        afterwards.callback(end_host)
        client = afterwards.enter_context(connect(project, events.put))
        afterwards.callback(_delete_chats, client)
        yield client


def _arm_paused(client: HostClient, file: str, text: str, project: str | None) -> Job:
    applied = client.request(
        "kanna/file/apply", Applied, path=os.path.realpath(file), text=text, project=project
    )
    return client.request("kanna/job/pause", OneJob, jobId=applied.changes[0].job_id).job


def _changes_made(client: HostClient, job: Job) -> list[Change]:
    """All the work of the run, and of its loops and goals, oldest first."""
    found = client.request("kanna/change/list", ChangePage, limit=PAGE_ITEMS).changes
    # In a worktree each change includes those before it. In the checkout each turn has its own.
    in_worktree = [it for it in found if it.isolated and (it.job_id, it.state) == (job.id, "open")]
    return in_worktree[-1:] or [each for each in found if not each.isolated]


def _write_patch(patch: Path, made: list[Change]) -> None:
    home = changes_folder(Path(paths.database_file()))
    data = asyncio.run(patch_across(home, made[0].root, made[0].id, made[-1].id)) if made else b""
    # Also with no change, so that an older patch is never taken for this run's.
    patch.write_bytes(data)
    remark(f"Wrote {patch}." if data else f"The run changed nothing, so {patch} is empty.")


def _delete_chats(client: HostClient) -> None:
    """Delete the chats, so that the host deletes their sessions from the agent's folder."""
    with suppress(HostLost):
        for chat in client.request("kanna/chat/list", ChatPage, limit=PAGE_ITEMS).chats:
            client.request("kanna/chat/delete", object, chatId=chat.id)


class RunWatch:
    """Follows the one run of a temporary host, on which all that happens belongs to it."""

    def __init__(self, client: HostClient, events: Notifications, report: Reporter) -> None:
        self._client, self._events, self._report = client, events, report
        self._job_id = ""
        self._entries: dict[str, Entry] = {}
        self._chats: set[str] = set()
        self.runs: dict[str, Run] = {}
        # The loops and goals that the run has set going.
        self._going: set[str] = set()
        self.gave_up = False

    def until_over(self, job: Job) -> Run:
        self._client.request("kanna/chat/open", object, chatId=job.chat_id, limit=1)
        self._job_id = job.id
        self._chats.add(job.chat_id)
        fired = self._client.request("kanna/job/run", OneRun, jobId=job.id).run
        self.runs[fired.id] = fired
        while True:
            while self._under_way() or self._going:
                self._handle(self._events.take())
            # The answer comes after all the notifications that the run's end has caused.
            items = self._client.request("kanna/inbox/list", InboxItems).items
            for event in self._events.so_far():
                self._handle(event)
            if not self._going:
                break
        self._report.end()
        # A fire that lacks its key is only skipped, and a loop with no budget left only paused.
        self.gave_up = any(each.kind in ("failed", "stopped") for each in items)
        return self.runs[fired.id]

    def stop(self) -> None:
        """Stop what still runs, and wait until its change has been collected."""
        self._events.deadline = time.monotonic() + _STOP_SECONDS
        with suppress(ClientError, TimedOut):  # The host ends next, whatever happens here.
            for job_id in {each.job_id for each in self._under_way()}:
                self._client.request("kanna/job/stop", object, jobId=job_id)
            while self._under_way():
                if isinstance(event := self._events.take(), OneRun):
                    self.runs[event.run.id] = event.run

    def _under_way(self) -> list[Run]:
        return [each for each in self.runs.values() if not each.finished_at]

    def _handle(self, event: object) -> None:
        match event:
            case OneRun(run=changed):
                self.runs[changed.id] = changed
                self._open(changed.chat_id)
            case OneJob(job=job) if job.source == "afterRun":
                (self._going.discard if job.paused else self._going.add)(job.id)
            case JobRemoved(job_id=job_id):
                self._going.discard(job_id)
            case ChatEntry(chat_id=chat_id, entry=entry):
                self._take(chat_id, entry)
            case ChatDelta(entry_id=entry_id, text=text) if entry_id in self._entries:
                entry = self._entries[entry_id]
                self._take(event.chat_id, evolve(entry, text=entry.text + text))
            case Disconnected(failure):
                self.runs.clear()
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
        """A run's card without its quote of the answer that has just been printed."""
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
        if entry.kind != "cleared" and not (is_about_job and not entry.run_id):
            self._report.show(self._without_repeats(entry))
        if not (entry.question and is_live(entry)) or entry.question.type == "trust":
            return
        advice = "There is no terminal to ask this on, so the run was stopped."
        if entry.question.type == "approval":
            advice += "\nWith `sandbox` or `permissions=auto` in its line, a job needs no approval."
        ask_on_terminal(self._client, chat_id, entry.id, entry.question, advice=advice)

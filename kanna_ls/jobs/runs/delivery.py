"""Taking a run's result to its destinations. Whether that works decides how the run ends."""

import asyncio
import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from attrs import evolve, frozen

from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.jobs.policy.events import Finished, Progressed
from kanna_ls.jobs.results.webhooks.service import Webhooks
from kanna_ls.jobs.runs.concurrency import RunLimiter
from kanna_ls.jobs.runs.live_run import LiveRun
from kanna_ls.model.job import Cause, Finding, Job, JobKind, Result, RunStatus, Step
from kanna_ls.model.limits import FINDINGS, one_line
from kanna_ls.publishing.service import Publisher
from kanna_ls.store.store import Store

MESSAGE_CHARS = 1_000
_LOCATED = re.compile(r"([^:\0]++):(\d{1,9})(?::(\d{1,9}))?:\s*+(.+)")


@frozen
class Delivery:
    _store: Store
    _limiter: RunLimiter
    _webhooks: Webhooks
    _publisher: Publisher

    def has_goal_in_hand(self, setter: Job) -> bool:
        """Tell whether the job's last goal is still active. A new one would get round its cap."""
        chats = traits.destination_chats(setter)
        jobs = (job for chat in chats for job in self._store.jobs.of_chat(chat))
        goals = (job for job in jobs if job.kind is JobKind.GOAL and job.is_active)
        return any(goal.origin.maker_id == setter.id for goal in goals)

    async def completed(self, run: LiveRun, result: Result) -> Finished:
        """Return the end of a run that has this result, with the findings that its job wants."""
        if traits.delivers_to(run.job, "problems"):
            reported = report.findings if (report := run.checkpoint.report) else ()
            output = run.placeholders.get("output", "")
            found = await asyncio.to_thread(_gather, reported, output, run.job.project)
            result = evolve(result, findings=found)
        return Finished(RunStatus.COMPLETED, result=result)

    async def deliver(self, run: LiveRun, finished: Finished) -> Finished:
        """Post a result to the webhooks. The run fails if it cannot go there, or to a chat."""
        job = run.job
        if finished.result and (traits.delivers_to(job, "webhook") or run.options.pr):
            # Stored first, so that after a crash nobody has heard of a result that is not so.
            run.update(step=Step.DELIVER, result=finished.result)
            await run.record(Progressed(run.checkpoint), forever=True)
        self._limiter.release(run)
        finished = evolve(finished, checkpoint=run.checkpoint)
        change = self._store.changes.find(finished.checkpoint.change_id)
        if change and self._publisher.is_wanted(change):
            # First, so that the result can link to it. A failure shows on the change.
            await self._publisher.publish_unattended(change.id)
        if finished.result is None:
            return finished
        done = traits.with_work(run.stored, finished)
        problems = await self._webhooks.post_result(job, done, finished.result.text)
        gone = [chat for chat in traits.destination_chats(job) if not self._store.chats.find(chat)]
        problems += [f"Not delivered to chat:{chat}: it has been deleted." for chat in gone]
        if not problems:
            return finished
        reason = Reason.of(Cause.NOT_DELIVERED, " ".join(problems))
        return evolve(finished, status=RunStatus.FAILED, reason=reason)


def _read_findings(output: str) -> Iterator[Finding]:
    """The `path:line[:col]: message` lines."""
    for line in output.splitlines():
        if match := _LOCATED.fullmatch(line.strip()):
            path, number, column, message = match.groups()
            finding = Finding(path, int(number), message, int(column) if column else None)
            if message.lower().startswith(("error", "fatal")):
                finding = evolve(finding, severity="error")
            yield finding


def _gather(reported: Iterable[Finding], output: str, project: str) -> tuple[Finding, ...]:
    """Collect the findings in files that exist, unlike `12:30:45: done`. Blocks."""
    placed = dict.fromkeys(
        evolve(
            finding,
            path=os.path.normpath(os.path.join(project, finding.path)),
            line=max(finding.line, 1),
            message=one_line(finding.message, MESSAGE_CHARS),
        )
        for finding in (*reported, *_read_findings(output))
    )
    return tuple(islice((each for each in placed if os.path.isfile(each.path)), FINDINGS))

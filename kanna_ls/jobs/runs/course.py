"""The one path of every run: prepare, gate, work, collect and deliver."""

import asyncio
from collections.abc import Mapping
from datetime import datetime

from attrs import evolve

from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.jobs.policy.decide import withdrawal
from kanna_ls.jobs.policy.events import Ending, Finished, Result, Skipped
from kanna_ls.jobs.policy.kinds import KINDS
from kanna_ls.jobs.results import findings
from kanna_ls.jobs.results.delivery import Delivery
from kanna_ls.jobs.runs import prompts
from kanna_ls.jobs.runs.commands import JobCommands, event_values
from kanna_ls.jobs.runs.concurrency import RunLimiter
from kanna_ls.jobs.runs.live_run import LiveRun
from kanna_ls.jobs.runs.usage_limits import UsageLimits
from kanna_ls.jobs.runs.work import Work
from kanna_ls.jobs.runs.workspaces import RunWorkspaces
from kanna_ls.model.change import RunResult
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import Cause, Finding, Job, JobKind, RunCheckpoint, RunStatus, Source
from kanna_ls.store.store import Store


class Course:
    def __init__(
        self,
        store: Store,
        clock: Clock,
        seats: RunLimiter,
        holds: UsageLimits,
        sites: RunWorkspaces,
        gates: JobCommands,
        work: Work,
        delivery: Delivery,
    ) -> None:
        self._store = store
        self._clock = clock
        self._seats = seats
        self._holds = holds
        self._sites = sites
        self._gates = gates
        self._work = work
        self._delivery = delivery

    async def follow(self, live: LiveRun) -> Ending:
        """Up to the end of its work. However that comes, `wind_up` must follow."""
        try:
            if live.waited_for_limit:
                await self._holds.go_on_waiting(live)
                live.job = self._store.jobs.get(live.job.id)
            while (ending := await self._attempt(live)) is None:
                live.job = self._store.jobs.get(live.job.id)
                # Its job may have ended during the turn that then met a limit.
                if withdrawn := withdrawal(live.job, self._store.runs.get(live.id)):
                    return withdrawn
        except UserError as error:
            return Finished(RunStatus.FAILED, Reason.of(Cause.STEP_FAILED, error.message))
        return ending

    async def _attempt(self, live: LiveRun) -> Ending | None:
        job, has_begun = live.job, live.checkpoint.agent is not None
        if KINDS[job.kind].repeats and not has_begun:
            await self._seats.until_chat_is_free(live)
        live.phase, began = "gating", self._clock.now()
        if (
            job.kind.source is Source.SCHEDULE
            and not live.waited_for_limit
            and self._sites.is_taken(live)
        ):
            return Skipped(Reason.of(Cause.FOLDER_TAKEN))
        site = await self._sites.prepare(live)
        live.warn(*(site.tree.warnings if site.tree else ()))
        command, trigger_result = traits.gate_command(job), live.checkpoint.trigger_result
        # A trigger may consume what it reports, so it does not run twice for one fire.
        if command and not has_begun and not (trigger_result and trigger_result.command == command):
            verdict = await self._gates.open(job, live.id, command, site)
            live.checkpoint = evolve(live.checkpoint, trigger_result=verdict.trigger_result)
            live.warn(*filter(None, [verdict.warning]))
            if verdict.ending:
                return verdict.ending
        if traits.starts_turn(job) or has_begun:
            return await self._work.do(live, site, _values(live.checkpoint))
        if command:
            await self._sites.keep_edits(live, site)
        return self._without_agent(live, began)

    def _without_agent(self, live: LiveRun, began: datetime) -> Ending:
        is_goal = traits.options_of(live.job).goal
        if is_goal and self._has_goal_in_hand(live.job):
            return Skipped(Reason.of(Cause.GOAL_IN_HAND))
        text = prompts.direct_text(live.job, _values(live.checkpoint))
        result = Result(text, is_goal=is_goal)
        return Finished(RunStatus.COMPLETED, result=result, started_at=began, answer=text)

    def _has_goal_in_hand(self, setter: Job) -> bool:
        """Setting it afresh at every fire would get round the cap on its turns."""
        chats = traits.destination_chats(setter)
        jobs = (job for chat in chats for job in self._store.jobs.of_chat(chat))
        goals = (job for job in jobs if job.kind is JobKind.GOAL and job.is_active)
        return any(goal.origin.maker_id == setter.id for goal in goals)

    async def wind_up(self, live: LiveRun, ending: Ending) -> Ending:
        """Collect what the run has left, and deliver its result. Either can still fail it."""
        try:
            live.checkpoint = await self._sites.collect(live, _verdict(live.checkpoint, ending))
        except UserError as error:
            ending = Finished(RunStatus.FAILED, Reason.of(Cause.STEP_FAILED, error.message))
        if not isinstance(ending, Finished):
            return ending
        ending = evolve(ending, checkpoint=live.checkpoint)
        if ending.result is None:
            return ending
        result = evolve(ending.result, findings=await _findings(live))
        ending = evolve(ending, result=result)
        run = traits.with_work(self._store.runs.get(live.id), ending)
        if problems := await self._delivery.send_out(live.job, run, result):
            reason = Reason.of(Cause.NOT_DELIVERED, " ".join(problems))
            return evolve(ending, status=RunStatus.FAILED, reason=reason)
        return ending


def _values(checkpoint: RunCheckpoint) -> Mapping[str, str]:
    """What fills the placeholders."""
    if checkpoint.trigger_result:
        return checkpoint.trigger_result.values
    return {} if checkpoint.lines is None else event_values(checkpoint.lines)


def _verdict(checkpoint: RunCheckpoint, ending: Ending) -> RunResult:
    if not isinstance(ending, Finished):
        return RunResult(failed=True)
    check = checkpoint.verification
    return RunResult(
        failed=ending.status is not RunStatus.COMPLETED,
        verified=check.passed if check else None,
        output=check.output if check else None,
        summary=traits.summary_of(checkpoint, ending.answer),
    )


async def _findings(live: LiveRun) -> tuple[Finding, ...]:
    if not traits.delivers_to(live.job, "problems"):
        return ()
    reported = live.checkpoint.report.findings if live.checkpoint.report else ()
    output = _values(live.checkpoint).get("output", "")
    return await asyncio.to_thread(findings.gather, reported, output, live.job.project)

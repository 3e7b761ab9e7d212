"""The one path of every run: prepare, gate, work, collect and deliver."""

import asyncio
from collections.abc import Mapping
from datetime import datetime

from attrs import evolve

from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.results import findings
from kanna_ls.jobs.results.delivery import Delivery
from kanna_ls.jobs.rules import traits
from kanna_ls.jobs.rules.causes import because
from kanna_ls.jobs.rules.decide import withdrawal
from kanna_ls.jobs.rules.events import Ending, Finished, Result, Skipped
from kanna_ls.jobs.rules.kinds import KINDS
from kanna_ls.jobs.running import prompts
from kanna_ls.jobs.running.gate import Gates, event_values
from kanna_ls.jobs.running.holds import Holds
from kanna_ls.jobs.running.live_run import LiveRun
from kanna_ls.jobs.running.seats import Seats
from kanna_ls.jobs.running.sites import Sites
from kanna_ls.jobs.running.work import Work
from kanna_ls.model.change import Verdict
from kanna_ls.model.errors import Refusal
from kanna_ls.model.job import Cause, Finding, Job, JobKind, Progress, RunStatus, Source
from kanna_ls.store.store import Store


class Course:
    def __init__(
        self,
        store: Store,
        clock: Clock,
        seats: Seats,
        holds: Holds,
        sites: Sites,
        gates: Gates,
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
            if live.was_held:
                await self._holds.go_on_waiting(live)
                live.job = self._store.jobs.get(live.job.id)
            while (ending := await self._attempt(live)) is None:
                live.job = self._store.jobs.get(live.job.id)
                # Its job may have ended during the turn that then met a limit.
                if withdrawn := withdrawal(live.job, self._store.runs.get(live.id)):
                    return withdrawn
        except Refusal as refusal:
            return Finished(RunStatus.FAILED, because(Cause.STEP_FAILED, refusal.message))
        return ending

    async def _attempt(self, live: LiveRun) -> Ending | None:
        job, has_begun = live.job, live.progress.agent is not None
        if KINDS[job.kind].goes_round and not has_begun:
            await self._seats.until_chat_is_free(live)
        live.phase, began = "gating", self._clock.now()
        if job.kind.source is Source.SCHEDULE and not live.was_held and self._sites.is_taken(live):
            return Skipped(because(Cause.FOLDER_TAKEN))
        site = await self._sites.prepare(live)
        live.warn(*(site.tree.warnings if site.tree else ()))
        command, gated = traits.gate_command(job), live.progress.gated
        # A trigger may consume what it reports, so it does not run twice for one fire.
        if command and not has_begun and not (gated and gated.command == command):
            verdict = await self._gates.open(job, live.id, command, site)
            live.progress = evolve(live.progress, gated=verdict.gated)
            live.warn(*filter(None, [verdict.warning]))
            if verdict.ending:
                return verdict.ending
        if traits.starts_turn(job) or has_begun:
            return await self._work.do(live, site, _values(live.progress))
        if command:
            await self._sites.keep_edits(live, site)
        return self._without_agent(live, began)

    def _without_agent(self, live: LiveRun, began: datetime) -> Ending:
        is_goal = traits.options_of(live.job).goal
        if is_goal and self._has_goal_in_hand(live.job):
            return Skipped(because(Cause.GOAL_IN_HAND))
        text = prompts.direct_text(live.job, _values(live.progress))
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
            live.progress = await self._sites.collect(live, _verdict(live.progress, ending))
        except Refusal as refusal:
            ending = Finished(RunStatus.FAILED, because(Cause.STEP_FAILED, refusal.message))
        if not isinstance(ending, Finished):
            return ending
        ending = evolve(ending, progress=live.progress)
        if ending.result is None:
            return ending
        result = evolve(ending.result, findings=await _findings(live))
        ending = evolve(ending, result=result)
        run = traits.with_work(self._store.runs.get(live.id), ending)
        if problems := await self._delivery.send_out(live.job, run, result):
            why = because(Cause.NOT_DELIVERED, " ".join(problems))
            return evolve(ending, status=RunStatus.FAILED, why=why)
        return ending


def _values(progress: Progress) -> Mapping[str, str]:
    """What fills the placeholders."""
    if progress.gated:
        return progress.gated.values
    return {} if progress.lines is None else event_values(progress.lines)


def _verdict(progress: Progress, ending: Ending) -> Verdict:
    if not isinstance(ending, Finished):
        return Verdict(failed=True)
    check = progress.verification
    return Verdict(
        failed=ending.status is not RunStatus.COMPLETED,
        verified=check.passed if check else None,
        output=check.output if check else None,
        summary=traits.summary_of(progress, ending.answer),
    )


async def _findings(live: LiveRun) -> tuple[Finding, ...]:
    if not traits.delivers_to(live.job, "problems"):
        return ()
    reported = live.progress.report.findings if live.progress.report else ()
    output = _values(live.progress).get("output", "")
    return await asyncio.to_thread(findings.gather, reported, output, live.job.project)

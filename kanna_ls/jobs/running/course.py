"""The one path of every run: the gate, then a turn or a plain text, then delivery."""

import asyncio
from collections.abc import Mapping
from datetime import datetime

from kanna_ls.agents.registry import Providers
from kanna_ls.catalog.catalog import Catalog
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.results import findings
from kanna_ls.jobs.results.delivery import Delivery
from kanna_ls.jobs.rules import traits
from kanna_ls.jobs.rules.causes import because
from kanna_ls.jobs.rules.events import Ending, Finished, Result, Skipped, Work
from kanna_ls.jobs.rules.kinds import KINDS
from kanna_ls.jobs.running import prompts
from kanna_ls.jobs.running.agent import SUMMARY_CHARS, AgentStep
from kanna_ls.jobs.running.gate import Gates, event_values
from kanna_ls.jobs.running.live_run import LiveRun
from kanna_ls.model.job import Cause, Finding, Job, RunStatus
from kanna_ls.model.limits import one_line
from kanna_ls.projects.projects import Project, Projects
from kanna_ls.store.store import Store
from kanna_ls.syntax.template import fill


class Course:
    def __init__(
        self,
        store: Store,
        projects: Projects,
        providers: Providers,
        catalog: Catalog,
        gates: Gates,
        agent: AgentStep,
        delivery: Delivery,
        clock: Clock,
    ) -> None:
        self._store = store
        self._projects = projects
        self._providers = providers
        self._catalog = catalog
        self._gates = gates
        self._agent = agent
        self._delivery = delivery
        self._clock = clock

    async def follow(self, live: LiveRun) -> Ending:
        """Raises `Refusal` for a step that cannot be taken."""
        job = live.job
        if KINDS[job.kind].goes_round:
            await self._agent.seats.until_chat_is_free(live)
        live.phase, began = "gating", self._clock.now()
        project = await self._projects.look(job.project)
        command = traits.gate_command(job)
        # A trigger may consume what it reports, so it does not run twice for one fire.
        if command and not (live.verdict and live.verdict.command == command):
            live.verdict = await self._gates.check(job, live.id, command, project)
            if live.verdict.ending:
                return live.verdict.ending
        if traits.starts_turn(job):
            return await self._with_agent(live, project)
        return await self._without_agent(live, began)

    async def _without_agent(self, live: LiveRun, began: datetime) -> Ending:
        if traits.options_of(live.job).goal and self._has_goal_in_hand(live.job):
            return Skipped(because(Cause.GOAL_IN_HAND))
        live.phase = "working"
        text = prompts.direct_text(live.job, _values(live))
        work = Work(one_line(text, SUMMARY_CHARS) or None, started_at=began)
        return await self._deliver(live, text, work)

    def _has_goal_in_hand(self, setter: Job) -> bool:
        """Setting it afresh at every fire would get round the cap on its turns."""
        chats = traits.destination_chats(setter)
        jobs = (job for chat in chats for job in self._store.jobs.of_chat(chat))
        return any(job.origin.set_by == setter.id and job.is_active for job in jobs)

    async def _with_agent(self, live: LiveRun, project: Project) -> Ending:
        job, options = live.job, traits.options_of(live.job)
        chat = self._store.chats.get(job.chat_id)
        provider = self._providers.get(options.provider or chat.provider)
        if missing := await provider.missing(project.environment):
            return Skipped(because(Cause.PROVIDER_NOT_READY, missing))
        prompt = await prompts.prompt_for(self._catalog, job, project, _values(live))
        if not await self._agent.line_up(live):
            return Skipped(because(Cause.CHAT_BUSY))
        if (latest := self._store.jobs.get(job.id)).spec != job.spec:
            self._agent.seats.release(live)
            live.job = latest
            return await self.follow(live)
        answer = await self._agent.take_turn(live, prompt)
        if isinstance(answer, Finished):
            return answer
        heading = fill(options.template or "", _values(live))
        text = "\n\n".join(filter(None, [heading, answer.text]))
        return await self._deliver(live, text, answer.work)

    async def _deliver(self, live: LiveRun, text: str, work: Work) -> Finished:
        result = Result(text, await _findings(live), traits.options_of(live.job).goal)
        run = traits.with_work(self._store.runs.get(live.id), work)
        if problems := await self._delivery.send_out(live.job, run, result):
            why = because(Cause.NOT_DELIVERED, " ".join(problems))
            return Finished(RunStatus.FAILED, why, live.gated, work, result)
        return Finished(RunStatus.COMPLETED, None, live.gated, work, result)


def _values(live: LiveRun) -> Mapping[str, str]:
    """What fills the placeholders."""
    if live.verdict:
        return live.verdict.values
    return {} if live.lines is None else event_values(live.lines)


async def _findings(live: LiveRun) -> tuple[Finding, ...]:
    if not traits.delivers_to(live.job, "problems"):
        return ()
    reported = live.report.findings if live.report else ()
    output = _values(live).get("output", "")
    return await asyncio.to_thread(findings.gather, reported, output, live.job.project)

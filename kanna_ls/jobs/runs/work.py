"""A run's turns: finding an agent and a seat, the prompt, and a round for each failed check."""

from collections.abc import Mapping
from datetime import datetime

from attrs import evolve

from kanna_ls.agents.interface import Continue
from kanna_ls.catalog.catalog import Catalog
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.jobs.policy.events import Ending, Finished, Queued, Result, Skipped
from kanna_ls.jobs.runs import prompts
from kanna_ls.jobs.runs.agent import AgentStep, TurnSpec
from kanna_ls.jobs.runs.commands import JobCommands
from kanna_ls.jobs.runs.concurrency import RunLimiter
from kanna_ls.jobs.runs.live_run import LiveRun
from kanna_ls.jobs.runs.usage_limits import UsageLimits
from kanna_ls.jobs.runs.workspaces import RunWorkspace, RunWorkspaces
from kanna_ls.jobs.writer import JobWriter
from kanna_ls.model.job import Cause, RunStatus
from kanna_ls.model.limits import one_line
from kanna_ls.model.turn import Failure
from kanna_ls.store.store import Store
from kanna_ls.syntax.messages import plural
from kanna_ls.syntax.template import fill


class Work:
    def __init__(
        self,
        store: Store,
        catalog: Catalog,
        writer: JobWriter,
        seats: RunLimiter,
        holds: UsageLimits,
        sites: RunWorkspaces,
        gates: JobCommands,
        agent: AgentStep,
    ) -> None:
        self._store = store
        self._catalog = catalog
        self._writer = writer
        self._seats = seats
        self._holds = holds
        self._sites = sites
        self._gates = gates
        self._agent = agent

    async def do(
        self, live: LiveRun, site: RunWorkspace, values: Mapping[str, str]
    ) -> Ending | None:
        """None: the run has waited, or its job has changed, so it must look again."""
        environment = site.workspace.environment
        agent = self._holds.obstacle(live) or await self._holds.choose(live, environment)
        if isinstance(agent, Reason):
            return _given_up(live, agent)
        if isinstance(agent, datetime):
            self._step_aside(live)
            await self._holds.wait(live, agent)
            return None
        is_opening = live.checkpoint.agent != agent
        work = await self._prompt(live, site, values) if is_opening else Continue()
        if not await self._line_up(live):
            return Skipped(Reason.of(Cause.CHAT_BUSY))
        is_held = not live.ignores_usage_limit and self._holds.until(agent, environment)
        if is_held or self._store.jobs.get(live.job.id).spec != live.job.spec:
            self._step_aside(live)
            return None
        if reason := self._holds.obstacle(live) or self._spent_meanwhile(live):
            return _given_up(live, reason)
        chat_id = await self._store.write(lambda: self._agent.chat_for(live, agent))
        await self._sites.begin(live, site, chat_id)
        return await self._rounds(live, site, TurnSpec(agent, chat_id, work, is_opening), values)

    def _step_aside(self, live: LiveRun) -> None:
        """A run with a session keeps its chat, since another inline run would wipe that."""
        if live.checkpoint.agent:
            self._seats.slots.free(live.id)
        else:
            self._seats.release(live)

    async def _prompt(
        self, live: LiveRun, site: RunWorkspace, values: Mapping[str, str]
    ) -> prompts.Prompt:
        if live.checkpoint.agent and traits.options_of(live.job).keep_context:
            return prompts.CARRY_ON
        name = prompts.command_name(live.job)
        command = (await self._catalog.commands(site.project)).find(name) if name else None
        live.checkpoint = evolve(live.checkpoint, has_command=command is not None)
        return await prompts.prompt_for(live.job, command, values)

    async def _line_up(self, live: LiveRun) -> bool:
        """Wait until the agent may start. False if the chat is busy."""
        if live.waited_for_limit:
            await self._seats.wait_to_reserve_chat(live)
        elif not self._seats.reserve_chat(live):
            return False
        if self._store.runs.get(live.id).tentative:
            await self._store.write(lambda: self._writer.record(live.id, Queued()))
        return await self._seats.take(live)

    def _spent_meanwhile(self, live: LiveRun) -> Reason | None:
        """The run that set this job going may have been charged only since this one fired."""
        if live.checkpoint.agent or not live.job.origin.maker_id:
            return None
        return self._writer.spent_budget(live.job)

    async def _rounds(
        self, live: LiveRun, site: RunWorkspace, ask: TurnSpec, values: Mapping[str, str]
    ) -> Finished | None:
        options, environment = traits.options_of(live.job), site.workspace.environment
        while True:
            answer = await self._agent.take_turn(live, site, ask)
            if isinstance(answer, Finished):
                return answer
            if live.is_stopped:
                return Finished(RunStatus.CANCELLED)
            if isinstance(answer, Failure):
                self._step_aside(live)
                await self._holds.place(live, ask.agent, environment, answer)
                live.waited_for_limit = True
                return None
            if live.ignores_usage_limit:
                await self._holds.lift(ask.agent, environment)
            verdict = await self._verify(live, site, options.verify) if options.verify else None
            if verdict is None:
                heading = fill(options.template or "", values)
                result = Result("\n\n".join(filter(None, [heading, answer])))
                return Finished(RunStatus.COMPLETED, result=result, answer=answer)
            if isinstance(verdict, Reason):
                return Finished(RunStatus.FAILED, verdict, answer=answer)
            ask = TurnSpec(ask.agent, ask.chat_id, verdict, is_opening=False)

    async def _verify(
        self, live: LiveRun, site: RunWorkspace, command: str
    ) -> prompts.Prompt | Reason | None:
        """The next round's prompt, or why there is none. None: the check has passed."""
        last, rounds = live.checkpoint.verification, traits.options_of(live.job).rounds
        number, shown = last.round + 1 if last else 1, one_line(command)
        self._agent.note(live, f"Checking the work with `{shown}`.")
        check = await self._gates.verify(live.job, command, site, number)
        live.checkpoint = evolve(live.checkpoint, verification=check.verification)
        live.warn(*filter(None, [check.warning]))
        if check.verification.passed:
            return None
        if number >= rounds:
            return Reason.of(Cause.VERIFY_FAILED, shown, plural(number, "turn"))
        next_round = prompts.after_failed_check(live.job, check.tail, number + 1)
        return self._holds.obstacle(live) or next_round


def _given_up(live: LiveRun, reason: Reason) -> Skipped | Finished:
    """What would skip a fire fails a run that has begun."""
    is_skip = reason.cause in (Cause.PROVIDER_NOT_READY, Cause.BUDGET_SPENT)
    return (
        Skipped(reason)
        if is_skip and not live.checkpoint.agent
        else Finished(RunStatus.FAILED, reason)
    )

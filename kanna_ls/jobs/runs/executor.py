"""Taking one run forward through its steps, under one worktree lease."""

import asyncio
from collections.abc import Mapping
from contextlib import AsyncExitStack
from datetime import datetime
from enum import Enum, auto
from typing import Any

from attrs import evolve, frozen

from kanna_ls.agents.interface import Continue
from kanna_ls.changes.messages import some_paths
from kanna_ls.chats.live_turn import LiveTurn
from kanna_ls.forges.base import ForgeDown, RateLimited
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.policy import events, traits
from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.jobs.policy.decide import given_up, withdrawal
from kanna_ls.jobs.policy.events import Ending, Finished, Skipped
from kanna_ls.jobs.policy.kinds import KINDS
from kanna_ls.jobs.policy.stop_conditions import verify_ending
from kanna_ls.jobs.policy.ticks import midnight
from kanna_ls.jobs.results.delivery import Delivery
from kanna_ls.jobs.runs import prompts
from kanna_ls.jobs.runs.backlogs import Backlogs
from kanna_ls.jobs.runs.checks import RunChecks
from kanna_ls.jobs.runs.commands import JobCommands
from kanna_ls.jobs.runs.concurrency import RunLimiter
from kanna_ls.jobs.runs.turns import RunTurns, TurnSpec
from kanna_ls.jobs.runs.usage_limits import UsageLimits
from kanna_ls.jobs.runs.workspaces import BaseGone, RunWorkspaces
from kanna_ls.jobs.writer import JobWriter
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import (
    FEEDBACK,
    Cause,
    Job,
    ModelChoice,
    Report,
    Result,
    Run,
    RunCheckpoint,
    RunStatus,
    Source,
    Step,
)
from kanna_ls.model.limits import one_line
from kanna_ls.model.task import task_id
from kanna_ls.model.turn import Failure, FailureKind
from kanna_ls.model.workspace import Workspace
from kanna_ls.projects.projects import Project
from kanna_ls.store.store import Store
from kanna_ls.syntax.template import fill
from kanna_ls.worktrees.leases import Lease


@frozen
class RunServices:
    """What every executor works with."""

    store: Store
    clock: Clock
    writer: JobWriter
    limiter: RunLimiter
    usage_limits: UsageLimits
    workspaces: RunWorkspaces
    commands: JobCommands
    backlogs: Backlogs
    checks: RunChecks
    turns: RunTurns
    delivery: Delivery


class Phase(Enum):
    """What a run is doing just now, which decides what may interrupt it."""

    # Pausing or removing the job withdraws a run in these two.
    PREPARING = auto()
    WAITING = auto()
    WORKING = auto()
    # Nothing stops it any more.
    ENDING = auto()


class _Ended(Exception):
    """Raised by a step after which no other follows."""

    def __init__(self, ending: Ending) -> None:
        self.ending = ending


class RunExecutor:
    """The steps of one run. Its state is its own, and what must outlast a host is stored."""

    def __init__(self, services: RunServices, job: Job, run: Run, values: Mapping[str, str]):
        self.run_id, self.phase = run.id, Phase.PREPARING
        self.key = task_id(job.id, run.subject)
        began = run.checkpoint.spec if run.checkpoint else None
        self.job = traits.for_run(traits.as_begun(job, began), run)
        self._use = services
        self._values = values
        self._checkpoint = run.checkpoint or RunCheckpoint(updates=run.updates)
        # A run that has waited is not skipped for a chat or a worktree that is busy just then.
        self._has_waited = run.checkpoint is not None
        self._ignores_limit = run.manual and not self._has_waited
        self._project: Project | None = None
        self._lease: Lease | None = None
        self._turn: LiveTurn | None = None
        self._steps: asyncio.Task[Ending] | None = None
        self._interruption: Finished | None = None
        self._wake = asyncio.Event()
        if self._checkpoint.agent or not (self._has_waited or traits.trigger_command(job)):
            # At once, so that the next fire of this commit finds the chat taken.
            services.limiter.reserve_chat(job, run.id)

    async def execute(self) -> Ending:
        """Take the run from its stored step to its delivery, and return how it ended."""
        if self._checkpoint.step is Step.DELIVER:
            self.phase = Phase.ENDING
            ending: Ending = Finished(RunStatus.COMPLETED, result=self._checkpoint.result)
        else:
            ending = await self._work_and_collect()
        if not isinstance(ending, Finished):
            return ending
        if ending.result and self._use.delivery.leaves_host(self.job):
            # Stored first, so that after a crash nobody has heard of a result that is not so.
            self._update(step=Step.DELIVER, result=ending.result)
            await self._record(events.StepReached(self._checkpoint), forever=True)
        self._use.limiter.release(self.job, self.run_id)
        finished = evolve(ending, checkpoint=self._checkpoint)
        return await self._use.delivery.deliver(self.job, self._run, finished)

    async def _work_and_collect(self) -> Ending:
        try:
            async with AsyncExitStack() as leaving:
                ending = await self._until_interrupted(leaving)
                self.phase = Phase.ENDING
                # The slot's next holder would find this folder in use, and add one to the pool.
                if not (self._lease and self._lease.worktree.pooled_at):
                    self._use.limiter.release(self.job, self.run_id)
                result = traits.run_result(self.job, ending, self._checkpoint)
                if self._lease:
                    self._lease.result = result
            collected = await self._use.workspaces.collected(
                self.job, self.run_id, self._lease, result
            )
        except UserError as error:
            return Finished(RunStatus.FAILED, Reason.of(Cause.STEP_FAILED, error.message))
        finally:
            self._use.limiter.release(self.job, self.run_id)
        if collected.change:
            self._update(change_id=collected.change.id)
        self._update(refused_hosts=collected.refused_hosts)
        self._warn(*collected.notes)
        return ending

    async def _until_interrupted(self, leaving: AsyncExitStack) -> Ending:
        if self._interruption:
            return self._interruption
        self._steps = asyncio.create_task(self._take_steps(leaving))
        try:
            return await self._steps
        except _Ended as ended:
            return ended.ending
        except BaseGone as gone:
            self._update(offered_base=gone.other)
            return Finished(RunStatus.FAILED, Reason.of(Cause.BASE_GONE, gone.base))
        except UserError as error:
            return Finished(RunStatus.FAILED, Reason.of(Cause.STEP_FAILED, error.message))
        except asyncio.CancelledError:
            task = asyncio.current_task()
            if self._interruption is None or (task and task.cancelling()):
                raise  # The host is leaving.
            return self._interruption

    async def _take_steps(self, leaving: AsyncExitStack) -> Ending:
        # The budget may have been raised meanwhile, so that is looked at again.
        if (resumes_at := self._run.resumes_at) and self._run.cause is not Cause.AWAITS_BUDGET:
            # Its key may come only with the first client, so the provider is not asked yet.
            await self._wait_for_limit(resumes_at)
        elif KINDS[self.job.kind].repeats and not self._has_waited:
            self.phase = Phase.WAITING
            await self._use.limiter.until_chat_is_free(self.job)
        await self._reload()
        if traits.is_backlog(self.job) and not (self._run.subject or self._checkpoint.updates):
            return await self._list_items()
        is_tick = self.job.kind.source is Source.SCHEDULE and not self._has_waited
        if (
            is_tick
            and not self._run.subject
            and self._use.workspaces.is_worked_in(self.job, self.run_id)
        ):
            return Skipped(Reason.of(Cause.FOLDER_TAKEN))
        # With no trigger, a run takes no folder before it has an agent.
        needs_none = self._checkpoint.spec or self._checkpoint.updates
        ready = None if needs_none else await self._wait_for_agent()
        began = self._use.clock.now()
        await self._enter_workspace(leaving)
        if self._lease and self._lease.start.is_update:
            self._update(updates=self._lease.start.built_on)
            if not (self._lease.start.conflicts or FEEDBACK in self._values):
                return await self._complete_clean_update(self._lease, began)
        elif self._checkpoint.step is Step.TRIGGER:
            await self._run_trigger()
        if not (traits.starts_turn(self.job) or self._checkpoint.updates):
            return await self._complete_without_agent(began)
        turn = ready if ready and not self._lease else await self._wait_for_agent()
        if traits.options_of(self.job).verify and not self._checkpoint.agent:
            await self._check_base()
            # That may have taken long, and the chat or the provider may no longer be free.
            turn = await self._wait_for_agent()
        while True:
            assert turn is not None
            if not await self._run_agent(turn):
                turn = await self._wait_for_agent()
            elif retry := await self._check():
                turn = evolve(turn, prompt=retry, is_opening=False)
            elif self._checkpoint.updates:
                return Finished(RunStatus.COMPLETED)
            else:
                heading = fill(traits.options_of(self.job).template or "", self._placeholders)
                text = "\n\n".join(filter(None, [heading, self._checkpoint.answer]))
                return await self._completed(Result(text))

    def _current_job(self) -> Job:
        job = traits.as_begun(self._use.store.jobs.get(self.job.id), self._checkpoint.spec)
        return traits.for_run(job, self._run)

    async def _reload(self) -> None:
        """Take up the job and its environment as they are now."""
        self.job = self._current_job()
        if ending := withdrawal(self.job, self._run):
            raise _Ended(ending)
        self._give_up_if(self._use.writer.bad_config())
        old, self._project = self._project, await self._use.workspaces.project(self.job)
        if self._lease and old and old.environment != self._project.environment:
            await self._use.workspaces.renew_environment(self._lease, self._project)

    async def _list_items(self) -> Ending:
        """Refresh a backlog. With no provider that is ready, its items get no runs to skip."""
        async with self._use.commands.slots.held(self.run_id):
            try:
                listed = await self._use.backlogs.refresh(self.job, self._workspace)
            except (ForgeDown, RateLimited) as error:
                return Finished(RunStatus.FAILED, Reason.of(Cause.OUTAGE, error.message))
        choice, _ = await self._use.usage_limits.choose(
            self.job, self._checkpoint, self._workspace.environment, ignores_limit=True
        )
        return Skipped(choice if isinstance(choice, Reason) else listed)

    async def _enter_workspace(self, leaving: AsyncExitStack) -> None:
        assert self._project is not None
        self.phase = Phase.PREPARING
        self._update(spec=self._checkpoint.spec or self.job.spec)
        if not traits.options_of(self.job).is_isolated:
            return
        if not self._use.workspaces.is_free_for(self.job, self.run_id):
            # The folder's holder may need this very slot.
            self._use.limiter.slots.free(self.run_id)
        leasing = self._use.workspaces.lease(
            self.job, self.run_id, self._project, self._checkpoint.updates
        )
        self._lease = await leaving.enter_async_context(leasing)
        self._update(base=traits.base_words(self.job, self._lease.start.base))
        self._warn(*self._lease.warnings)

    async def _run_trigger(self) -> None:
        """Run the trigger, if there is one. It may consume what it reports, so it runs once."""
        if traits.trigger_command(self.job):
            self._step_aside()
            job, workspace = self.job, self._workspace
            if KINDS[job.kind].command == "verify":
                outcome = await self._use.checks.before_round(job, self._lease or workspace)
            else:
                outcome = await self._use.commands.run_trigger(job, self.run_id, workspace)
            self._update(trigger_result=outcome.result)
            self._warn(outcome.warning)
            if outcome.ending:
                raise _Ended(outcome.ending)
        self._update(step=Step.AGENT)

    async def _complete_without_agent(self, began: datetime) -> Ending:
        is_goal = traits.options_of(self.job).goal
        if is_goal and self._use.delivery.has_goal_in_hand(self.job):
            return Skipped(Reason.of(Cause.GOAL_IN_HAND))
        if lease := self._lease:
            await self._use.store.write(
                lambda: self._use.workspaces.bind(lease, self.job, self.job.chat_id)
            )
        text = prompts.direct_text(self.job, self._placeholders)
        self._update(answer=text, started_at=began)
        return await self._completed(Result(text, is_goal=is_goal))

    async def _complete_clean_update(self, lease: Lease, began: datetime) -> Finished:
        """Check a change that has merged with today's base, which needs no model."""
        self._update(started_at=began, answer="It merges with today's base.")
        if verify := traits.options_of(self.job).verify:
            note = f"Checking the merge with `{one_line(verify)}`."
            await self._record(events.StepReached(self._checkpoint, note))
            check = (await self._use.checks.check(self.job, self.run_id, lease, None)).check
            self._update(check=check)
            if not check.passed:
                return Finished(RunStatus.FAILED, Reason.of(Cause.MERGE_FAILS, one_line(verify)))
        return Finished(RunStatus.COMPLETED)

    async def _completed(self, result: Result) -> Finished:
        output = self._placeholders.get("output", "")
        findings = await self._use.delivery.findings(self.job, self._checkpoint.report, output)
        return Finished(RunStatus.COMPLETED, result=evolve(result, findings=findings))

    async def _wait_for_agent(self) -> TurnSpec | None:
        """Wait for a provider that is at no usage limit, a slot and, if inline, the chat.

        None: the job begins with a trigger or has no turn, so the run needs none of these yet.
        """
        limits = self._use.usage_limits
        while True:
            job, has_begun = self.job, self._checkpoint.spec is not None
            if not has_begun and (traits.trigger_command(job) or not traits.starts_turn(job)):
                return None
            environment = self._workspace.environment
            self._give_up_if(self._why_cannot_resume())
            choice, warnings = await limits.choose(
                job, self._checkpoint, environment, self._ignores_limit
            )
            self._warn(*warnings)
            if isinstance(choice, ModelChoice):
                turn = await self._turn_spec(choice)
                await self._take_slot()
                is_limited = not self._ignores_limit and limits.until(choice, environment)
                spent = self._spent_meanwhile()
                if spent and spent.cause is Cause.AWAITS_BUDGET:
                    self._step_aside()
                    self._ignores_limit = False
                    await self._wait_for_limit(midnight(job, self._use.clock.now(), 1), spent)
                elif not is_limited and self._current_job().spec == job.spec:
                    self._give_up_if(self._why_cannot_resume() or spent)
                    return turn
                self._step_aside()
            elif isinstance(choice, datetime):
                self._step_aside()
                await self._wait_for_limit(choice)
            else:
                self._give_up_if(choice)
            await self._reload()

    async def _turn_spec(self, agent: ModelChoice) -> TurnSpec:
        assert self._project is not None
        if self._checkpoint.agent == agent:
            return TurnSpec(agent, Continue(), is_opening=False)
        if self._checkpoint.agent and traits.options_of(self.job).keep_context:
            return TurnSpec(agent, prompts.CARRY_ON, is_opening=True)
        if self._lease and (change_id := self._checkpoint.updates):
            change, conflicts = self._use.store.changes.get(change_id), self._lease.start.conflicts
            update = prompts.for_update(change, conflicts, self._values.get(FEEDBACK))
            return TurnSpec(agent, update, is_opening=True)
        command = await self._use.turns.command_of(self.job, self._project)
        self._update(has_command=command is not None)
        prompt = await prompts.prompt_for(self.job, command, self._placeholders)
        return TurnSpec(agent, prompt, is_opening=True)

    async def _take_slot(self) -> None:
        limiter, job = self._use.limiter, self.job
        self.phase = Phase.WAITING
        if not await limiter.take_chat(job, self.run_id, waits=self._has_waited):
            raise _Ended(Skipped(Reason.of(Cause.CHAT_BUSY)))
        run = self._run
        if run.tentative or (self._checkpoint.trigger_result and not run.checkpoint):
            await self._record(events.StepReached(self._checkpoint))
        if not await limiter.take_slot(job, self.run_id, waits=self._has_waited):
            raise _Ended(Skipped(Reason.of(Cause.CHAT_BUSY)))

    def _step_aside(self) -> None:
        """Free the slot. A run with a session keeps its chat, which another run would wipe."""
        if self._checkpoint.agent:
            self._use.limiter.slots.free(self.run_id)
        else:
            self._use.limiter.release(self.job, self.run_id)

    async def _wait_for_limit(self, until: datetime, why: Reason | None = None) -> None:
        """Wait for the end of a usage limit, or until something could let the run go on."""
        self.phase, self._has_waited = Phase.WAITING, True
        self._wake.clear()
        if self._run.resumes_at != until:
            await self._record(events.UsageLimitHit(until, self._checkpoint, why), forever=True)
        if not self._ignores_limit:
            # Nothing tells of an edit of `config.toml`, which may raise the budget.
            await self._use.usage_limits.wait(
                until, self._wake, lambda: not why or self._spent_meanwhile() is not None
            )

    def _why_cannot_resume(self) -> Reason | None:
        return self._use.turns.why_cannot_resume(self.job, self._run)

    def _spent_meanwhile(self) -> Reason | None:
        # The run that set this job going may have been charged only since this one fired.
        shares = self.job.origin.maker_id or traits.waits_for_budget(self.job)
        is_new = shares and not self._checkpoint.agent
        return self._use.writer.spent_budget(self.job) if is_new else None

    def _give_up_if(self, reason: Reason | None) -> None:
        if reason:
            raise _Ended(given_up(reason, self._checkpoint))

    async def _run_agent(self, spec: TurnSpec) -> bool:
        """Take one turn. False if it met a usage limit, and so must be taken again."""
        assert self._project is not None
        turns, project, environment = self._use.turns, self._project, self._workspace.environment
        self._update(step=Step.AGENT)
        turn = self._turn = await self._use.store.write(
            lambda: turns.start(self.job, self.run_id, self._checkpoint, spec, project, self._lease)
        )
        self.phase = Phase.WORKING
        outcome, seconds, overdue = await turns.finish(self.job, turn, self._checkpoint.seconds)
        self._turn, before, failure = None, self._checkpoint, outcome.failure
        self._update(
            agent=spec.agent,
            acted=before.acted or failure is None or failure.acted,
            seconds=seconds,
            usage=before.usage + outcome.usage,
            change_id=turn.change_id or before.change_id,
            answer=outcome.text,
        )
        self._warn(*turns.warnings(turn, outcome))
        is_done = outcome.status == "completed"
        overspent = self._use.writer.overspent(self.job, self.run_id, before.usage, outcome.usage)
        if reason := overspent or (not is_done and overdue):
            raise _Ended(Finished(RunStatus.FAILED, reason))
        if failure and failure.kind is not FailureKind.LIMIT:
            cause = Cause.OUTAGE if failure.is_transient else Cause.TURN_FAILED
            raise _Ended(Finished(RunStatus.FAILED, Reason.of(cause, failure.message)))
        if self._interruption or not (is_done or failure):
            raise _Ended(Finished(RunStatus.CANCELLED))
        if is_done and (report := self._checkpoint.report) and report.blocked:
            self._give_up_if(Reason.of(Cause.BLOCKED, report.blocked))
        if failure:
            await self._record_limit(spec.agent, environment, failure)
        elif self._ignores_limit:
            await self._use.usage_limits.clear_limit(spec.agent, environment)
        return is_done

    async def _record_limit(
        self, agent: ModelChoice, environment: Mapping[str, str], limit: Failure
    ) -> None:
        self._step_aside()
        met = self._checkpoint.limits_met
        self._update(limits_met=met + 1)
        self._ignores_limit, self._has_waited = False, True

        def record() -> None:
            until = self._use.usage_limits.record_limit(agent, environment, limit, met)
            self._use.writer.record(self.run_id, events.UsageLimitHit(until, self._checkpoint))

        await self._use.store.write(record, forever=True)
        await self._reload()

    async def _check_base(self) -> None:
        """Find out how `verify=` does before the work, which the agent is then told."""
        note = f"Trying `{one_line(traits.options_of(self.job).verify or '')}` before the work."
        await self._record(events.StepReached(self._checkpoint, note))
        self._update(
            baseline=await self._use.checks.begin(self.job, self._lease or self._workspace)
        )

    async def _check(self) -> prompts.Prompt | None:
        """Run `verify=`, if there is one. Returns the next round's prompt, unless it passes."""
        options, number = traits.options_of(self.job), self._checkpoint.round
        lease, updates = self._lease, self._checkpoint.updates
        if lease and updates and (marked := await self._use.workspaces.unresolved(lease)):
            self._update(check=None)
            self._give_up_if(Reason.of(Cause.UNRESOLVED, some_paths(marked), updates))
        if not options.verify:
            return None
        self._update(step=Step.CHECK)
        note = f"Checking the work with `{one_line(options.verify)}`."
        await self._record(events.StepReached(self._checkpoint, note))
        place, baseline = self._lease or self._workspace, self._checkpoint.baseline
        checked = await self._use.checks.check(self.job, self.run_id, place, baseline)
        self._update(check=evolve(checked.check, round=number))
        self._warn(checked.result.hint)
        if checked.check.passed:
            return None
        ending = verify_ending(options, number, is_unchanged=checked.is_unchanged)
        self._give_up_if(ending or self._why_cannot_resume())
        self._update(round=number + 1)
        return prompts.after_failed_check(self.job, checked, number + 1)

    @property
    def _run(self) -> Run:
        return self._use.store.runs.get(self.run_id)

    @property
    def _workspace(self) -> Workspace:
        assert self._project is not None
        return (self._lease or self._project).workspace

    @property
    def _placeholders(self) -> Mapping[str, str]:
        result = self._checkpoint.trigger_result
        return result.values if result else self._values

    def _update(self, **fields: Any) -> None:
        self._checkpoint = evolve(self._checkpoint, **fields)

    def _warn(self, *warnings: str | None) -> None:
        joined = dict.fromkeys((*self._checkpoint.warnings, *filter(None, warnings)))
        self._update(warnings=tuple(joined))

    async def _record(self, event: events.RunEvent, *, forever: bool = False) -> None:
        writer = self._use.writer
        await self._use.store.write(lambda: writer.record(self.run_id, event), forever=forever)

    @property
    def waits_for_limit(self) -> bool:
        return self.phase is not Phase.ENDING and self._run.resumes_at is not None

    def interrupt(self, ending: Finished) -> None:
        """End the run at whatever step. What it has written is still collected."""
        if self.phase is Phase.ENDING or self._interruption:
            return
        self._interruption = ending
        if self._turn:
            self._use.turns.stop(self._turn)
        elif self._steps:
            self._steps.cancel()

    def wake(self, *, ignoring_limit: bool = False) -> None:
        """Have a run that waits for a usage limit look again, or try the provider regardless."""
        self._ignores_limit |= ignoring_limit
        self._wake.set()

    def report(self, report: Report) -> None:
        earlier = self._checkpoint.report
        notes = earlier.notes if earlier and report.notes is None else report.notes
        self._update(report=evolve(report, notes=notes))

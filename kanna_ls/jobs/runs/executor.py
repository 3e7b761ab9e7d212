"""Taking one run forward through its steps, under one worktree lease."""

import asyncio
from contextlib import AsyncExitStack
from datetime import datetime

from attrs import evolve, frozen

from kanna_ls.changes.messages import some_paths
from kanna_ls.forges.base import ForgeDown, RateLimited
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.jobs.policy.events import Ending, Finished, Skipped
from kanna_ls.jobs.policy.stop_conditions import verify_ending
from kanna_ls.jobs.runs import prompts
from kanna_ls.jobs.runs.agents import RunAgents
from kanna_ls.jobs.runs.backlogs import Backlogs
from kanna_ls.jobs.runs.checks import RunChecks
from kanna_ls.jobs.runs.commands import JobCommands
from kanna_ls.jobs.runs.concurrency import RunLimiter
from kanna_ls.jobs.runs.delivery import Delivery
from kanna_ls.jobs.runs.live_run import LiveRun, Phase, RunEnded
from kanna_ls.jobs.runs.turns import RunTurns, TurnSpec
from kanna_ls.jobs.runs.usage_limits import UsageLimits
from kanna_ls.jobs.runs.workspaces import RunWorkspaces
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import FEEDBACK, Cause, JobKind, Result, RunStatus, Step
from kanna_ls.model.limits import one_line
from kanna_ls.store.store import Store
from kanna_ls.syntax.template import fill


@frozen
class RunExecutor:
    _store: Store
    _clock: Clock
    _limiter: RunLimiter
    _usage_limits: UsageLimits
    _workspaces: RunWorkspaces
    _commands: JobCommands
    _backlogs: Backlogs
    _checks: RunChecks
    _turns: RunTurns
    _agents: RunAgents
    _delivery: Delivery

    async def execute(self, run: LiveRun) -> Ending:
        """Take a run from its stored step to its delivery, and return how it ended."""
        if run.checkpoint.step is Step.DELIVER:
            run.phase = Phase.ENDING
            ending: Ending = Finished(RunStatus.COMPLETED, result=run.checkpoint.result)
        else:
            ending = await self._work_and_collect(run)
        return await self._delivery.deliver(run, ending) if isinstance(ending, Finished) else ending

    async def _take_steps(self, run: LiveRun, leaving: AsyncExitStack) -> Ending:
        await self._agents.wait_to_begin(run)
        if traits.is_backlog(run.job) and not (run.stored.subject or run.checkpoint.updates):
            return await self._list_items(run)
        if self._workspaces.is_taken(run):
            return Skipped(Reason.of(Cause.FOLDER_TAKEN))
        turn = await self._agents.wait_before_workspace(run)
        began = self._clock.now()
        await self._enter_workspace(run, leaving)
        if run.lease and run.lease.start.is_update:
            if not (run.lease.start.conflicts or FEEDBACK in run.values):
                return await self._complete_clean_update(run, began)
        elif run.checkpoint.step is Step.TRIGGER:
            await self._run_trigger(run)
        if not (traits.starts_turn(run.job) or run.checkpoint.updates):
            return await self._complete_without_agent(run, began)
        turn = await self._agents.take_turn(run, await self._first_turn(run, turn))
        while prompt := await self._check(run):
            turn = await self._agents.take_turn(run, TurnSpec(turn.agent, prompt, is_opening=False))
        return await self._complete_with_answer(run)

    async def _work_and_collect(self, run: LiveRun) -> Ending:
        try:
            async with AsyncExitStack() as leaving:
                ending = await self._until_interrupted(run, leaving)
                run.phase = Phase.ENDING
                # The slot's next holder would find this folder in use, and add one to the pool.
                if not (run.lease and run.lease.worktree.pooled_at):
                    self._limiter.release(run)
                result = traits.run_result(run.job, ending, run.checkpoint)
                if run.lease:
                    run.lease.result = result
            collected = await self._workspaces.collected(run, result)
        except UserError as error:
            return Finished.failed(Cause.STEP_FAILED, error.message)
        finally:
            self._limiter.release(run)
        if collected.change:
            run.update(change_id=collected.change.id)
        run.update(refused_hosts=collected.refused_hosts)
        run.warn(*collected.notes)
        return ending

    async def _until_interrupted(self, run: LiveRun, leaving: AsyncExitStack) -> Ending:
        if run.interruption:
            return run.interruption
        steps = asyncio.create_task(self._take_steps(run, leaving))
        run.stop_step = steps.cancel
        try:
            return await steps
        except RunEnded as ended:
            return ended.ending
        except UserError as error:
            return Finished.failed(Cause.STEP_FAILED, error.message)
        except asyncio.CancelledError:
            if run.interruption is None or run.task.cancelling():
                raise  # The host is leaving.
            return run.interruption

    async def _list_items(self, run: LiveRun) -> Ending:
        """Refresh a backlog. With no provider that is ready, its items get no runs to skip."""
        async with self._commands.slots.held(run.id):
            try:
                listed = await self._backlogs.refresh(run.job, run.workspace)
            except (ForgeDown, RateLimited) as error:
                return Finished.failed(Cause.OUTAGE, error.message)
        await self._usage_limits.choose(run, ignores_limit=True)
        return Skipped(listed)

    async def _enter_workspace(self, run: LiveRun, leaving: AsyncExitStack) -> None:
        run.phase = Phase.PREPARING
        run.update(spec=run.checkpoint.spec or run.job.spec)
        if not run.options.is_isolated:
            return
        if not self._workspaces.is_free_for(run):
            # The folder's holder may need this very slot.
            self._limiter.slots.free(run.id)
        lease = run.lease = await self._workspaces.lease(run, leaving)
        run.update(base=traits.base_words(run.job, lease.start.base))
        run.warn(*lease.warnings)
        if lease.start.is_update:
            run.update(updates=lease.start.built_on)

    async def _run_trigger(self, run: LiveRun) -> None:
        """Run the trigger, if there is one. It may consume what it reports, so it runs once."""
        if traits.trigger_command(run.job):
            self._limiter.step_aside(run)
            if run.job.kind is JobKind.LOOP:
                await self._checks.before_round(run)
            else:
                await self._commands.run_trigger(run)
        run.update(step=Step.AGENT)

    async def _first_turn(self, run: LiveRun, ready: TurnSpec | None) -> TurnSpec:
        """Get an agent, and find out how `verify=` does before the work, which it is then told."""
        turn = ready if ready and not run.lease else await self._agents.wait_for_agent(run)
        if run.checkpoint.agent or not (verify := run.options.verify):
            return turn
        await run.record_step(f"Trying `{one_line(verify)}` before the work.")
        run.update(baseline=await self._checks.begin(run.job, run.lease or run.workspace))
        # That may have taken long, and the chat or the provider may no longer be free.
        return await self._agents.wait_for_agent(run)

    async def _check(self, run: LiveRun) -> prompts.Prompt | None:
        """Run `verify=`, if there is one. Returns the next round's prompt, unless it passes."""
        options, number, updates = run.options, run.checkpoint.round, run.checkpoint.updates
        if run.lease and updates and (marked := await self._workspaces.unresolved(run.lease)):
            run.update(check=None)
            run.give_up_if(Reason.of(Cause.UNRESOLVED, some_paths(marked), updates))
        if not options.verify:
            return None
        run.update(step=Step.CHECK)
        await run.record_step(f"Checking the work with `{one_line(options.verify)}`.")
        checked = await self._checks.check(run)
        run.update(check=evolve(checked.check, round=number))
        run.warn(checked.result.hint)
        if checked.check.passed:
            return None
        ending = verify_ending(options, number, is_unchanged=checked.is_unchanged)
        run.give_up_if(ending or self._turns.why_cannot_resume(run))
        run.update(round=number + 1)
        return prompts.after_failed_check(run.job, checked, number + 1)

    async def _complete_with_answer(self, run: LiveRun) -> Finished:
        if run.checkpoint.updates:
            return Finished(RunStatus.COMPLETED)
        heading = fill(run.options.template or "", run.placeholders)
        text = "\n\n".join(filter(None, [heading, run.checkpoint.answer]))
        return await self._delivery.completed(run, Result(text))

    async def _complete_without_agent(self, run: LiveRun, began: datetime) -> Ending:
        if run.options.goal and self._delivery.has_goal_in_hand(run.job):
            return Skipped(Reason.of(Cause.GOAL_IN_HAND))
        if lease := run.lease:
            await self._store.write(lambda: self._workspaces.bind(lease, run.job, run.job.chat_id))
        text = prompts.direct_text(run.job, run.placeholders)
        run.update(answer=text, started_at=began)
        return await self._delivery.completed(run, Result(text, is_goal=run.options.goal))

    async def _complete_clean_update(self, run: LiveRun, began: datetime) -> Finished:
        """Check a change that has merged with today's base, which needs no model."""
        run.update(started_at=began, answer="It merges with today's base.")
        if verify := run.options.verify:
            await run.record_step(f"Checking the merge with `{one_line(verify)}`.")
            run.update(check=(check := (await self._checks.check(run)).check))
            if not check.passed:
                return Finished.failed(Cause.MERGE_FAILS, one_line(verify))
        return Finished(RunStatus.COMPLETED)

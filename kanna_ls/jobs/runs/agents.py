"""Getting a run's turn taken, with the waits for a provider, a budget, a slot and a chat."""

from datetime import datetime

from attrs import frozen

from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.jobs.policy.decide import withdrawal
from kanna_ls.jobs.policy.events import UsageLimitHit
from kanna_ls.jobs.policy.ticks import midnight
from kanna_ls.jobs.runs.concurrency import RunLimiter
from kanna_ls.jobs.runs.live_run import LiveRun, Phase, RunEnded
from kanna_ls.jobs.runs.turns import RunTurns, TurnSpec
from kanna_ls.jobs.runs.usage_limits import UsageLimits
from kanna_ls.jobs.runs.workspaces import RunWorkspaces
from kanna_ls.jobs.writer import JobWriter
from kanna_ls.model.job import Cause, ModelChoice
from kanna_ls.model.turn import Failure
from kanna_ls.store.store import Store


@frozen
class RunAgents:
    _store: Store
    _clock: Clock
    _writer: JobWriter
    _limiter: RunLimiter
    _usage_limits: UsageLimits
    _workspaces: RunWorkspaces
    _turns: RunTurns

    async def wait_to_begin(self, run: LiveRun) -> None:
        """Wait for what the run waited for under the last host, or for a loop's chat."""
        # The budget may have been raised meanwhile, so that is looked at again.
        if (resumes_at := run.stored.resumes_at) and run.stored.cause is not Cause.AWAITS_BUDGET:
            # Its key may come only with the first client, so the provider is not asked yet.
            await self._wait_for_limit(run, resumes_at)
        elif run.job.kind.repeats and not run.has_waited:
            run.phase = Phase.WAITING
            await self._limiter.until_chat_is_free(run.job)
        await self._reload(run)

    async def wait_before_workspace(self, run: LiveRun) -> TurnSpec | None:
        """Wait for an agent if the run begins with a turn, so that it holds no folder meanwhile."""
        is_new = not (run.checkpoint.spec or run.checkpoint.updates)
        while is_new and traits.starts_turn(run.job) and not traits.trigger_command(run.job):
            if turn := await self._try_for_agent(run):
                return turn
        return None

    async def wait_for_agent(self, run: LiveRun) -> TurnSpec:
        """Wait for a provider that is at no usage limit, a slot and, if inline, the chat."""
        while True:
            if turn := await self._try_for_agent(run):
                return turn

    async def take_turn(self, run: LiveRun, turn: TurnSpec) -> TurnSpec:
        """Have a turn taken to its end, across usage limits. Returns it as it was last taken."""
        while limit := await self._turns.take(run, turn):
            await self._record_limit(run, turn.agent, limit)
            turn = await self.wait_for_agent(run)
        if run.ignores_limit:
            await self._usage_limits.clear_limit(turn.agent, run.workspace.environment)
        return turn

    async def _try_for_agent(self, run: LiveRun) -> TurnSpec | None:
        """Return the turn, which has its slot. None: the run has waited, and must try again."""
        job = run.job
        run.give_up_if(self._turns.why_cannot_resume(run))
        choice = await self._usage_limits.choose(run, run.ignores_limit)
        if isinstance(choice, ModelChoice):
            turn = await self._turns.spec_for(run, choice)
            await self._limiter.take(run)
            environment = run.workspace.environment
            is_limited = not run.ignores_limit and self._usage_limits.until(choice, environment)
            spent = self._spent_meanwhile(run)
            if spent and spent.cause is Cause.AWAITS_BUDGET:
                self._limiter.step_aside(run)
                run.ignores_limit = False
                await self._wait_for_limit(run, midnight(job, self._clock.now(), 1), spent)
            elif not is_limited and run.current_job().spec == job.spec:
                run.give_up_if(self._turns.why_cannot_resume(run) or spent)
                return turn
            self._limiter.step_aside(run)
        else:
            self._limiter.step_aside(run)
            await self._wait_for_limit(run, choice)
        await self._reload(run)
        return None

    async def _wait_for_limit(
        self, run: LiveRun, until: datetime, why: Reason | None = None
    ) -> None:
        """Wait for the end of a usage limit, or until something could let the run go on."""
        run.phase, run.has_waited = Phase.WAITING, True
        run.wake.clear()
        if run.stored.resumes_at != until:
            await run.record(UsageLimitHit(until, run.checkpoint, why), forever=True)
        if not run.ignores_limit:
            # Nothing tells of an edit of `config.toml`, which may raise the budget.
            await self._usage_limits.wait(
                until, run.wake, lambda: not why or self._spent_meanwhile(run) is not None
            )

    async def _record_limit(self, run: LiveRun, agent: ModelChoice, limit: Failure) -> None:
        self._limiter.step_aside(run)
        met = run.checkpoint.limits_met
        run.update(limits_met=met + 1)
        run.ignores_limit, run.has_waited = False, True

        def record() -> None:
            until = self._usage_limits.record_limit(agent, run.workspace.environment, limit, met)
            self._writer.record(run.id, UsageLimitHit(until, run.checkpoint))

        await self._store.write(record, forever=True)
        await self._reload(run)

    def _spent_meanwhile(self, run: LiveRun) -> Reason | None:
        # The run that set this job going may have been charged only since this one fired.
        shares = run.job.origin.maker_id or traits.waits_for_budget(run.job)
        is_unsure = shares and not run.checkpoint.agent
        return self._writer.allowance(run.job).why_no_run() if is_unsure else None

    async def _reload(self, run: LiveRun) -> None:
        """Take up the job and its environment as they are now."""
        run.job = run.current_job()
        if ending := withdrawal(run.job, run.stored):
            raise RunEnded(ending)
        run.give_up_if(self._writer.bad_config())
        await self._workspaces.renew_project(run)

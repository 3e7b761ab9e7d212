"""A job's check: on its base, after each of a run's turns, and before each round of a loop."""

from attrs import define, evolve

from kanna_ls.checks.command import CheckCommand, CommandResult, run_check
from kanna_ls.checks.service import Checked, Checks
from kanna_ls.config import Config
from kanna_ls.events import JOB_CHANGED, listens
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.events import JobDone
from kanna_ls.jobs.policy.stop_conditions import loop_ending
from kanna_ls.jobs.runs.commands import placeholder_values
from kanna_ls.jobs.runs.live_run import LiveRun, RunEnded
from kanna_ls.jobs.writer import JobWriter
from kanna_ls.model.change import Change, ChangeState
from kanna_ls.model.check import Baseline, Check
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import Job, JobKind, TriggerResult
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ProcessRunner
from kanna_ls.store.store import Store
from kanna_ls.worktrees.leases import Lease

# Where a job works: in a worktree, or in the user's checkout.
Place = Lease | Workspace


@define(eq=False, repr=False)
class RunChecks:
    _store: Store
    _config: Config
    _processes: ProcessRunner
    _checks: Checks
    _writer: JobWriter

    @listens(JOB_CHANGED)
    def _job_changed(self, job: Job) -> None:
        if job.ended and not job.stats.open_run_id:
            self._checks.forget(job.id)

    def _command(self, job: Job) -> CheckCommand:
        options = traits.options_of(job)
        timeout = traits.timeout_of(job, self._config.settings.jobs)
        if job.kind is not JobKind.LOOP:
            return CheckCommand(options.verify or "", job.project, timeout, options.judges)
        maker = self._store.jobs.find(job.origin.maker_id or "")
        judges = traits.options_of(maker).judges if maker else ()
        return CheckCommand(options.trigger or "", job.project, timeout, judges)

    async def begin(self, job: Job, place: Place) -> Baseline:
        """Return how the check does before a run's work."""
        if isinstance(place, Lease):
            return await self._checks.baseline(self._command(job), place)
        return (await self._checks.begin_in_checkout(self._command(job), job.id, place)).baseline

    async def trial(self, job: Job, place: Place) -> Baseline:
        """Run the check on the base now, whatever is known of it."""
        if isinstance(place, Lease):
            return await self._checks.baseline(self._command(job), place, afresh=True)
        return (await run_check(self._processes, self._command(job), place)).baseline

    async def check(self, run: LiveRun) -> Checked:
        job, command, before = run.job, self._command(run.job), run.checkpoint.baseline
        if run.lease:
            return await self._checks.check_lease(command, run.lease, before)
        made = [it for it in self._made_by(job) if it.origin.run_id == run.id]
        passed = before.passed if before else None
        return await self._checks.check_checkout(command, job.id, run.workspace, passed, made)

    def _made_by(self, job: Job) -> list[Change]:
        return self._store.changes.of_job(job.id, ChangeState.APPLIED)

    async def passes_before_loop(self, job: Job, workspace: Workspace) -> bool:
        """Run the check of a loop that is about to be armed, in the turn that asks for it."""
        command = self._command(job)
        if traits.options_of(job).is_isolated:
            result = await run_check(self._processes, command, workspace)
        else:
            result = await self._checks.begin_in_checkout(command, job.id, workspace)
        _raise_if_hung(result)
        return result.passed

    async def before_round(self, run: LiveRun) -> None:
        """Run a loop's check, which ends the loop or tells the next round what still fails."""
        job, command = run.job, self._command(run.job)
        if run.lease:
            checked = await self._checks.check_start(command, run.lease)
        else:
            made = self._made_by(job)
            checked = await self._checks.check_checkout(command, job.id, run.workspace, False, made)
        _raise_if_hung(checked.result)
        check = evolve(checked.check, round=job.stats.runs_done)
        if reason := loop_ending(job, check, self._config.settings.jobs):
            await self._store.write(lambda: self._writer.set_last_check(job, check))
            if run.lease:
                await self._judge_change(job, run.lease, check)
            raise RunEnded(JobDone(reason))
        values = placeholder_values(checked.result.shell)
        run.update(trigger_result=TriggerResult(command.line, None, values))

    async def _judge_change(self, loop: Job, lease: Lease, last: Check) -> None:
        """Give a verdict to the change that a loop's rounds have made."""
        changes, owner = self._store.changes, self._store.jobs.find(traits.folder_id(loop))
        change = changes.find(lease.start.built_on)
        if change is None or change.after != last.tree or change.run_result.check:
            return
        check = last
        # An agent chose the loop's command, so the one that a person gave the job comes first.
        if owner and traits.options_of(owner).verify not in (None, self._command(loop).line):
            check = (await self._checks.check_start(self._command(owner), lease)).check
        result = evolve(change.run_result, check=check)
        await self._store.write(lambda: changes.update(change.id, run_result=result))


def _raise_if_hung(result: CommandResult) -> None:
    """Unlike a run's own check, a loop's that hangs is an error."""
    if result.shell.timed_out:
        raise UserError("unavailable", result.hint or "")

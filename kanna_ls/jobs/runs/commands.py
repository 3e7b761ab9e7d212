"""A job's shell commands: the trigger before the work, and the check after it."""

import asyncio
from datetime import timedelta

from attrs import frozen

from kanna_ls.changes.messages import check_output
from kanna_ls.config import Config
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.jobs.policy.events import JobDone, Skipped
from kanna_ls.jobs.policy.kinds import KINDS
from kanna_ls.jobs.policy.stop_conditions import loop_ending
from kanna_ls.jobs.runs.slots import Slots
from kanna_ls.jobs.runs.workspaces import RunWorkspace, RunWorkspaces
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import Cause, Job, TriggerResult, Verification
from kanna_ls.model.limits import one_line
from kanna_ls.model.spec import Condition
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ProcessRunner, ShellResult
from kanna_ls.syntax.messages import duration_words

# So that a thousand triggers due at midnight are not a thousand processes.
TRIGGERS_AT_ONCE = 32
REGEX_SECONDS = 2
KEPT_OUTPUT_CHARS = 2_000
# How a shell says that it could not run the command at all.
_NOT_RUN = (126, 127)


@frozen
class GateResult:
    trigger_result: TriggerResult
    # None: the run goes on.
    ending: Skipped | JobDone | None
    warning: str | None = None


@frozen
class Check:
    """What `verify=` found."""

    verification: Verification
    # More of the output, for the agent.
    tail: str
    warning: str | None


class JobCommands:
    """Every method raises `UserError` for a command that gives no answer."""

    def __init__(self, processes: ProcessRunner, config: Config, sites: RunWorkspaces) -> None:
        self._processes = processes
        self._config = config
        self._sites = sites
        self.slots = Slots(lambda: TRIGGERS_AT_ONCE)

    async def open(self, job: Job, run_id: str, command: str, site: RunWorkspace) -> GateResult:
        settings = self._config.settings.jobs
        if KINDS[job.kind].command == "verify":
            result = await self.try_out(command, site.workspace, traits.timeout_of(job, settings))
            reason = loop_ending(job, result.exit_code, settings)
            trigger_result = TriggerResult(command, None, placeholder_values(result))
            return GateResult(trigger_result, JobDone(reason) if reason else None)
        timeout = traits.trigger_timeout_of(job, settings)
        try:
            await self.slots.take(run_id)
            result = await self._run(command, site.workspace, timeout, "trigger")
        finally:
            self.slots.free(run_id)
        if result.timed_out:
            raise _timed_out("trigger", timeout, "trigger_timeout=")
        absent = await self._sites.explain(site, command, result)
        if result.exit_code in _NOT_RUN:
            cause = absent or one_line(result.stderr, 300) or f"it exited with {result.exit_code}"
            raise UserError("unavailable", f"The trigger could not be run: {cause}")
        trigger_result = TriggerResult(command, result.digest, placeholder_values(result))
        is_open = await is_met(traits.options_of(job).on, result, job.stats.last_result)
        return GateResult(
            trigger_result,
            None if is_open else Skipped(Reason.of(Cause.UNMET), trigger_result),
            absent,
        )

    async def verify(self, job: Job, command: str, site: RunWorkspace, number: int) -> Check:
        """A check that hangs has failed: the agent may have made it hang."""
        timeout = traits.timeout_of(job, self._config.settings.jobs)
        result = await self._run(command, site.workspace, timeout, "verify command")
        passed = result.exit_code == 0 and not result.timed_out
        tail = check_output(result, timeout)
        verification = Verification(passed, tail[-KEPT_OUTPUT_CHARS:], number)
        if result.timed_out:
            return Check(
                verification, tail, _timed_out("verify command", timeout, "timeout=").message
            )
        return Check(verification, tail, await self._sites.explain(site, command, result))

    async def try_out(self, command: str, workspace: Workspace, timeout: timedelta) -> ShellResult:
        """A loop's verify command."""
        result = await self._run(command, workspace, timeout, "verify command")
        if result.timed_out:
            raise _timed_out("verify command", timeout, "timeout=")
        return result

    async def _run(
        self, command: str, workspace: Workspace, timeout: timedelta, noun: str
    ) -> ShellResult:
        try:
            seconds = timeout.total_seconds()
            return await self._processes.run_shell(command, workspace, timeout=seconds)
        except OSError as error:
            raise UserError("unavailable", f"The {noun} could not be started: {error}") from error


def _timed_out(noun: str, timeout: timedelta, option: str) -> UserError:
    after = duration_words(timeout)
    message = f"The {noun} timed out after {after}, and was killed. `{option}` gives it longer."
    return UserError("unavailable", message)


def output_of(result: ShellResult) -> str:
    parts = (result.stdout.rstrip("\r\n"), result.stderr.rstrip("\r\n"))
    return "\n".join(filter(None, parts))


def placeholder_values(result: ShellResult) -> dict[str, str]:
    return {
        "output": output_of(result),
        "stdout": result.stdout.rstrip("\r\n"),
        "stderr": result.stderr.rstrip("\r\n"),
        "exit_code": str(result.exit_code),
    }


def event_values(lines: str) -> dict[str, str]:
    """A monitor's script is still running, so it has no exit code."""
    return {"output": lines, "stdout": lines, "stderr": "", "exit_code": ""}


async def is_met(condition: Condition, result: ShellResult, last_digest: str | None) -> bool:
    match condition.kind:
        case "non_empty":
            return bool(output_of(result).strip())
        case "exit_zero":
            return result.exit_code == 0
        case "exit_non_zero":
            return result.exit_code != 0
        case "changed":
            # The first result is only something to compare the next with.
            return last_digest not in (None, result.digest)
        case "regex":
            return await asyncio.to_thread(_matches, condition.pattern, output_of(result))
        case "always":
            return True


def _matches(pattern: str, text: str) -> bool:
    import regex  # unlike `re`, it can time out and lets go of the interpreter's lock

    try:
        found = regex.search(pattern, text, regex.MULTILINE, timeout=REGEX_SECONDS, concurrent=True)
    except TimeoutError:
        message = f"The regex took over {REGEX_SECONDS} seconds on the output. Simplify it."
        raise UserError("unavailable", message) from None
    return found is not None

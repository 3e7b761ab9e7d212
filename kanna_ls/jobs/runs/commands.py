"""A job's trigger: the shell command that comes before the work."""

import asyncio
from pathlib import Path

from kanna_ls.config import Config
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.jobs.policy.events import Skipped
from kanna_ls.jobs.runs.live_run import LiveRun, RunEnded
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import Cause, TriggerResult
from kanna_ls.model.limits import one_line
from kanna_ls.model.spec import Condition
from kanna_ls.processes import ProcessRunner, ShellResult
from kanna_ls.syntax.messages import duration_words
from kanna_ls.tasks import Slots
from kanna_ls.worktrees import hints

# So that a thousand triggers due at midnight are not a thousand processes.
TRIGGERS_AT_ONCE = 32
REGEX_SECONDS = 2
# How a shell says that it could not run the command at all.
_NOT_RUN = (126, 127)


class JobCommands:
    """Runs triggers. One that gives no answer raises `UserError`."""

    def __init__(self, processes: ProcessRunner, config: Config) -> None:
        self._processes = processes
        self._config = config
        self.slots = Slots(lambda: TRIGGERS_AT_ONCE)

    async def run_trigger(self, run: LiveRun) -> None:
        """Give the run its trigger's result, and skip it unless that meets the condition."""
        job, workspace = run.job, run.workspace
        settings, command = self._config.settings.jobs, traits.trigger_command(job) or ""
        timeout = traits.trigger_timeout_of(job, settings)
        try:
            async with self.slots.held(run.id):
                seconds = timeout.total_seconds()
                shell = await self._processes.run_shell(command, workspace, timeout=seconds)
        except OSError as error:
            raise UserError("unavailable", f"The trigger could not be started: {error}") from error
        if shell.timed_out:
            raise UserError(
                "unavailable",
                f"The trigger timed out after {duration_words(timeout)}, and was killed."
                " `trigger_timeout=` gives it longer.",
            )
        hint = await hints.explain(command, shell, Path(job.project), workspace)
        if shell.exit_code in _NOT_RUN:
            cause = hint or one_line(shell.stderr, 300) or f"it exited with {shell.exit_code}"
            raise UserError("unavailable", f"The trigger could not be run: {cause}")
        # First, since a trigger whose condition cannot be judged has given no answer.
        is_due = await is_met(run.options.on, shell, job.stats.last_result)
        result = TriggerResult(command, shell.digest, placeholder_values(shell))
        run.update(trigger_result=result)
        run.warn(hint)
        if not is_due:
            raise RunEnded(Skipped(Reason.of(Cause.UNMET), result))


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
    """Return the placeholders' values for a monitor's lines. Its script has no exit code yet."""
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

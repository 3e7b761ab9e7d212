"""A job's trigger: run it, and see whether its result meets the condition."""

import asyncio
from datetime import timedelta

from kanna_ls.config import Config
from kanna_ls.jobs.rules import traits
from kanna_ls.jobs.rules.causes import because
from kanna_ls.jobs.rules.events import Concluded, Gated, Skipped
from kanna_ls.jobs.rules.kinds import KINDS
from kanna_ls.jobs.rules.stops import loop_ending
from kanna_ls.jobs.running.live_run import Verdict
from kanna_ls.jobs.running.slots import Slots
from kanna_ls.model.errors import Refusal
from kanna_ls.model.job import Cause, Job
from kanna_ls.model.limits import one_line
from kanna_ls.model.spec import Condition
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import Children, ShellResult
from kanna_ls.projects.projects import Project
from kanna_ls.syntax.wording import duration_words

# So that a thousand triggers due at midnight are not a thousand processes.
TRIGGERS_AT_ONCE = 32
REGEX_SECONDS = 2
# How a shell says that it could not run the command at all.
_NOT_RUN = (126, 127)


class Gates:
    def __init__(self, children: Children, config: Config) -> None:
        self._children = children
        self._config = config
        self.slots = Slots(lambda: TRIGGERS_AT_ONCE)

    async def check(self, job: Job, run_id: str, command: str, project: Project) -> Verdict:
        """Raises `Refusal` for a command that gives no answer."""
        options, settings = traits.options_of(job), self._config.settings.jobs
        if KINDS[job.kind].command == "verify":
            result = await self.verify(command, project, options.timeout or settings.timeout)
            why = loop_ending(job, result.exit_code, settings)
            return Verdict(
                command, placeholder_values(result), None, Concluded(why) if why else None
            )
        try:
            await self.slots.take(run_id)
            result = await self._run(command, project, settings.trigger_timeout, "trigger")
        finally:
            self.slots.free(run_id)
        if result.exit_code in _NOT_RUN:
            cause = one_line(result.stderr, 300) or f"it exited with {result.exit_code}"
            raise Refusal("unavailable", f"The trigger could not be run: {cause}")
        gated = Gated(command, result.digest)
        is_open = await is_met(options.on, result, job.tally.last_result)
        ending = None if is_open else Skipped(because(Cause.UNMET), gated)
        return Verdict(command, placeholder_values(result), gated, ending)

    async def verify(self, command: str, project: Project, timeout: timedelta) -> ShellResult:
        return await self._run(command, project, timeout, "verify command")

    async def _run(
        self, command: str, project: Project, timeout: timedelta, noun: str
    ) -> ShellResult:
        try:
            workspace = Workspace(project.folder, project.environment)
            seconds = timeout.total_seconds()
            result = await self._children.run_shell(command, workspace, timeout=seconds)
        except OSError as error:
            raise Refusal("unavailable", f"The {noun} could not be started: {error}") from error
        if result.timed_out:
            message = f"The {noun} timed out after {duration_words(timeout)}, and was killed."
            raise Refusal("unavailable", message)
        return result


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
        raise Refusal("unavailable", message) from None
    return found is not None

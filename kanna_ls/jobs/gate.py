"""A job's trigger: run it, and see whether its result meets the condition."""

import asyncio
from datetime import timedelta

from kanna_ls.model.errors import Refusal
from kanna_ls.model.limits import one_line
from kanna_ls.model.spec import Condition
from kanna_ls.processes import Children, ShellResult
from kanna_ls.projects.projects import Project
from kanna_ls.syntax.wording import duration_words

REGEX_SECONDS = 2
# How a shell says that it could not run the command at all.
_NOT_RUN = (126, 127)


async def run_command(
    children: Children, command: str, project: Project, timeout: timedelta, noun: str
) -> ShellResult:
    try:
        result = await children.run_shell(
            command,
            folder=project.folder,
            environment=project.environment,
            timeout=timeout.total_seconds(),
        )
    except OSError as error:
        raise Refusal("unavailable", f"The {noun} could not be started: {error}") from error
    if result.timed_out:
        message = f"The {noun} timed out after {duration_words(timeout)}, and was killed."
        raise Refusal("unavailable", message)
    return result


async def run_trigger(
    children: Children, command: str, project: Project, timeout: timedelta
) -> ShellResult:
    result = await run_command(children, command, project, timeout, "trigger")
    if result.exit_code in _NOT_RUN:
        cause = one_line(result.stderr, 300) or f"it exited with {result.exit_code}"
        raise Refusal("unavailable", f"The trigger could not be run: {cause}")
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

"""The one way to run a check's command."""

from datetime import timedelta
from pathlib import Path
from typing import Self

from attrs import frozen

from kanna_ls.model.change import Isolation
from kanna_ls.model.check import Baseline
from kanna_ls.model.errors import UserError
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ProcessRunner, ShellResult
from kanna_ls.syntax.messages import duration_words
from kanna_ls.worktrees import hints

STORED_OUTPUT_CHARS = 2_000


@frozen
class CheckCommand:
    line: str
    # In the user's checkout.
    project: str
    timeout: timedelta
    # The globs of `judges=`.
    judges: tuple[str, ...] = ()

    @classmethod
    def of(cls, it: Isolation) -> Self:
        return cls(it.verify or "", it.project, timedelta(seconds=it.timeout_seconds), it.judges)


@frozen
class CommandResult:
    shell: ShellResult
    # The end of what it printed, and how it failed if it did.
    output: str
    # Why it failed, where the output does not say.
    hint: str | None

    @property
    def passed(self) -> bool:
        return self.shell.exit_code == 0 and not self.shell.timed_out

    @property
    def stored_output(self) -> str:
        return self.output[-STORED_OUTPUT_CHARS:]

    @property
    def baseline(self) -> Baseline:
        return Baseline(self.passed, self.stored_output, self.hint)


async def run_check(
    processes: ProcessRunner, command: CheckCommand, workspace: Workspace
) -> CommandResult:
    """Run a check. One that hangs has failed, since the agent may have made it hang.

    Raises `UserError` if it cannot be started.
    """
    line, timeout = command.line, command.timeout
    try:
        shell = await processes.run_shell(line, workspace, timeout=timeout.total_seconds())
    except OSError as error:
        message = f"The verify command could not be started: {error}"
        raise UserError("unavailable", message) from error
    if shell.timed_out:
        after = duration_words(timeout)
        ending = f"[killed after {after}; `timeout=` gives it longer]"
        hint: str | None = (
            f"The verify command timed out after {after}, and was killed."
            " `timeout=` gives it longer."
        )
    else:
        ending = f"[exited with {shell.exit_code}]" if shell.exit_code else ""
        hint = await hints.explain(line, shell, Path(command.project), workspace)
    return CommandResult(shell, f"{shell.tail.rstrip()}\n{ending}".strip(), hint)

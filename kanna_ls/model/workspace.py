"""Where a child process works, and what it may reach from there."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Protocol

from attrs import field, frozen


@frozen
class SandboxAccess:
    """What a program must have in order to work under confinement. Otherwise it has no effect."""

    # Files and folders that it reads. Missing ones are skipped.
    read: tuple[Path, ...] = ()
    # Folders that it writes, such as `~/.claude`. It finds the job's own lasting folder in the
    # place of each, with whatever `read` names inside them laid over that.
    state: tuple[Path, ...] = ()
    # The workspace's variables that it is given, as names or patterns like `ANTHROPIC_*`.
    variables: tuple[str, ...] = ()
    # Its provider's URLs. Only these may be on this machine.
    urls: tuple[str, ...] = ()
    # Hosts that it never reaches, whatever else allows them, such as one that renews a login.
    barred: tuple[str, ...] = ()
    # It may not alter the workspace's files.
    read_only: bool = False
    # It seldom uses the network, so where no host is allowed it starts with no proxy, and sooner.
    is_local: bool = False


NO_ACCESS = SandboxAccess()


@frozen
class Program:
    words: tuple[str, ...] = field(converter=tuple[str, ...])
    # Set on top of the workspace's environment. Confinement never takes these away.
    variables: Mapping[str, str] = field(factory=dict, repr=False)
    access: SandboxAccess = NO_ACCESS


class SandboxedCommand(Protocol):
    """One start of a program under confinement: what to execute in its place."""

    @property
    def words(self) -> tuple[str, ...]: ...

    @property
    def environment(self) -> Mapping[str, str]: ...

    @property
    def descriptors(self) -> tuple[int, ...]:
        """File descriptors that the process inherits."""

    async def entered(self) -> bool:
        """Wait, once the process exists, until the program starts. False if it ended first."""

    def explain(self, stderr: str) -> str:
        """Say why the program did not start, and the remedy."""


class Sandbox(Protocol):
    def wrap(
        self, program: Program, folder: Path, environment: Mapping[str, str]
    ) -> AbstractAsyncContextManager[SandboxedCommand]:
        """Confine a program. The context lasts as long as the process. Raises `OSError`."""


@frozen
class Workspace:
    """The folder where a turn works: the project's own, or one in a job's worktree."""

    folder: Path
    environment: Mapping[str, str] = field(repr=False)
    sandbox: Sandbox | None = None

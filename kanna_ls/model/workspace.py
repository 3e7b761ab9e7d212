"""Where a child process works, and what it may reach from there."""

import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Protocol

from attrs import field, frozen

# The name of a header, a parameter or a variable that holds a secret.
SECRET_NAME = re.compile(r"auth|key|token|secret", re.IGNORECASE)


@frozen
class ApiKey:
    """A key that a sandboxed program knows only by a placeholder."""

    value: str = field(repr=False)
    # The APIs whose requests get it. With none, it is only withheld.
    urls: tuple[str, ...] = ()
    # Gives its present value, where that changes. Raises `OSError`.
    renew: Callable[[], Awaitable[str]] | None = field(default=None, eq=False)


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
    # These are taken out of its arguments, its variables, and the files in `read` and `key_files`.
    keys: tuple[ApiKey, ...] = ()
    # Further files that may hold one, and that may be visible.
    key_files: tuple[Path, ...] = ()
    # The text that it finds in some of those files, in place of their own.
    rewritten: Mapping[Path, str] = field(factory=dict, repr=False)
    # Variables for proxies and certificates from its own settings. The host uses them for it.
    network: Mapping[str, str] = field(factory=dict, repr=False)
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


@frozen
class SandboxedCommand:
    """One start of a program under confinement: what to execute in its place."""

    words: tuple[str, ...]
    environment: Mapping[str, str] = field(repr=False)
    # File descriptors that the process inherits.
    descriptors: tuple[int, ...]
    # Waits, once the process exists, until the program starts. False if it ended first.
    entered: Callable[[], Awaitable[bool]]
    # Given its stderr, says why the program did not start, and the remedy.
    explain: Callable[[str], str]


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

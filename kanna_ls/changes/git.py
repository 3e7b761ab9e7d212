"""Starting git, with nothing that would let it run a repository's hooks."""

import asyncio
import os
import shlex
from collections.abc import Awaitable, Collection, Iterable, Mapping, Sequence
from pathlib import Path

from attrs import evolve, field, frozen

from kanna_ls.model.errors import UserError
from kanna_ls.model.limits import one_line
from kanna_ls.model.workspace import Program, SandboxAccess, Workspace
from kanna_ls.processes import Output, ProcessRunner

# What a run leaves can make git wait for good, as a named pipe called .gitignore does.
COMMAND_SECONDS = 600
OUR_NAME, OUR_EMAIL = "kanna-ls", "kanna-ls@localhost"

_HOOKS = ("post-checkout", "post-index-change", "reference-transaction", "pre-auto-gc")
_SETTINGS = (
    "core.hooksPath=/dev/null",
    # Hooks that are set in a config file take no notice of hooksPath.
    *(f"hook.{event}.enabled=false" for event in _HOOKS),
    "core.fsmonitor=false",
    # Writing a split index would write its shared half into the user's .git.
    "core.splitIndex=false",
    "core.safecrlf=false",
    # It marks each file that git writes as never edited.
    "core.ignoreStat=false",
    # A fetch, even one that git starts by itself, must not tidy objects that it does not know.
    *("gc.auto=0", "maintenance.auto=false", "fetch.writeCommitGraph=false"),
    "core.quotePath=false",
    "submodule.recurse=false",
)
_FLAGS = ("--no-optional-locks", *(word for each in _SETTINGS for word in ("-c", each)))
# A client that was started from a git hook has these, and they would point git elsewhere.
_REDIRECTIONS = frozenset(
    f"GIT_{name}"
    for name in (
        "DIR",
        "WORK_TREE",
        "INDEX_FILE",
        "COMMON_DIR",
        "OBJECT_DIRECTORY",
        "ALTERNATE_OBJECT_DIRECTORIES",
        "NAMESPACE",
        "PREFIX",
    )
)


def identity(name: str, email: str) -> dict[str, str]:
    return {
        f"GIT_{role}_{part}": value
        for role in ("AUTHOR", "COMMITTER")
        for part, value in (("NAME", name), ("EMAIL", email))
    }


def without_git_dir_vars(environment: Mapping[str, str]) -> dict[str, str]:
    """Return an environment in which git finds its repository by the working folder."""
    return {name: value for name, value in environment.items() if name not in _REDIRECTIONS}


def split_paths(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def join_paths(paths: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))


def join_lines(lines: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{line}\n" for line in lines))


def shown(path: str) -> str:
    """Return a path as valid text, for JSON. A file's name may be any bytes."""
    return os.fsencode(path).decode(errors="backslashreplace")


def error_text(output: Output) -> str:
    return one_line(output.stderr[-600:], 600) or f"It exited with {output.exit_code}."


def _script(commands: Iterable[Sequence[str]]) -> str:
    return " && ".join(shlex.join(("git", *_FLAGS, *words)) for words in commands)


@frozen
class Git:
    """Runs git in one workspace, and so inside its sandbox if it has one."""

    processes: ProcessRunner
    workspace: Workspace
    variables: Mapping[str, str] = field(factory=dict)

    def at(self, folder: Path) -> "Git":
        return evolve(self, workspace=evolve(self.workspace, folder=folder))

    def using(self, variables: Mapping[str, str]) -> "Git":
        return evolve(self, variables={**self.variables, **variables})

    def with_index(self, index: Path) -> "Git":
        return self.using({"GIT_INDEX_FILE": str(index)})

    async def attempt(self, *words: str, stdin: bytes = b"") -> Output:
        return await self._start(("git", *_FLAGS, *words), stdin)

    async def attempt_all(self, *commands: Sequence[str], stdin: bytes = b"") -> Output:
        """Run commands until one fails, in one sandbox. They share their input and output."""
        return await self._start(("/bin/sh", "-c", _script(commands)), stdin)

    async def run_sequence(self, *commands: Sequence[str], after: Awaitable[object]) -> None:
        """Run commands once `after` is done, in one sandbox that starts in the meantime."""

        async def go_ahead() -> bytes:
            await after
            return os.fsencode(_script(commands))

        script = asyncio.create_task(go_ahead())
        try:
            output = await self._start(("/bin/sh",), script)
        finally:
            await script
        if output.exit_code:
            raise UserError("unavailable", f"git failed: {error_text(output)}")

    async def _start(self, words: Sequence[str], stdin: bytes | asyncio.Future[bytes]) -> Output:
        program = Program(
            words, {"GIT_TERMINAL_PROMPT": "0", **self.variables}, SandboxAccess(is_local=True)
        )
        workspace = evolve(
            self.workspace, environment=without_git_dir_vars(self.workspace.environment)
        )
        try:
            async with asyncio.timeout(COMMAND_SECONDS):
                return await self.processes.run(program, workspace, stdin=stdin)
        except TimeoutError:
            raise UserError("unavailable", f"git is stuck in {workspace.folder}.") from None
        except OSError as error:
            raise UserError("unavailable", f"Cannot run git: {error}") from error

    async def run(self, *words: str, stdin: bytes = b"") -> bytes:
        output = await self.attempt(*words, stdin=stdin)
        if output.exit_code:
            verb = next(word for word in words if word[0] != "-" and "=" not in word)
            raise UserError("unavailable", f"git {verb} failed: {error_text(output)}")
        return output.stdout

    async def line(self, *words: str, stdin: bytes = b"") -> str:
        return os.fsdecode(await self.run(*words, stdin=stdin)).removesuffix("\n")

    async def answer(self, *words: str) -> str | None:
        """Return git's output, or None if it fails, as it does when there is no such thing."""
        output = await self.attempt(*words)
        return None if output.exit_code else os.fsdecode(output.stdout).removesuffix("\n")

    async def filters_of(self, paths: Collection[str], *, in_index: bool = False) -> dict[str, str]:
        """Return each path's `filter` attribute, as the checkout or else the index has it."""
        words = ("check-attr", *["--cached"] * in_index, "-z", "--stdin", "filter")
        said = split_paths(await self.run(*words, stdin=join_paths(paths)))
        return dict(zip(said[::3], said[2::3], strict=True))


async def project_files(processes: ProcessRunner, checkout: Workspace) -> list[str] | None:
    """Return the folder's tracked and new files, not ignored ones. None where git cannot say."""
    flags = ("-z", "--cached", "--others", "--exclude-standard", "--deduplicate")
    try:
        return split_paths(await Git(processes, checkout).run("ls-files", *flags))
    except UserError:
        return None

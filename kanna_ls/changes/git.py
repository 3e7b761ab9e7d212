"""Starting git, with nothing that would let it run a repository's hooks."""

import asyncio
import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from attrs import evolve, field, frozen

from kanna_ls.model.errors import UserError
from kanna_ls.model.limits import one_line
from kanna_ls.model.workspace import Program, Workspace
from kanna_ls.processes import Output, ProcessRunner, SharedShell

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


@frozen
class Git:
    """Runs git in one workspace, and so inside its sandbox if it has one."""

    processes: ProcessRunner
    workspace: Workspace
    variables: Mapping[str, str] = field(factory=dict)
    # It is in that sandbox already.
    shell: SharedShell | None = None

    def at(self, folder: Path) -> "Git":
        return evolve(self, workspace=evolve(self.workspace, folder=folder))

    def using(self, variables: Mapping[str, str]) -> "Git":
        return evolve(self, variables={**self.variables, **variables})

    def with_index(self, index: Path) -> "Git":
        return self.using({"GIT_INDEX_FILE": str(index)})

    async def attempt(self, *words: str, stdin: bytes = b"") -> Output:
        program = Program(("git", *_FLAGS, *words), {"GIT_TERMINAL_PROMPT": "0", **self.variables})
        folder, environment = self.workspace.folder, self.workspace.environment
        try:
            async with asyncio.timeout(COMMAND_SECONDS):
                if self.shell:
                    return await self.shell.run(program, folder, stdin)
                workspace = evolve(self.workspace, environment=without_git_dir_vars(environment))
                return await self.processes.run(program, workspace, stdin=stdin)
        except TimeoutError:
            raise UserError("unavailable", f"git is stuck in {folder}.") from None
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

    async def submodule_paths(self) -> list[str]:
        listing = os.fsdecode(await self.run("ls-files", "-z", "--stage"))
        return re.findall(r"\x00160000 \w+ 0\t([^\x00]+)", f"\0{listing}")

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

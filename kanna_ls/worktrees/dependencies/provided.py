"""The record of what a worktree was given, from which its commands' environment is made."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path
from typing import Self

from attrs import Factory, asdict, evolve, frozen

from kanna_ls.changes.repository import Repository
from kanna_ls.model.errors import UserError
from kanna_ls.worktrees.dependencies import caches, python, variables
from kanna_ls.worktrees.dependencies.discovery import Installed, is_dependency

_FILE = ".provided.json"
# Beside the worktree: a sandbox's home folder, caches and `/tmp`.
SCRATCH = ".scratch"
_MOST_NAMED = 1_000
_SANDBOX_STORE = "/tmp/.pnpm-store"


@frozen
class Provided:
    """What a worktree has besides its tracked files. It holds none of the user's variables."""

    # From the top of the worktree, where a folder ends in a slash. They outlast a reset.
    paths: list[str] = Factory(list)
    # Those, or the files in them, that are never in a change.
    never: list[str] = Factory(list)
    # The user's folders, and what stands for each.
    moves: dict[str, str] = Factory(dict)
    variables: dict[str, str] = Factory(dict)
    # Copies of Python environments that lie beside the worktree.
    outside: list[str] = Factory(list)
    # The interpreters that environments link to.
    programs: list[str] = Factory(list)
    # A hash of all that `setup=` depended on. None if there was none.
    setup_key: str | None = None

    @classmethod
    def of(cls, installed: Installed, repository: Repository, tree: Path, *, sandbox: bool) -> Self:
        """Describe a worktree that has the copies and no more. Blocks."""
        root, environment = repository.root, repository.git.workspace.environment
        dependencies = [each for each in installed.copies if each.is_dependency]
        pythons = (each.source / "bin/python" for each in dependencies if each.is_environment)
        added = variables.for_dependencies(installed)
        moves = {str(root): str(tree)}
        for each in dependencies:
            if each.is_environment or (
                each.source.is_dir() and not each.source.is_relative_to(root)
            ):
                moves[str(each.source)] = str(each.target)
            if sandbox and (store := caches.pnpm_store(each.source)):
                # pnpm would install everything anew if its store were not the one on record.
                moves[store] = _SANDBOX_STORE
                added |= variables.for_pnpm("store_dir", _SANDBOX_STORE)
        if not sandbox:
            project, scratch = root / repository.prefix, tree.parent / SCRATCH
            added |= variables.without_sandbox(installed, environment, project, scratch)
        paths = [
            f"{each.target.relative_to(tree)}{'/' * each.source.is_dir()}"
            for each in installed.copies
            if each.target.is_relative_to(tree)
        ]
        return cls(
            paths,
            paths,
            moves,
            added,
            [str(each.target) for each in dependencies if not each.target.is_relative_to(tree)],
            [str(link) for each in pythons for link in _links_out(each)],
        )

    def with_python_path(self, installed: Installed, repository: Repository, tree: Path) -> Self:
        """Add the folders that Python must import from first, to get the tree's code. Blocks."""
        copies = [
            each.target
            for each in installed.copies
            # The likes of tox install the project afresh for each use.
            if each.is_environment and each.target.parent.name not in (".tox", ".nox")
        ]
        sites = [site for each in copies for site in python.site_packages(each)]
        sites += installed.interpreters.shared
        folders = [
            each for site in sites for each in python.import_folders(site, repository.root, tree)
        ]
        if not (copies or self.setup_key):
            # The command may pick an environment by itself, as `conda run -n NAME` does.
            folders += python.usual_import_folders(tree / repository.prefix)
        added = {"PYTHONPATH": os.pathsep.join(map(str, dict.fromkeys(folders)))} if folders else {}
        return evolve(self, variables=self.variables | added)

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        with suppress(FileNotFoundError, ValueError, TypeError):
            return cls(**json.loads((folder / _FILE).read_bytes()))
        return None

    @classmethod
    def take(cls, folder: Path) -> Self | None:
        """Read the record and delete it, so that a preparation that fails is not believed."""
        known = cls.read(folder)
        (folder / _FILE).unlink(missing_ok=True)
        return known

    def write(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps(asdict(self)))


def _links_out(program: Path) -> list[Path]:
    """Return the first path outside its own folder that a link leads to, if there is one."""
    folder = program.parent
    while program.exists() and program.is_symlink() and program.parent == folder:
        program = Path(os.path.normpath(folder / program.readlink()))
    return [] if program.parent == folder else [program]


def never_collected(tree: Path, made: list[str]) -> list[str]:
    """Return what of `setup=`'s paths is in no change. Blocks.

    A run may add its own work to a folder that `setup=` made, such as `reports/`. So only the files
    in it are named, unless it holds dependencies or is as large as a build.
    """

    def within(path: str) -> Iterator[str]:
        if not path.endswith("/") or is_dependency(tree / path):
            yield path
            return
        for entry in list(os.scandir(tree / path)):
            yield from within(path + entry.name + "/" * entry.is_dir(follow_symlinks=False))

    never = []
    for path in made:
        files = list(islice(within(path), _MOST_NAMED))
        never += files if len(files) < _MOST_NAMED else [path]
    return never


def refuse_checkout_in(
    commands: Mapping[str, str | None], installed: Installed, root: Path
) -> None:
    """Raise `UserError` for a command that would work in the checkout or on its dependencies."""
    for option, command in commands.items():
        words = [word.strip("\"';()") for word in (command or "").split()]
        entered = [Path(word) for verb, word in pairwise(words) if verb in ("cd", "-C")]
        folders = [each.source for each in installed.copies if each.is_dependency]
        named = [each for each in entered if each.is_relative_to(root)]
        named += [it for word in words for it in folders if Path(word).is_relative_to(it)]
        if named:
            raise UserError(
                "unavailable",
                f"{option}= names {named[0]}, so it would use your own copy and not the job's."
                " Give the path from the project's folder, or rely on PATH.",
            )

"""What two git trees say about a check: altered judges, dependency lists and suppressions."""

import asyncio
from collections.abc import Collection, Sequence
from functools import partial

from kanna_ls.changes import contents
from kanna_ls.changes.diffs import Delta
from kanna_ls.changes.git import split_paths
from kanna_ls.changes.repository import Repository
from kanna_ls.checks import conventions, judges, scripts
from kanna_ls.checks.command import CheckCommand
from kanna_ls.checks.judges import Judges
from kanna_ls.projects.files import text_of


async def _text(repository: Repository, tree: str, path: str) -> str:
    output = await repository.git.attempt("cat-file", "blob", f"{tree}:{path}")
    return "" if output.exit_code else output.stdout.decode("utf-8-sig", errors="replace")


async def altered_judges(
    repository: Repository, command: CheckCommand, base: str, tree: str, deltas: Sequence[Delta]
) -> list[Delta]:
    read = partial(_text, repository)
    run = await scripts.run_by(command.line, repository.prefix, partial(read, base))
    known = Judges(command.judges, repository.prefix, run)
    found = await asyncio.to_thread(lambda: [it for it in deltas if known.covers(it.path)])
    for delta in deltas:
        if conventions.manifest_of(path := delta.path) and not known.covers(path):
            texts = await asyncio.gather(read(base, path), read(tree, path))
            old, new = [await asyncio.to_thread(known.part_of, path, it) for it in texts]
            found += [delta] * (old != new)
    return found


async def altered_dependencies(
    repository: Repository, base: str, tree: str, deltas: Sequence[Delta]
) -> list[str]:
    """Return the files whose lists of dependencies differ between the trees."""
    found = []
    for path in filter(judges.lists_dependencies, (it.path for it in deltas)):
        texts = await asyncio.gather(*(_text(repository, it, path) for it in (base, tree)))
        found += [path] * await asyncio.to_thread(_differ, path, *texts)
    return found


async def not_installed(repository: Repository, tree: str) -> list[str]:
    """Return the files whose lists of dependencies differ between a tree and the checkout."""
    words = ("diff-index", "-z", "--name-only", "--diff-filter=M", tree, "--")
    found = []
    for path in split_paths(await repository.git.run(*words, *judges.DEPENDENCY_PATHSPECS)):
        ours = await _text(repository, tree, path)
        theirs = await asyncio.to_thread(text_of, repository.root / path)
        found += [path] * await asyncio.to_thread(_differ, path, ours, theirs)
    return found


def _differ(path: str, old: str, new: str) -> bool:
    return judges.dependencies_in(path, old) != judges.dependencies_in(path, new)


async def suppressing(
    repository: Repository, base: str, tree: str, but: Collection[str] = ()
) -> list[str]:
    """Return the files, other than prose, that have gained comments such as `type: ignore`."""
    gained = await contents.matches_gained(repository, base, tree, conventions.SUPPRESSIONS)
    prose = (".md", ".rst", ".txt")
    return [
        it for it, count in gained.items() if count > 0 and not (it in but or it.endswith(prose))
    ]

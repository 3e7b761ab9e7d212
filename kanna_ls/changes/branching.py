"""A change as a branch of one commit."""

import re

from attrs import evolve

from kanna_ls.changes import descriptions, messages
from kanna_ls.changes.repository import Conflict, Repository
from kanna_ls.model.change import CHANGE_PREFIX, Change
from kanna_ls.model.errors import UserError
from kanna_ls.model.limits import one_line


def _own_name(change: Change) -> str:
    words = re.findall(r"[a-z0-9]+", messages.title(change).lower())[:5]
    return "kanna/" + "-".join([*words, change.id.removeprefix(CHANGE_PREFIX)])[-60:].lstrip("-")


async def make_branch(repository: Repository, change: Change, name: str | None) -> Change:
    """Make the branch, and return the change with its name."""
    name = (name or "").strip() or _own_name(change)
    ref, git = f"refs/heads/{name}", repository.git
    is_odd = name == "HEAD" or name.startswith("-") or "\0" in name or len(name) > 200
    if is_odd or await git.answer("check-ref-format", ref) is None:
        raise UserError("invalid", f"git allows no branch called “{one_line(name)}”.", field="name")
    if await repository.resolve(ref):
        raise UserError("invalid", f"There is a branch {name} already.", field="name")
    message, base, notes = descriptions.commit_message(change), change.base, change.notes
    if base and await repository.objects_to_export(base) is None:
        # Its history went with a rebase or a new clone.
        base = await repository.find_base(change.base_name) or await repository.resolve("HEAD")
    tree = None
    if base and (pushed := await _pushed_part(repository, change, base)):
        onto = await repository.tree_of(pushed)
        alone = await repository.merge_onto(change.before, change.after, onto=onto)
        count = int(await git.line("rev-list", "--count", f"{pushed}..{base}"))
        if isinstance(alone, str) and alone != onto:
            base, tree = pushed, alone
        notes += (messages.unpushed(name, count, is_carried=tree is None),)
    tree = tree or await _tree_on(repository, change, base)
    commit = await repository.commit_as_user(tree, base, message)
    await repository.export(await repository.objects_to_export(commit) or ())
    # The empty old value makes sure that no branch is moved.
    await repository.users_git.run("update-ref", "-m", f"kanna-ls: {change.id}", ref, commit, "")
    return evolve(change, branch=name, notes=notes)


async def _pushed_part(repository: Repository, change: Change, base: str) -> str | None:
    """Return the last commit under `base` that its branch's upstream has, if that is not `base`."""
    if not (change.isolation and change.base_name):
        return None
    upstream = await repository.resolve(f"{change.base_name}@{{upstream}}")
    shared = upstream and await repository.git.answer("merge-base", base, upstream)
    return shared if shared != base else None


async def _tree_on(repository: Repository, change: Change, base: str | None) -> str:
    """Return the base's tree with the change alone, without uncommitted work that lay under it."""
    onto = await repository.tree_of(base) if base else await repository.git.line("mktree")
    tree = await repository.merge_onto(change.before, change.after, onto=onto)
    if not isinstance(tree, Conflict):
        return tree
    if change.isolation and base == change.base:
        return change.after  # It needs the job's earlier changes, so they come along.
    if base != change.base:
        message = f"{change.id} has lost its base, and conflicts with today's in"
        raise UserError("conflict", f"{message} {messages.some_paths(tree.paths)}.")
    raise UserError(
        "conflict",
        f"{change.id} builds on uncommitted edits in {messages.some_paths(tree.paths)}, so it makes"
        " no commit on its own. Commit the files as they are now instead.",
    )

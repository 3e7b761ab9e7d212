"""Checking work: on trees in a folder that no agent has used, or else in the user's checkout."""

import asyncio
from collections.abc import Sequence
from functools import partial

from attrs import evolve, frozen

from kanna_ls.changes import diffs
from kanna_ls.changes.git import shown, split_paths
from kanna_ls.changes.service import Changes
from kanna_ls.changes.size_limits import is_among
from kanna_ls.changes.snapshot import Snapshot
from kanna_ls.changes.trees import overlay
from kanna_ls.checks import files, scripts, trees, verdicts
from kanna_ls.checks.command import STORED_OUTPUT_CHARS, CheckCommand, CommandResult, run_check
from kanna_ls.checks.judges import Judges
from kanna_ls.checks.verdicts import Doubt
from kanna_ls.model.change import Change
from kanna_ls.model.check import Baseline, Check, Verdict
from kanna_ls.model.errors import UserError
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ProcessRunner, ShellResult
from kanna_ls.projects.files import text_of
from kanna_ls.worktrees.leases import Lease
from kanna_ls.worktrees.service import Worktrees

_KEPT_BASELINES = 200


@frozen
class Checked:
    """A check, with what only its caller needs."""

    check: Check
    # Of the command on the work as it is.
    result: CommandResult
    # Nothing has changed since the last check, or since the work began.
    is_unchanged: bool = False


@frozen
class _Attempt:
    """The command's run on one tree."""

    result: CommandResult
    # The tracked files that it has altered.
    rewritten: Sequence[str] = ()
    # The folder was given dependencies from the user's checkout.
    has_dependencies: bool = False


@frozen
class _Watched:
    """A job's work in the user's checkout."""

    judges: Judges
    # Before the work, and after the last check. None if there are too many files.
    first: files.Listing | None
    last: files.Listing | None


class Checks:
    def __init__(self, processes: ProcessRunner, changes: Changes, worktrees: Worktrees) -> None:
        self._processes = processes
        self._changes = changes
        self._worktrees = worktrees
        self._baselines: dict[object, Baseline] = {}
        # By job.
        self._watched: dict[str, _Watched] = {}

    async def baseline(
        self, command: CheckCommand, lease: Lease, *, afresh: bool = False
    ) -> Baseline:
        """Return how the base does. That is worked out once for a base and its dependencies."""
        isolation, base = lease.worktree.isolation, lease.start.base_tree
        key = (
            evolve(command, judges=()),
            (isolation.setup, isolation.sandbox, isolation.hosts),
            lease.checkout.repository.git.workspace.environment.get("PATH"),
            base,
            await self._worktrees.check_folders.digest_of_dependencies(lease),
        )
        known = self._baselines.pop(key, None)
        if afresh or known is None:
            known = (await self._run(command, lease, base, with_installed=False)).result.baseline
        self._baselines[key] = known
        if len(self._baselines) > _KEPT_BASELINES:
            del self._baselines[next(iter(self._baselines))]
        return known

    async def check_start(self, command: CheckCommand, lease: Lease) -> Checked:
        """Check the tree that the lease has started from."""
        start = lease.start
        before = start.tree != start.base_tree and (await self.baseline(command, lease)).passed
        return await self._check_tree(command, lease, start.tree, before, is_its_work=False)

    async def check_lease(
        self, command: CheckCommand, lease: Lease, before: Baseline | None = None
    ) -> Checked:
        """Check what the lease's holder has left so far. Just that becomes its change."""
        before = before or await self.baseline(command, lease)
        left = await self._worktrees.capture(lease)
        left_out = await asyncio.to_thread(_left_out, lease, left)
        checked = await self._check_tree(command, lease, left.tree, before.passed, is_its_work=True)
        state, last = (left.tree, *left_out), lease.checked_state or (lease.start.tree,)
        lease.checked_state, check = state, checked.check
        if left_out and not check.passed:
            check = evolve(check, reasons=(verdicts.left_out(left_out),))
        return Checked(check, checked.result, state == last)

    async def _check_tree(
        self, command: CheckCommand, lease: Lease, tree: str, before: bool, *, is_its_work: bool
    ) -> Checked:
        """Check a tree against the lease's base, in the check folder of its worktree.

        If the tree `is_its_work`, the lease has the dependencies that the run has installed.
        """
        repository, base = lease.checkout.repository, lease.start.base_tree
        has_setup = bool(lease.worktree.isolation.setup)
        deltas = await diffs.deltas(repository, base, tree)
        altered = await trees.altered_judges(repository, command, base, tree, deltas)
        judges = [it.path for it in altered]
        new = [] if has_setup else await trees.altered_dependencies(repository, base, tree, deltas)

        async def run(on: str) -> _Attempt:
            """A tree that cannot be made ready, as when `setup=` fails, has failed."""
            try:
                return await self._run(command, lease, on, with_installed=is_its_work and bool(new))
            except UserError as error:
                said = error.message
                return _Attempt(CommandResult(ShellResult("", said, 1), said, None))

        old = {it.path: it.old_entry for it in altered}
        with_old = await run(await overlay(repository, tree, old)) if old else None
        own = await run(tree)
        result = own.result
        check = Check(
            Verdict.FAILED,
            result.stored_output,
            before if deltas else result.passed,
            judges=tuple(map(shown, judges[: diffs.LISTED_FILES])),
            tree=tree,
        )
        if not result.passed:
            return Checked(check, result)
        stale = [*new]
        if own.has_dependencies and not has_setup:
            stale += await trees.not_installed(repository, tree)
        doubts = {
            Doubt.NEW_DEPENDENCIES: new if is_its_work else [],
            Doubt.NOT_INSTALLED: [it for it in stale if not (is_its_work and it in new)],
            Doubt.REWRITTEN: [*own.rewritten, *(with_old.rewritten if with_old else ())],
        }
        if not before:
            doubts[Doubt.SUPPRESSING] = await trees.suppressing(repository, base, tree, judges)
        if with_old and not with_old.result.passed:
            doubts[Doubt.OWN_JUDGES] = judges
            check = evolve(check, output=_both_outputs(result, with_old.result))
        verdict, reasons = verdicts.of_passed(doubts)
        return Checked(evolve(check, verdict=verdict, reasons=reasons), result)

    async def _run(
        self, command: CheckCommand, lease: Lease, tree: str, *, with_installed: bool
    ) -> _Attempt:
        folder = self._worktrees.check_folders.at(lease, tree, with_installed=with_installed)
        async with folder as (checkout, workspace):
            began = (await asyncio.to_thread(checkout.saved_index.stat)).st_ctime_ns
            result = await run_check(self._processes, command, workspace)
            if not result.passed:
                return _Attempt(result)
            status = await checkout.git.attempt(
                *("status", "--porcelain", "-z", "-uno", "--no-renames", "--ignore-submodules")
            )
            if status.exit_code:
                return _Attempt(result, [".git"])
            # git calls some files modified from the start, such as one committed with CRLF.
            paths = [line[3:] for line in split_paths(status.stdout)]
            rewritten = await asyncio.to_thread(files.written_since, checkout.path, paths, began)
            given = await asyncio.to_thread(checkout.provided)
            folders = [*given.outside, *(it for it in given.paths if it.endswith("/"))]
            return _Attempt(result, rewritten, bool(folders))

    async def begin_in_checkout(
        self, command: CheckCommand, job_id: str, checkout: Workspace
    ) -> CommandResult:
        """Run the command before a job works in the user's checkout, and note the judges' state."""
        result = await run_check(self._processes, command, checkout)

        async def read(path: str) -> str:
            return await asyncio.to_thread(text_of, checkout.folder / path)

        judges = Judges(command.judges, "", await scripts.run_by(command.line, "", read))
        listing = await asyncio.to_thread(files.list_checkout, checkout.folder, judges)
        self._watched[job_id] = _Watched(judges, listing, listing)
        return result

    async def check_checkout(
        self,
        command: CheckCommand,
        job_id: str,
        checkout: Workspace,
        before: bool | None,
        made: Sequence[Change],
    ) -> Checked:
        """Check the work since `begin_in_checkout`, whose turns have recorded `made`."""
        watched = self._watched.get(job_id) or _Watched(Judges(), None, None)
        listed = partial(files.list_checkout, checkout.folder, watched.judges)
        now = await asyncio.to_thread(listed) if watched.first else None
        result = await run_check(self._processes, command, checkout)
        if watched.first and now:
            old, new = watched.first.judges, now.judges
            doubts = {Doubt.EDITED_JUDGES: [it for it in old | new if old.get(it) != new.get(it)]}
        elif job_id in self._watched:
            doubts = {Doubt.UNWATCHED: [f"it has over {files.MOST_FILES:,} files"]}
        else:
            doubts = {Doubt.UNWATCHED: ["the host has restarted since the work began"]}
        if not result.passed:
            if now:
                self._watched[job_id] = evolve(watched, last=await asyncio.to_thread(listed))
            is_unchanged = bool(now and watched.last and now.state == watched.last.state)
            check = Check(Verdict.FAILED, result.stored_output, before)
            return Checked(check, result, is_unchanged)
        for change in () if before else made:
            repository = await self._changes.locate(checkout)
            found = await trees.suppressing(repository, change.before, change.after)
            doubts.setdefault(Doubt.SUPPRESSING, []).extend(found)
        verdict, reasons = verdicts.of_passed(doubts)
        return Checked(Check(verdict, result.stored_output, before, reasons), result)

    def forget(self, job_id: str) -> None:
        """Drop what was noted of the checkout for a job that has ended."""
        self._watched.pop(job_id, None)


def _left_out(lease: Lease, left: Snapshot) -> list[str]:
    """Return what the holder has written that is in no change, other than caches. Blocks."""
    top = lease.checkout.path
    provided = set(lease.checkout.provided().paths)
    ignored = [it for it in left.ignored if not (it in provided or is_among(it, provided))]
    edited = files.written_since(top, provided, lease.began_ns)
    found = [*ignored, *edited, *left.left_out, *left.submodules]
    return sorted(it for it in found if not files.is_cache(it))


def _both_outputs(own: CommandResult, with_old: CommandResult) -> str:
    half = STORED_OUTPUT_CHARS // 2
    return f"{own.output[-half:]}\n\nWith the base's judges:\n{with_old.output[-half:]}".strip()

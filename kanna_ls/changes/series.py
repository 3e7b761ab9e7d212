"""How a job's changes follow one another: where a run starts, and what is new in what it leaves."""

import asyncio
from collections.abc import Callable
from datetime import datetime
from typing import Any

from attrs import evolve

from kanna_ls.changes import descriptions, diffs, messages, rules, snapshot
from kanna_ls.changes.repository import Conflict, Repository
from kanna_ls.changes.snapshot import Snapshot
from kanna_ls.model.change import (
    Change,
    ChangeState,
    ChatBinding,
    Isolation,
    RunResult,
    SeriesBase,
    StartPoint,
    UncollectedWork,
    new_change_id,
)
from kanna_ls.model.errors import UserError
from kanna_ls.store.store import Store

# How many commits that touch a change's files are searched for it at a time.
_SEARCHED_COMMITS = 100


def binding_to(change: Change) -> ChatBinding:
    assert change.isolation is not None
    assert change.base is not None
    start = StartPoint(change.base, change.before, change.after, change.id, change.base_name)
    return ChatBinding(change.isolation, start)


class ChangeSeries:
    """A job's changes and their base, which outlive its runs and the job itself."""

    def __init__(
        self, store: Store, now: Callable[[], datetime], job_id: str, subject: str = ""
    ) -> None:
        self._store = store
        self._table = store.changes
        self._now = now
        self._job_id = job_id
        self._subject = subject
        # Held by whatever alters the state of one of its changes.
        self.lock = asyncio.Lock()

    def _open_changes(self) -> list[Change]:
        return self._table.of_job(self._job_id, ChangeState.OPEN, self._subject)

    async def start(
        self,
        repository: Repository,
        base: str | None,
        updates: str | None = None,
        *,
        resolves: bool = False,
    ) -> StartPoint:
        """Fetch the base if it is a remote's, make it the series', and say where a run starts.

        That is the change `updates`, or else the newest. If that conflicts, the run becomes its
        update, unless it has no agent that `resolves` conflicts.
        """
        commit = await repository.base_commit(base, fetch=True)
        async with self.lock:
            clean, starts = await self._rebase(repository, base, commit)
            if updates:
                rules.check_updatable(self._table.get(updates))
                if updates not in starts:
                    raise UserError("invalid", f"{updates} has nothing to add to today's base.")
                return evolve(starts[updates], is_update=True)
            for change in reversed(self._open_changes()):
                start = starts.get(change.id)
                if start and not change.run_result.failed and (resolves or not start.conflicts):
                    return start
            return clean

    async def follow_up_start(self, repository: Repository, start: StartPoint) -> StartPoint:
        """Return where a chat's turn starts: as before, unless its change no longer merges."""
        change = self._table.find(start.built_on)
        if change is None or change.isolation is None:
            return start
        if change.state is ChangeState.OPEN:
            moved = (await self.rebase(repository, change)).get(change.id)
            if moved and moved.conflicts:
                return moved
        return binding_to(change).start if start.conflicts else start

    def base_of(self, change: Change) -> str | None:
        assert change.isolation is not None
        stored = self._table.series_base(self._job_id, self._subject)
        return stored.name if stored else change.isolation.base

    async def rebase(self, repository: Repository, change: Change) -> dict[str, StartPoint]:
        """Measure the changes against the base as it is now, with no fetch."""
        async with self.lock:
            commit = await repository.find_base(base := self.base_of(change))
            return (await self._rebase(repository, base, commit))[1] if commit else {}

    async def _rebase(
        self, repository: Repository, base: str | None, commit: str
    ) -> tuple[StartPoint, dict[str, StartPoint]]:
        """Return the base as a start point, and by id each open change on top of it."""
        stored = self._table.series_base(self._job_id, self._subject)
        follows_head = base in (None, "HEAD")
        searched = stored.searched if stored and stored.name == base else None
        name = await repository.branch() if follows_head else base
        base_tree = await self._with_applied(repository, commit, searched)
        clean = StartPoint(commit, base_tree, base_tree, None, None if name == commit else name)
        starts = {}
        for change in self._open_changes():
            merged = await _merge(repository, change, base_tree)
            tip: str | None = commit
            if follows_head and name != change.base_name:
                # Checking out a change's branch only tries it. The branch that it is for counts.
                home = change.base_name and await repository.find_base(change.base_name)
                tip = home or (None if change.branch and name in (None, change.branch) else commit)
            is_there = tip == commit and merged == base_tree
            if is_there or (tip and await _has_had(repository, tip, change, searched)):
                applied = ChangeState.APPLIED
                await self._update(change, state=applied, settled_at=self._now(), conflicts=())
                continue
            tree, paths = (merged, ()) if isinstance(merged, str) else (merged.tree, merged.paths)
            await self._update(change, conflicts=paths)
            if tree and (paths or tree != base_tree):
                starts[change.id] = evolve(
                    clean, tree=tree, built_on=change.id, is_update=bool(paths), conflicts=paths
                )
        if (measured := SeriesBase(base, None if follows_head else commit)) != stored:
            await self._store.write(
                lambda: self._table.save_series_base(self._job_id, self._subject, measured)
            )
        return clean, starts

    async def _with_applied(self, repository: Repository, commit: str, searched: str | None) -> str:
        """Return the base's tree, with the applied changes that are still on their way into it."""
        tree = await repository.tree_of(commit)
        for change in self._table.awaiting_base(self._job_id, self._subject):
            if await _has_had(repository, commit, change, searched):
                await self._update(change, awaits_base=False)
        for change in await _still_applied(
            repository, self._table.awaiting_base(self._job_id, self._subject)
        ):
            # In a conflict, the base has gone its own way in the same lines.
            if isinstance(merged := await _merge(repository, change, tree), str):
                tree = merged
        return tree

    async def _update(self, change: Change, **fields: Any) -> None:
        await self._store.write(lambda: self._table.update(change.id, **fields))

    async def create_change(
        self,
        repository: Repository,
        isolation: Isolation,
        work: UncollectedWork,
        left: Snapshot,
        run_result: RunResult,
        done: Callable[[], object],
    ) -> Change | None:
        """Make a change of what is new in `left`. `done` commits together with it."""
        async with self.lock:
            built_on = self._table.find(work.start.built_on)
            change = duplicate = None
            is_new, usage = left.tree != work.start.tree, run_result.usage
            if is_update := work.start.is_update and work.origin.run_id is not None:
                # One that was cut short, or that the user has overtaken, leaves all as it was.
                is_whole = not run_result.failed or run_result.check is not None
                if not (is_whole and built_on and built_on.state is ChangeState.OPEN):
                    await self._store.write(done, forever=True)
                    return None
                run_result = rules.carried_over(built_on.run_result, run_result)
            else:
                run_result = descriptions.completed(run_result, left.commits, built_on, work.origin)
            if built_on and built_on.state is ChangeState.OPEN:
                usage += built_on.run_result.usage
            run_result = evolve(run_result, usage=usage)
            if is_new or is_update:
                change = await self._draft(repository, isolation, work, built_on, left, run_result)
            if change and not is_update:
                duplicate = await self._duplicate_of(repository, change)
                change = None if duplicate else change
            if change:
                name = f"changes/{change.id}"
                await repository.keep(name, change.before, change.after, change.base)

            def commit() -> None:
                still_open = self._open_changes()
                failed = (change.run_result if change else run_result).failed
                if change:
                    self._table.save(change)
                    for each in rules.outdated(still_open, self._included(built_on), failed):
                        self._table.save(rules.superseded(each, change, self._now()))
                elif left.tree == work.start.base_tree and not failed:
                    for each in (it for it in still_open if it.id == work.start.built_on):
                        self._table.save(rules.superseded(each, None, self._now()))
                if result := change or duplicate:
                    binding = evolve(binding_to(result), isolation=isolation)
                    self._store.worktrees.bind_followers(work.id, binding)
                done()

            await self._store.write(commit, forever=True)
            return change

    def _included(self, built_on: Change | None) -> set[str]:
        """Return the ids of a change and, through any failed ones, of those that it builds on."""
        found = set()
        while built_on:
            found.add(built_on.id)
            is_failed = built_on.run_result.failed
            built_on = self._store.changes.find(built_on.built_on) if is_failed else None
        return found

    async def _draft(
        self,
        repository: Repository,
        isolation: Isolation,
        work: UncollectedWork,
        built_on: Change | None,
        left: Snapshot,
        run_result: RunResult,
    ) -> Change | None:
        start = work.start
        before, after = start.base_tree, left.tree
        notes = messages.omissions(left)
        if start.conflicts or (built_on and built_on.run_result.failed):
            if marked := await repository.unresolved(before, after):
                run_result = evolve(run_result, failed=True)
                notes.append(messages.unresolved(marked))
            elif start.conflicts:
                notes.append(messages.resolved(start.conflicts))
        if built_on and built_on.state is ChangeState.APPLIED and not start.conflicts:
            before = start.tree
        elif built_on and rules.is_rejected(built_on, work.origin):
            alone = await repository.merge_onto(start.tree, after, onto=start.base_tree)
            if isinstance(alone, Conflict):
                notes.append(messages.still_holds(built_on, alone.paths))
            else:
                after = alone
        if (check := run_result.check) and check.passed and check.tree != after:
            run_result = evolve(run_result, check=None)
            notes.append(messages.NOT_AS_VERIFIED)
        if before == after:
            return None
        diff_stat = await diffs.diff_stat(repository, before, after)
        return Change(
            new_change_id(),
            isolation.project,
            str(repository.root),
            work.origin,
            self._now(),
            ChangeState.OPEN,
            before,
            after,
            start.base,
            diff_stat,
            isolation,
            run_result,
            tuple(notes),
            built_on=start.built_on,
            base_name=start.base_name,
        )

    async def _duplicate_of(self, repository: Repository, change: Change) -> Change | None:
        """Return an open or discarded change that makes the same edit, perhaps on another base."""
        discarded = self._table.of_job(self._job_id, ChangeState.DISCARDED, self._subject)
        earlier = self._open_changes() + discarded
        for each in rules.possible_duplicates(earlier, change.diff_stat, change.run_result.failed):
            if await _merge(repository, each, change.before) == change.after:
                return each
        return None


async def _merge(repository: Repository, change: Change, onto: str) -> str | Conflict:
    if not await repository.resolve(change.after, "tree"):
        # Its objects were deleted by hand, which must not stop the job for good.
        return Conflict(tuple(file.path for file in change.diff_stat.files))
    return await repository.merge_onto(change.before, change.after, onto=onto)


async def _has_had(repository: Repository, tip: str, change: Change, searched: str | None) -> bool:
    """Return whether a commit holds the change, or any did since the change was made."""
    if tip == change.base:
        return False
    files = [file.path for file in change.diff_stat.files[:20]]
    since = [f"^{each}" for each in (change.base, searched) if each]
    flags = ("--format=%T", "--no-commit-header", "--reverse")
    git = repository.git.using({"GIT_LITERAL_PATHSPECS": "1"})
    history = await git.answer("rev-list", *flags, tip, *since, "--", *files)
    if history == "":
        return False
    trees = [await repository.tree_of(tip)]
    # If the history of its base is lost, nothing tells the newer commits from the older.
    if history and await repository.objects_to_export(f"{change.base}") is not None:
        trees += history.split()[:_SEARCHED_COMMITS]
    for tree in dict.fromkeys(trees):
        if await _merge(repository, change, tree) == tree:
            # One that only takes an applied change back seems to be in any tree without that.
            own = await repository.resolve(f"{change.base}", "tree")
            return not own or await _merge(repository, change, own) != own
    return False


async def _still_applied(repository: Repository, applied: list[Change]) -> list[Change]:
    """Return those that the user's files hold, or that were merged elsewhere, oldest first."""
    if not applied:
        return []
    paths = [file.path for each in applied for file in each.diff_stat.files]
    async with snapshot.temporary_index(repository) as git:
        files = (await snapshot.take(git, also=paths)).tree
    found = []
    for change in reversed(applied):
        if change.applied_as is None:
            found.append(change)
        elif await _merge(repository, change, files) == files:
            found.append(change)
            # An earlier one may lie under it, in the same lines.
            without = await repository.merge_onto(change.after, change.before, onto=files)
            files = files if isinstance(without, Conflict) else without
    return found[::-1]

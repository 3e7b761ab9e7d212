"""How a job's changes follow one another: where a run starts, and what is new in what it leaves."""

from collections.abc import Callable
from datetime import datetime

from attrs import evolve

from kanna_ls.changes import diffs, rules, wording
from kanna_ls.changes.repository import Conflict, Repository
from kanna_ls.changes.snapshot import Snapshot
from kanna_ls.model.change import (
    Change,
    ChangeState,
    Isolation,
    Placement,
    Start,
    Verdict,
    Work,
    new_change_id,
)
from kanna_ls.store.store import Store


def placement_on(change: Change) -> Placement:
    assert change.isolation is not None
    assert change.base is not None
    return Placement(change.isolation, Start(change.base, change.before, change.after, change.id))


class Lineage:
    def __init__(self, store: Store, now: Callable[[], datetime]) -> None:
        self._store = store
        self._now = now

    async def catch_up(self, repository: Repository, job_id: str, base: str) -> Start:
        """Measure a job's changes against its base as that is now, and say where a run starts."""
        table = self._store.changes
        floor = await repository.tree_of(base)
        for change in table.carried(job_id):
            merged = await self._carry(repository, change, floor)
            if isinstance(merged, Conflict) or merged == floor:
                # The base has it, or has gone its own way in the same lines.
                await self._amend(change, evolve(change, carried=False))
            else:
                floor = merged
        trees = {}
        for change in table.of_job(job_id, ChangeState.OPEN):
            merged = await self._carry(repository, change, floor)
            if isinstance(merged, Conflict):
                await self._amend(change, evolve(change, conflicts=merged.paths))
            elif merged == floor:
                await self._amend(change, rules.settled(change, ChangeState.APPLIED, self._now()))
            else:
                await self._amend(change, evolve(change, conflicts=()))
                trees[change.id] = merged
        # As they were measured. What the user has done to one since is seen when the run ends.
        measured = list(filter(None, map(table.find, trees)))
        if chosen := rules.to_build_on(measured):
            return Start(base, floor, trees[chosen.id], chosen.id)
        return Start(base, floor, floor)

    async def _carry(self, repository: Repository, change: Change, onto: str) -> str | Conflict:
        if onto != change.before and not await repository.resolve(change.after, "tree"):
            # The repository was cloned anew, which must not stop the job for good.
            return Conflict(tuple(file.path for file in change.contents.files))
        return await repository.carry(change.before, change.after, onto=onto)

    async def _amend(self, seen: Change, amended: Change) -> None:
        """Unless the user has done something to it meanwhile."""
        table = self._store.changes
        if amended != seen:
            await self._store.patiently(lambda: table.find(seen.id) == seen and table.save(amended))

    async def offer(
        self,
        repository: Repository,
        isolation: Isolation,
        work: Work,
        left: Snapshot,
        verdict: Verdict,
        done: Callable[[], object],
    ) -> Change | None:
        """Make a change of what is new in `left`. `done` commits together with it."""
        table = self._store.changes
        built_on = table.find(work.start.built_on)
        change = twin = None
        if left.tree != work.start.tree:
            change = await self._draft(repository, isolation, work, built_on, left, verdict)
        if change and (twin := await self._twin(repository, isolation.job_id, change)):
            change = None
        if change:
            await repository.keep(change.id, change.before, change.after)

        def commit() -> bool:
            if table.find(work.start.built_on) != built_on:
                return False
            still_open = table.of_job(isolation.job_id, ChangeState.OPEN)
            if change:
                table.save(change)
                for each in rules.outdated(still_open, self._included(built_on), verdict.failed):
                    self._supersede(each, change.id)
            elif built_on in still_open and left.tree == work.start.floor and not verdict.failed:
                self._supersede(built_on, None)
            if result := change or twin:
                placement = evolve(placement_on(result), isolation=isolation)
                self._store.worktrees.place_followers(work.id, placement)
            done()
            return True

        if await self._store.insist(commit):
            return change
        # The user has just applied or discarded what it was built on.
        if change:
            await repository.release(change.id)
        return await self.offer(repository, isolation, work, left, verdict, done)

    def _included(self, built_on: Change | None) -> set[str]:
        """A failed change leaves the one that it includes open, however many fail in a row."""
        found = set()
        while built_on:
            found.add(built_on.id)
            is_failed = built_on.verdict.failed
            built_on = self._store.changes.find(built_on.built_on) if is_failed else None
        return found

    def _supersede(self, change: Change, successor: str | None) -> None:
        superseded = rules.settled(change, ChangeState.SUPERSEDED, self._now())
        self._store.changes.save(evolve(superseded, superseded_by=successor))

    async def _draft(
        self,
        repository: Repository,
        isolation: Isolation,
        work: Work,
        built_on: Change | None,
        left: Snapshot,
        verdict: Verdict,
    ) -> Change | None:
        start = work.start
        before, after = start.floor, left.tree
        notes = [wording.left_out(left.left_out)] if left.left_out else []
        if built_on and built_on.state is ChangeState.APPLIED:
            before = start.tree
        elif built_on and rules.is_rejected(built_on, work.author):
            alone = await repository.carry(start.tree, after, onto=start.floor)
            if isinstance(alone, Conflict):
                notes.append(wording.still_holds(built_on, alone.paths))
            else:
                after = alone
                if verdict.verified:
                    verdict = evolve(verdict, verified=None)
                    notes.append(wording.NOT_AS_VERIFIED)
        if before == after:
            return None
        contents = await diffs.contents(repository, before, after)
        return Change(
            new_change_id(),
            isolation.project,
            str(repository.root),
            work.author,
            self._now(),
            ChangeState.OPEN,
            before,
            after,
            start.base,
            contents,
            isolation,
            verdict,
            tuple(notes),
            built_on=start.built_on,
        )

    async def _twin(self, repository: Repository, job_id: str, change: Change) -> Change | None:
        """An open or discarded change that makes the same edit, perhaps on another base."""
        table = self._store.changes
        earlier = table.of_job(job_id, ChangeState.OPEN)
        earlier += table.of_job(job_id, ChangeState.DISCARDED)
        for each in rules.lookalikes(earlier, change.contents, change.verdict.failed):
            if await self._carry(repository, each, change.before) == change.after:
                return each
        return None

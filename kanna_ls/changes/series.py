"""How a job's changes follow one another: where a run starts, and what is new in what it leaves."""

from collections.abc import Callable
from datetime import datetime

from attrs import evolve

from kanna_ls.changes import diffs, messages, rules
from kanna_ls.changes.repository import Conflict, Repository
from kanna_ls.changes.snapshot import Snapshot
from kanna_ls.model.change import (
    Change,
    ChangeState,
    ChatBinding,
    Isolation,
    RunResult,
    StartPoint,
    UncollectedWork,
    new_change_id,
)
from kanna_ls.store.store import Store


def binding_to(change: Change) -> ChatBinding:
    assert change.isolation is not None
    assert change.base is not None
    return ChatBinding(
        change.isolation, StartPoint(change.base, change.before, change.after, change.id)
    )


class Series:
    def __init__(self, store: Store, now: Callable[[], datetime]) -> None:
        self._store = store
        self._now = now

    async def rebase(self, repository: Repository, job_id: str, base: str) -> StartPoint:
        """Measure a job's changes against its base as that is now, and say where a run starts."""
        table = self._store.changes
        base_tree = await repository.tree_of(base)
        for change in table.carried(job_id):
            merged = await self._carry(repository, change, base_tree)
            if isinstance(merged, Conflict) or merged == base_tree:
                # The base has it, or has gone its own way in the same lines.
                await self._amend(change, evolve(change, carried=False))
            else:
                base_tree = merged
        trees = {}
        for change in table.of_job(job_id, ChangeState.OPEN):
            merged = await self._carry(repository, change, base_tree)
            if isinstance(merged, Conflict):
                await self._amend(change, evolve(change, conflicts=merged.paths))
            elif merged == base_tree:
                await self._amend(change, rules.settled(change, ChangeState.APPLIED, self._now()))
            else:
                await self._amend(change, evolve(change, conflicts=()))
                trees[change.id] = merged
        # As they were measured. What the user has done to one since is seen when the run ends.
        measured = list(filter(None, map(table.find, trees)))
        if chosen := rules.to_build_on(measured):
            return StartPoint(base, base_tree, trees[chosen.id], chosen.id)
        return StartPoint(base, base_tree, base_tree)

    async def _carry(self, repository: Repository, change: Change, onto: str) -> str | Conflict:
        if onto != change.before and not await repository.resolve(change.after, "tree"):
            # The repository was cloned anew, which must not stop the job for good.
            return Conflict(tuple(file.path for file in change.diff_stat.files))
        return await repository.carry(change.before, change.after, onto=onto)

    async def _amend(self, seen: Change, amended: Change) -> None:
        """Unless the user has done something to it meanwhile."""
        table = self._store.changes
        if amended != seen:
            await self._store.write(lambda: table.find(seen.id) == seen and table.save(amended))

    async def offer(
        self,
        repository: Repository,
        isolation: Isolation,
        work: UncollectedWork,
        left: Snapshot,
        run_result: RunResult,
        done: Callable[[], object],
    ) -> Change | None:
        """Make a change of what is new in `left`. `done` commits together with it."""
        table = self._store.changes
        built_on = table.find(work.start.built_on)
        change = twin = None
        if left.tree != work.start.tree:
            change = await self._draft(repository, isolation, work, built_on, left, run_result)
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
                for each in rules.outdated(still_open, self._included(built_on), run_result.failed):
                    self._supersede(each, change.id)
            elif (
                built_on in still_open
                and left.tree == work.start.base_tree
                and not run_result.failed
            ):
                self._supersede(built_on, None)
            if result := change or twin:
                binding = evolve(binding_to(result), isolation=isolation)
                self._store.worktrees.bind_followers(work.id, binding)
            done()
            return True

        if await self._store.write(commit, forever=True):
            return change
        # The user has just applied or discarded what it was built on.
        if change:
            await repository.release(change.id)
        return await self.offer(repository, isolation, work, left, run_result, done)

    def _included(self, built_on: Change | None) -> set[str]:
        """A failed change leaves the one that it includes open, however many fail in a row."""
        found = set()
        while built_on:
            found.add(built_on.id)
            is_failed = built_on.run_result.failed
            built_on = self._store.changes.find(built_on.built_on) if is_failed else None
        return found

    def _supersede(self, change: Change, successor: str | None) -> None:
        superseded = rules.settled(change, ChangeState.SUPERSEDED, self._now())
        self._store.changes.save(evolve(superseded, superseded_by=successor))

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
        notes = [messages.left_out(left.left_out)] if left.left_out else []
        if built_on and built_on.state is ChangeState.APPLIED:
            before = start.tree
        elif built_on and rules.is_rejected(built_on, work.origin):
            alone = await repository.carry(start.tree, after, onto=start.base_tree)
            if isinstance(alone, Conflict):
                notes.append(messages.still_holds(built_on, alone.paths))
            else:
                after = alone
                if run_result.verified:
                    run_result = evolve(run_result, verified=None)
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
        )

    async def _twin(self, repository: Repository, job_id: str, change: Change) -> Change | None:
        """An open or discarded change that makes the same edit, perhaps on another base."""
        table = self._store.changes
        earlier = table.of_job(job_id, ChangeState.OPEN)
        earlier += table.of_job(job_id, ChangeState.DISCARDED)
        for each in rules.possible_duplicates(earlier, change.diff_stat, change.run_result.failed):
            if await self._carry(repository, each, change.before) == change.after:
                return each
        return None

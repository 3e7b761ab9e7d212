"""Making a change of a turn that has ended in the user's checkout."""

import asyncio
from collections.abc import Callable
from datetime import datetime

from attrs import evolve

from kanna_ls.changes import diffs, messages, rules, trees
from kanna_ls.changes.repository import Conflict, Repository
from kanna_ls.changes.turn_result import TurnResult
from kanna_ls.events import CHECKOUT_EDITED
from kanna_ls.model.change import Change, ChangeState, CheckoutEdited, Difference, TurnJournal
from kanna_ls.store.store import Store

_REMEMBERED_FILES = 10_000


class TurnRecorder:
    """Stores turns' changes. The caller holds the checkout's lock."""

    def __init__(self, store: Store, now: Callable[[], datetime]) -> None:
        self._store = store
        self._now = now
        # By checkout and path: what a job last wrote there, which is none of the user's work.
        self._written_by_jobs: dict[tuple[str, str], str | None] = {}

    async def record(
        self, repository: Repository, journal: TurnJournal, result: TurnResult
    ) -> Change | None:
        """Store the turn's change, if it has made one, in the place of its journal."""
        table = self._store.changes
        change = earlier = None
        if result.files:
            change = await self._draft(repository, journal, result)
            change, earlier = await self._with_earlier_turns(repository, change)
        if change:
            await repository.keep(f"changes/{change.id}", change.before, change.after)
            if staged := change.staged:
                await repository.keep(f"changes/{change.id}/staged", staged.before, staged.after)

        def commit() -> None:
            table.delete_turn_journal(journal)
            if change:
                table.save(change)
            if earlier:
                table.save(rules.superseded(earlier, change, self._now()))
            if change or result.lost:
                edited = CheckoutEdited(journal.project, journal.origin, change, result.lost)
                self._store.announce(CHECKOUT_EDITED, edited)

        await self._store.write(commit)
        return change

    async def _draft(
        self, repository: Repository, journal: TurnJournal, result: TurnResult
    ) -> Change:
        assert result.files is not None
        files, now = result.files, self._now()
        notes = [*result.notes, *([messages.left_out(result.left_out)] if result.left_out else [])]
        if await asyncio.to_thread((repository.root / ".gitmodules").exists):
            notes.append(messages.SUBMODULES)
        is_jobs = journal.origin.job_id is not None
        took_work = is_jobs and await self._alters_users_work(repository, journal, files)
        return Change(
            journal.id,
            journal.project,
            journal.root,
            journal.origin,
            now,
            ChangeState.APPLIED,
            files.before,
            files.after,
            journal.head,
            await diffs.diff_stat(repository, files.before, files.after),
            notes=tuple(notes),
            settled_at=now,
            base_name=journal.branch,
            staged=result.staged,
            modes=result.modes,
            took_users_work=took_work or bool(result.lost),
        )

    async def _alters_users_work(
        self, repository: Repository, journal: TurnJournal, files: Difference
    ) -> bool:
        """Return whether a job has altered a file that is not as HEAD or a job had left it."""
        old, new = await trees.differing(repository, files.before, files.after)
        uncommitted = old
        if journal.head:
            _, uncommitted = await trees.differing(repository, journal.head, files.before)
        written, root = self._written_by_jobs, journal.root
        found = any(
            old[it] not in (None, written.get((root, it))) for it in {*old} & {*uncommitted}
        )
        if len(written) > _REMEMBERED_FILES:
            written.clear()
        written.update({(root, path): entry for path, entry in new.items()})
        return found

    async def _with_earlier_turns(
        self, repository: Repository, change: Change
    ) -> tuple[Change | None, Change | None]:
        """Return a run's whole change, if any is left, and the earlier one that this replaces."""
        origin = change.origin
        earlier = self._store.changes.last_of_job(origin.job_id) if origin.run_id else None
        if not earlier or earlier.origin.run_id != origin.run_id or earlier.applied_as:
            return change, None
        before = await repository.merge_onto(earlier.after, earlier.before, onto=change.before)
        if isinstance(before, Conflict):
            return evolve(change, notes=(*change.notes, messages.apart_from(earlier))), None
        if before == change.after:
            return None, earlier
        staged = change.staged or earlier.staged
        if earlier.staged and change.staged:
            staged = await trees.compose(repository, earlier.staged, change.staged)
        whole = evolve(
            change,
            before=before,
            diff_stat=await diffs.diff_stat(repository, before, change.after),
            notes=tuple(dict.fromkeys((*earlier.notes, *change.notes))),
            staged=staged if earlier.base == change.base else change.staged,
            modes={**change.modes, **earlier.modes},
            took_users_work=earlier.took_users_work or change.took_users_work,
        )
        return whole, earlier

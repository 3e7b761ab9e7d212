"""Telling apart the edits of turns that work in one checkout at the same time.

A command does not say what it writes. So an edit is credited to the turn whose tool call began
last of those that are running, and a snapshot is taken whenever that becomes another turn. A turn
that is alone needs only its first snapshot and its last.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from attrs import define, evolve

from kanna_ls.changes import snapshot, trees
from kanna_ls.changes.git import Git
from kanna_ls.changes.repository import Repository
from kanna_ls.model.change import Difference, TurnJournal
from kanna_ls.model.errors import UserError
from kanna_ls.store.store import Store

log = logging.getLogger(__name__)


@define(eq=False)
class TrackedTurn:
    """A turn in the checkout, from its first snapshot to its last."""

    repository: Repository
    # Its index serves every later snapshot, so that what the turn stages plays no part.
    git: Git
    journal: TurnJournal
    has_used_tools: bool = False
    # A tool call is running, and not waiting for an answer.
    is_busy: bool = False

    async def snapshot(self) -> snapshot.Snapshot:
        # If the turn has emptied .gitignore, it still has not made `.env`: undo must not delete it.
        never = (*self.journal.ignored.paths, *self.journal.left_out)
        return await snapshot.take(self.git, never=never, nested=True)

    async def credit(self, tree: str) -> None:
        """Count as the turn's own what has changed from `journal.since` to `tree`."""
        own, since = self.journal.edits, self.journal.since
        if since and since != tree:
            new = Difference(since, tree)
            own = await trees.compose(self.repository, own, new) if own else new
        self.journal = evolve(self.journal, edits=own, since=None)


class EditTracker:
    """The turns in one checkout. The caller of each method holds `lock`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        # One thing at a time is done to the checkout's files. A series' lock comes first.
        self.lock = asyncio.Lock()
        # In the order in which their latest tool calls began.
        self.turns: list[TrackedTurn] = []
        # The last snapshot, and who is credited with the edits since then.
        self._tree = ""
        self._author: TrackedTurn | None = None
        # Another turn's tool call was running as the author's began.
        self._had_rival = False

    async def join(self, turn: TrackedTurn, tree: str) -> None:
        """Add a turn, whose first snapshot is `tree`."""
        self.turns.insert(0, turn)
        await self._advance(tree)
        await self._hand_over()

    async def leave(self, turn: TrackedTurn, tree: str | None) -> None:
        """Remove a turn. `tree` is its last snapshot, if it has one."""
        self.turns.remove(turn)
        if tree:
            if self._author is None:
                self._make_author(turn)
            await self._advance(tree)
        self.drop(turn)
        await self._hand_over()

    def drop(self, turn: TrackedTurn) -> None:
        """Forget a turn, and credit it with nothing more. This alone needs no lock."""
        self.turns = [each for each in self.turns if each is not turn]
        if self._author is turn:
            self._author = None

    async def update(self) -> None:
        """Act on a change in which turns are busy. It never raises."""
        busiest = self._busiest()
        if busiest is self._author or (busiest is None and len(self.turns) == 1):
            return
        try:
            if self._author:
                await self._advance((await self._author.snapshot()).tree)
            await self._hand_over()
        except (UserError, OSError) as error:
            log.warning("Cannot tell the turns' edits apart: %s", error)

    @asynccontextmanager
    async def outside_edit(self) -> AsyncIterator[None]:
        """Credit no turn with what the block does, such as an apply."""
        if author := self._author:
            await self._advance((await author.snapshot()).tree)
        try:
            yield
        finally:
            try:
                if self.turns:
                    await self._advance((await self.turns[-1].snapshot()).tree)
                    await self._hand_over()
            except (UserError, OSError) as error:
                log.warning("Cannot tell an apply from a turn's edits: %s", error)

    def _busiest(self) -> TrackedTurn | None:
        return next((turn for turn in reversed(self.turns) if turn.is_busy), None)

    async def _advance(self, tree: str) -> None:
        """Credit the author with the edits up to this snapshot, after which there is none."""
        if author := self._author:
            if tree != self._tree and self._had_rival:
                author.journal = evolve(author.journal, is_unsure=True)
            await author.credit(tree)
        self._tree, self._author = tree, None
        if author and author in self.turns:
            await self._save(author)

    async def _hand_over(self) -> None:
        if self._author is None and (busiest := self._busiest()):
            self._make_author(busiest)
            await self._save(busiest)

    def _make_author(self, turn: TrackedTurn) -> None:
        self._author, turn.journal = turn, evolve(turn.journal, since=self._tree)
        others = [each for each in self.turns if each is not turn]
        self._had_rival = any(each.is_busy for each in others)
        for each in others:
            each.journal = evolve(each.journal, overlapped=True)

    async def _save(self, turn: TrackedTurn) -> None:
        """Store the turn's journal, so that it can be undone after a crash too."""
        journal = turn.journal
        for tree in journal.trees:
            await turn.repository.hold_snapshot(tree, journal.head)
        await self._store.write(lambda: self._store.changes.save_turn_journal(journal))

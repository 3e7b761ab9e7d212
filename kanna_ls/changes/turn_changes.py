"""Recording what a turn changes in the user's own checkout, so that it can be undone."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from attrs import Factory, define, evolve

from kanna_ls.changes import ignored_files, messages, snapshot
from kanna_ls.changes.edit_tracker import EditTracker, TrackedTurn
from kanna_ls.changes.repository import Repository, may_be_in_repository
from kanna_ls.changes.service import Changes
from kanna_ls.changes.turn_recorder import TurnRecorder
from kanna_ls.changes.turn_result import turn_result
from kanna_ls.events import ENTRY_SAVED, listens
from kanna_ls.model.change import (
    Change,
    ChangeOrigin,
    TurnJournal,
    new_change_id,
)
from kanna_ls.model.chat import Entry, QuestionEntry, ToolEntry
from kanna_ls.model.errors import UserError
from kanna_ls.model.popup import Popup
from kanna_ls.model.turn import Permissions, Usage
from kanna_ls.model.workspace import Workspace
from kanna_ls.store.store import Store
from kanna_ls.tasks import Tasks, is_set_within

SNAPSHOT_SECONDS = 10
# An index takes about 100 bytes for each file.
INDEX_BYTES = 32 << 20
RETRY_LARGE_SECONDS = 3600
# The agent's, over the snapshot, which would slow down the making of its request to the model.
HEAD_START_SECONDS = 0.25

_NO_RECORD = "What turns change here is not recorded, and cannot be undone"


@define
class TurnWorkspace:
    workspace: Workspace
    # To be awaited before each tool call. It never raises.
    before_tools: Callable[[], Awaitable[None]] | None = None
    is_isolated: bool = False
    # Those of the job, if the turn works in that job's sandbox.
    permissions: Permissions | None = None
    # These two are set by the turn before it leaves.
    failed: bool = True
    usage: Usage = Factory(Usage)
    # These two are filled in as it leaves.
    change: Change | None = None
    notices: list[str] = Factory(list)


class TurnChanges:
    """Makes a change of each turn in a checkout, also of one that a crash has cut off."""

    def __init__(self, store: Store, changes: Changes) -> None:
        self._store = store
        self._changes = changes
        self._recorder = TurnRecorder(store, changes.now)
        self._tasks = Tasks()
        # By chat.
        self._tracked: dict[str, TrackedTurn] = {}
        # By chat, and then by id: its tool calls that are running, and its open questions.
        self._unfinished: dict[str, dict[str, type[Entry]]] = {}
        # By project: until when its repository counts as too large.
        self._large: dict[str, float] = {}
        # By chat: the last notice that would otherwise come with each of its turns.
        self._noticed: dict[str, str] = {}

    @asynccontextmanager
    async def recording(
        self, origin: ChangeOrigin, checkout: Workspace
    ) -> AsyncIterator[TurnWorkspace]:
        async with AsyncExitStack() as stack:
            self._unfinished[origin.chat_id] = {}
            stack.callback(self._unfinished.pop, origin.chat_id, None)
            wanted, has_used_tools = asyncio.Event(), False
            starting = asyncio.create_task(self._start(origin, checkout, stack, wanted))

            async def before_tools() -> None:
                nonlocal has_used_tools
                wanted.set()
                await asyncio.wait([starting])
                has_used_tools = True
                if turn := self._tracked.get(origin.chat_id):
                    turn.has_used_tools = True
                    await asyncio.wait([self._set_busy(turn, is_busy=True)])

            place = TurnWorkspace(checkout, before_tools)
            try:
                yield place
            finally:
                starting.cancel()
                await asyncio.wait([starting])
                if turn := self._tracked.pop(origin.chat_id, None):
                    await self._end(turn, place)
                elif has_used_tools and (refusal := starting.result()):
                    self._tell_once(place, origin, refusal)

    @listens(ENTRY_SAVED)
    def follow(self, entry: Entry) -> None:
        """Note that a tool call or a question has begun or ended."""
        unfinished = self._unfinished.get(entry.chat_id)
        if unfinished is None or not isinstance(entry, ToolEntry | QuestionEntry):
            return
        if entry.is_unfinished == (entry.id in unfinished):
            return
        if unfinished.pop(entry.id, None) is None:
            unfinished[entry.id] = type(entry)
        if turn := self._tracked.get(entry.chat_id):
            self._set_busy(turn, is_busy=set(unfinished.values()) == {ToolEntry})

    def _tracker(self, turn: TrackedTurn) -> EditTracker:
        return self._changes.trackers[turn.journal.root]

    def _set_busy(self, turn: TrackedTurn, *, is_busy: bool) -> asyncio.Task[None]:
        tracker, turn.is_busy = self._tracker(turn), is_busy
        if is_busy:
            tracker.turns.sort(key=lambda each: each is turn)

        async def update() -> None:
            async with tracker.lock:
                await tracker.update()

        return self._tasks.start(update())

    async def _start(
        self,
        origin: ChangeOrigin,
        checkout: Workspace,
        stack: AsyncExitStack,
        wanted: asyncio.Event,
    ) -> str | None:
        """Take the first snapshot and track the turn, or else say why a repository has no undo."""
        await is_set_within(wanted, HEAD_START_SECONDS)
        project = str(checkout.folder)
        if not await asyncio.to_thread(may_be_in_repository, checkout.folder):
            return None
        try:
            if time.monotonic() > self._large.get(project, 0):
                repository = await self._changes.locate(checkout)
                tracker = self._changes.trackers[str(repository.root)]
                async with tracker.lock:
                    turn, tree = await _first_snapshot(repository, origin, project, stack)
                    self._tracked[origin.chat_id] = turn
                    await tracker.join(turn, tree)
                return None
        except TimeoutError:
            self._large[project] = time.monotonic() + RETRY_LARGE_SECONDS
        except (UserError, OSError) as error:
            return f"{_NO_RECORD}. {error}"
        return f"{_NO_RECORD}: the repository is too large for a quick snapshot."

    async def _end(self, turn: TrackedTurn, place: TurnWorkspace) -> None:
        tracker, last = self._tracker(turn), None
        try:
            async with tracker.lock:
                try:
                    # With no tool call, whatever has changed was changed by somebody else.
                    last = await turn.snapshot() if turn.has_used_tools else None
                finally:
                    await tracker.leave(turn, last.tree if last else None)
                if last:
                    await self._record(turn, last, place)
                in_use = {it for each in (turn, *tracker.turns) for it in each.journal.trees}
                await turn.repository.objects.release_snapshots(but=in_use)
        except (UserError, OSError) as error:
            place.notices.append(f"What this turn changed could not be recorded. {error}")
        finally:
            tracker.drop(turn)  # If the host is leaving, the next one reads the journal.
        await self._forget(turn.journal)

    async def _record(
        self, turn: TrackedTurn, last: snapshot.Snapshot, place: TurnWorkspace
    ) -> None:
        result = await turn_result(turn.repository, turn.journal, last)
        place.change = await self._recorder.record(turn.repository, turn.journal, result)
        if place.change is None:  # Otherwise its card says these.
            place.notices += result.notes
            if result.left_out:
                self._tell_once(place, turn.journal.origin, messages.left_out(result.left_out))

    async def _forget(self, journal: TurnJournal) -> None:
        if any(each.id == journal.id for each in self._store.changes.turn_journals()):
            await self._store.write(lambda: self._store.changes.delete_turn_journal(journal))

    def _tell_once(self, place: TurnWorkspace, origin: ChangeOrigin, notice: str) -> None:
        if self._noticed.get(origin.chat_id) != notice:
            self._noticed[origin.chat_id] = notice
            place.notices.append(notice)

    def recover(self) -> None:
        """Record the turns that the last host left unfinished, before any other can begin."""
        journals = self._store.changes.turn_journals()
        for root in {journal.root for journal in journals}:
            self._tasks.start(self._recover(root, [it for it in journals if it.root == root]))

    async def _recover(self, root: str, journals: Sequence[TurnJournal]) -> None:
        async with self._changes.trackers[root].lock:
            for journal in journals:
                try:
                    await self._record_cut_off(journal)
                except (UserError, OSError) as error:
                    text = f"A turn in {root} was cut off, and cannot be undone. {error}"
                    self._store.pop_up(Popup("warning", text, journal.project))
                    await self._forget(journal)

    async def _record_cut_off(self, journal: TurnJournal) -> None:
        repository = await self._changes.repository(journal.project, journal.root)
        async with snapshot.temporary_index(repository) as git:
            if journal.since:
                await git.run("read-tree", "--reset", "--no-sparse-checkout", journal.since)
            turn = TrackedTurn(repository, git, journal)
            last = await turn.snapshot()
        await turn.credit(last.tree)
        result = await turn_result(repository, turn.journal, last)
        result = evolve(result, notes=(messages.CUT_OFF, *result.notes))
        await self._recorder.record(repository, turn.journal, result)

    async def close(self) -> None:
        await self._tasks.drain()


async def _first_snapshot(
    repository: Repository, origin: ChangeOrigin, project: str, stack: AsyncExitStack
) -> tuple[TrackedTurn, str]:
    """Return a turn that is good until `stack` closes, and the checkout's tree.

    Raises `TimeoutError` if that keeps the turn waiting, or would.
    """
    index, began = repository.own_folder / "index", time.time()
    async with asyncio.timeout(SNAPSHOT_SECONDS):
        if await asyncio.to_thread(lambda: index.exists() and index.stat().st_size > INDEX_BYTES):
            raise TimeoutError
        git = await stack.enter_async_context(snapshot.temporary_index(repository))
        head, staged = await repository.head(), await git.answer("write-tree")
        files = await snapshot.take(git)
        ignored = await ignored_files.copy(repository, files.ignored)
        private = await asyncio.to_thread(snapshot.private_modes, repository.root, files.altered)
        journal = TurnJournal(
            *(new_change_id(), project, str(repository.root), origin, began),
            *(head.commit, head.branch, staged, ignored, files.left_out),
            private=private,
        )
        for tree in {files.tree, *journal.trees}:
            await repository.hold_snapshot(tree, None if tree == ignored.tree else head.commit)
    return TrackedTurn(repository, git, journal), files.tree

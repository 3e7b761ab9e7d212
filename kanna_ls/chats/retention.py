"""Keeps the disk bounded: the agents' session files, old cards and old spawned chats."""

import asyncio
import logging
import time
from collections import defaultdict
from datetime import datetime
from pathlib import Path

from attrs import Factory, define, evolve

from kanna_ls.agents.interface import AgentError
from kanna_ls.agents.registry import Providers
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.chats.turns import Turns
from kanna_ls.config import Config
from kanna_ls.events import CHAT_CHANGED, CHAT_REMOVED, listens
from kanna_ls.model.chat import Chat
from kanna_ls.model.errors import UserError
from kanna_ls.model.workspace import Workspace
from kanna_ls.projects.projects import Projects
from kanna_ls.store import search
from kanna_ls.store.chats import DeadSession
from kanna_ls.store.store import Store
from kanna_ls.tasks import Tasks
from kanna_ls.worktrees.service import Worktrees

log = logging.getLogger(__name__)

# Work is gathered for this long. A round that took long is followed by a longer pause.
PAUSE_SECONDS, PAUSE_FACTOR = 1, 10
CLOSE_SECONDS = 5
# Of a job's runs that nobody wrote in.
KEPT_SESSIONS = 20


@define(eq=False, repr=False)
class ChatRetention:
    _store: Store
    _config: Config
    _transcripts: Transcripts
    _turns: Turns
    _projects: Projects
    _providers: Providers
    _worktrees: Worktrees
    # The sessions that could not be deleted. They are tried again once this is cleared.
    _stuck: set[int] = Factory(set)
    _tasks: Tasks = Factory(Tasks)
    _wanted: asyncio.Event = Factory(asyncio.Event)
    _has_deleted: bool = False
    # The entries up to this one have been looked at for old cards.
    _pruned_to: int = 0

    def __attrs_post_init__(self) -> None:
        self._tasks.start(self._keep_up())

    @listens(CHAT_CHANGED)
    def _chat_changed(self, chat: Chat) -> None:
        if chat.session is None or chat.archived or (chat.job_id and chat.status == "idle"):
            self._wanted.set()

    @listens(CHAT_REMOVED)
    def _chat_removed(self, chat: Chat) -> None:
        # An ACP editor often deletes an empty chat, which is no reason to rewrite the search index.
        self._has_deleted |= bool(self._store.entries.after(chat.id, 0, 1))
        self._wanted.set()

    async def maintain(self) -> None:
        """Do the hourly work: delete old chats and cards, and retry stuck sessions."""
        if keep := self._config.settings.jobs.keep_chats:
            await self._prune(self._transcripts.now() - keep)
        await self._store.entries.sweep()
        self._stuck.clear()
        self._wanted.set()

    async def _prune(self, before: datetime) -> None:
        store = self._store
        cursor = None
        while chats := store.chats.abandoned(before, cursor):
            cursor = chats[-1]
            in_use = {run.chat_id for run in store.runs.unfinished()}
            in_use |= {change.origin.chat_id for change in store.changes.open()}
            with store.transaction():
                for chat in chats:
                    if chat.id not in in_use and not self._turns.has_agent(chat.id):
                        store.chats.delete(chat)
            await asyncio.sleep(0)
        self._pruned_to, deleted = await store.entries.prune_cards(self._pruned_to, before)
        self._has_deleted |= deleted

    async def _keep_up(self) -> None:
        took = 0.0
        while await self._wanted.wait():
            await asyncio.sleep(max(PAUSE_SECONDS, min(took * PAUSE_FACTOR, 60)))
            self._wanted.clear()
            began = time.monotonic()
            try:
                await self._round()
            except UserError as error:
                log.warning("Maintenance failed: %s", error.message)
            took = time.monotonic() - began

    async def _round(self) -> None:
        """Delete what can go. What is still in use asks for another round."""
        await self._release_spare_sessions()
        await self._delete_dead_sessions()
        if self._has_deleted:
            self._has_deleted = False
            await self._store.entries.sweep()
            await search.compact(self._store)
            await self._store.shrink()

    async def _release_spare_sessions(self) -> None:
        """Drop the sessions of runs' unanswered chats, if archived or old. Transcripts remain."""
        chats, last = self._store.chats, ""
        while spare := chats.with_spare_session(KEPT_SESSIONS, after=last):
            last = spare[-1].id
            in_use = {run.chat_id for run in self._store.runs.unfinished()}
            with self._store.transaction():
                for chat in spare:
                    if chat.id in in_use or self._turns.has_agent(chat.id):
                        self._wanted.set()
                    else:
                        chats.save_quietly(evolve(chat, session=None))
            await asyncio.sleep(0)

    async def _delete_dead_sessions(self) -> None:
        """Delete the files of sessions that no chat can resume."""
        last = 0
        while dead := self._store.sessions.dead(after=last):
            last = dead[-1].number
            groups: defaultdict[tuple[str, str, str | None], list[DeadSession]] = defaultdict(list)
            for each in dead:
                if self._turns.holds_session(each.chat_id, each.token):
                    self._wanted.set()
                elif each.number not in self._stuck:
                    groups[each.provider, each.project, each.folder].append(each)
            for sessions in groups.values():
                await self._delete_sessions(sessions)

    async def _delete_sessions(self, sessions: list[DeadSession]) -> None:
        first = sessions[0]
        environment = await self._projects.environment(first.project)
        workspace = Workspace(Path("/"), environment)  # The project may be gone.
        if first.folder:
            # A sandbox keeps its sessions in a folder of its own, which goes with its worktree.
            workspace = await self._worktrees.workspace_of(first.folder, environment) or workspace
        try:
            if self._providers.knows(first.provider):
                tokens = [each.token for each in sessions]
                await self._providers.get(first.provider).forget(tokens, workspace)
        except AgentError as error:
            log.warning("Cannot delete %d sessions: %s", len(sessions), error)
            self._stuck.update(each.number for each in sessions)
        else:
            self._store.sessions.forget(sessions)

    async def close(self) -> None:
        """Delete dead sessions a last time, since the host of `kanna-ls run` has no successor."""
        await self._tasks.cancel()
        try:
            await asyncio.wait_for(self._delete_dead_sessions(), CLOSE_SECONDS)
        except (UserError, TimeoutError) as error:
            log.warning("Some sessions are left for the next host to delete: %r", error)

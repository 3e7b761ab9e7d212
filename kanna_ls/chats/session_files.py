"""Deletes the files of the sessions that we began, once no chat can resume them."""

import logging
from collections import defaultdict
from pathlib import Path

from kanna_ls.agents.interface import AgentError
from kanna_ls.agents.registry import Providers
from kanna_ls.chats.turns import Turns
from kanna_ls.model.workspace import Workspace
from kanna_ls.projects.projects import Projects
from kanna_ls.store.sessions import DeadSession, SessionTable
from kanna_ls.store.store import Store
from kanna_ls.worktrees.service import Worktrees

log = logging.getLogger(__name__)


class SessionFiles:
    def __init__(
        self,
        store: Store,
        turns: Turns,
        projects: Projects,
        providers: Providers,
        worktrees: Worktrees,
    ) -> None:
        self._sessions = SessionTable(store)
        self._turns = turns
        self._projects = projects
        self._providers = providers
        self._worktrees = worktrees
        # Those that could not be deleted. They are tried again once this is cleared.
        self.stuck: set[int] = set()

    async def delete_dead(self) -> bool:
        """False if some are still open in an agent."""
        is_done = True
        last = 0
        while dead := self._sessions.dead(after=last):
            last = dead[-1].number
            groups: defaultdict[tuple[str, str, str | None], list[DeadSession]] = defaultdict(list)
            for each in dead:
                if self._turns.holds_session(each.chat_id, each.token):
                    is_done = False
                elif each.number not in self.stuck:
                    groups[each.provider, each.project, each.folder].append(each)
            for sessions in groups.values():
                await self._delete(sessions)
        return is_done

    async def _delete(self, sessions: list[DeadSession]) -> None:
        first = sessions[0]
        environment = await self._projects.environment(first.project)
        workspace = Workspace(Path(first.project), environment)
        if first.folder:
            # A sandbox keeps its sessions in a folder of its own, which goes with its worktree.
            workspace = await self._worktrees.workspace_of(first.folder, environment) or workspace
        try:
            if self._providers.knows(first.provider):
                tokens = [each.token for each in sessions]
                await self._providers.get(first.provider).forget(tokens, workspace)
        except AgentError as error:
            log.warning("Cannot delete %d sessions: %s", len(sessions), error)
            self.stuck.update(each.number for each in sessions)
        else:
            self._sessions.forget(sessions)

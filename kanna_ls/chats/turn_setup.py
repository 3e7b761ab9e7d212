"""What a turn needs before its agent can start: trust, a folder, commands and a provider."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from attrs import Factory, define, frozen

from kanna_ls.agents.interface import (
    AgentError,
    Invocation,
    Notice,
    Prompt,
    SessionConfig,
    ToolSpec,
    UserPrompt,
)
from kanna_ls.agents.provider import Provider
from kanna_ls.agents.registry import Providers
from kanna_ls.catalog.catalog import Catalog
from kanna_ls.catalog.listing import Listing
from kanna_ls.changes.turn_changes import TurnWorkspace
from kanna_ls.chats import questions
from kanna_ls.chats.live_turn import AgentInitiatedTurn, LiveTurn
from kanna_ls.chats.questions import Questions
from kanna_ls.chats.recorder import Recorder
from kanna_ls.chats.turn_workspace import TurnWorkspaces, with_worktree_settings
from kanna_ls.config import Config
from kanna_ls.model.change import ChangeOrigin
from kanna_ls.model.chat import Chat, Turn
from kanna_ls.model.errors import UserError
from kanna_ls.model.turn import McpServer, Origin, Permissions
from kanna_ls.model.workspace import Workspace
from kanna_ls.projects.projects import Project, Projects
from kanna_ls.syntax.message import slash_call


@frozen
class TurnContext:
    """Where one turn works."""

    project: Project
    turn_workspace: TurnWorkspace

    @property
    def workspace(self) -> Workspace:
        return self.turn_workspace.workspace


@define(eq=False, repr=False)
class TurnSetup:
    _config: Config
    _projects: Projects
    _providers: Providers
    catalog: Catalog
    _questions: Questions
    workspaces: TurnWorkspaces
    # By chat, as a client handed them in. They may hold keys, so they are never stored.
    mcp_servers: dict[str, tuple[McpServer, ...]] = Factory(dict)

    @asynccontextmanager
    async def context(self, chat: Chat, recorder: Recorder) -> AsyncIterator[TurnContext]:
        """Enter the place where the turn works. Leaving it records what the turn has changed."""
        turn, request = recorder.turn, recorder.turn.request
        self._config.require()
        project = request.project or await self._project(chat, recorder)
        if request.workspace:
            turn_workspace = TurnWorkspace(request.workspace, is_isolated=True)
            yield TurnContext(await with_worktree_settings(project, turn_workspace), turn_workspace)
            return
        origin = ChangeOrigin(chat.id, request.job_id, request.run_id, turn.reply_to)
        async with self.workspaces.turn(origin, project.workspace) as turn_workspace:
            # For this turn only: the chat's next one may be in the user's checkout.
            level = turn_workspace.permissions
            may_rise = request.permissions is None and turn.permissions is not Permissions.READ
            if level and may_rise and level.exceeds(turn.permissions):
                turn.permissions = level
                recorder.emit(Notice(f"In its job's sandbox this turn has {level} permissions."))
            if isinstance(request.work, AgentInitiatedTurn) and turn_workspace.before_tools:
                await turn_workspace.before_tools()  # its agent will not call this
            yield TurnContext(await with_worktree_settings(project, turn_workspace), turn_workspace)
        turn.change_id = turn_workspace.change.id if turn_workspace.change else None
        for notice in turn_workspace.notices:
            recorder.emit(Notice(notice))

    async def _project(self, chat: Chat, recorder: Recorder) -> Project:
        """Return the chat's project. A user who has just written is asked to trust it first."""
        project = await self._projects.look(chat.project)
        declined = chat.id in self._questions.declined_trust
        if not project.trusted and recorder.turn.request.origin is Origin.USER and not declined:
            await recorder.pose(questions.trust(project))
            project = await self._projects.look(chat.project)
        return project

    def resolved(self, chat_id: str, prompt: UserPrompt, skills: Listing) -> Prompt:
        """Turn a typed `/name` into the command of that name, if there is one."""
        call = slash_call(prompt.text)
        command = call and skills.find(call[0])
        if not (call and command):
            return prompt
        if not command.available:
            self._questions.declined_trust.discard(chat_id)
            raise UserError(
                "denied",
                f"/{command.name} comes with this project, which you have not trusted. "
                "Send a message in one of its chats to be asked.",
            )
        return Invocation(command, call[1])

    async def launch(
        self, record: Turn, turn: LiveTurn, context: TurnContext, tools: tuple[ToolSpec, ...]
    ) -> tuple[Provider, SessionConfig]:
        assert record.provider is not None
        provider, workspace = self._providers.get(record.provider), context.workspace
        if missing := await provider.missing(workspace.environment):
            raise AgentError(missing)
        takes_servers = turn.request.is_users and not context.turn_workspace.is_isolated
        return provider, SessionConfig(
            workspace=workspace,
            model=record.model,
            trusted=context.project.trusted,
            tools=tools,
            effort=record.effort,
            mcp_servers=self.mcp_servers.get(record.chat_id, ()) if takes_servers else (),
            read_only=workspace.sandbox is not None and turn.permissions is Permissions.READ,
        )

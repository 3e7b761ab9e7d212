"""What a turn needs before its agent can start: trust, the user's commands and a provider."""

from kanna_ls.agents.interface import (
    AgentError,
    Invocation,
    Launch,
    Prompt,
    Provider,
    Skills,
    ToolSpec,
    Typed,
)
from kanna_ls.agents.registry import Providers
from kanna_ls.catalog.catalog import Catalog
from kanna_ls.chats import questions
from kanna_ls.chats.questions import Questions
from kanna_ls.chats.recorder import Recorder
from kanna_ls.model.chat import Chat, Turn
from kanna_ls.model.errors import Refusal
from kanna_ls.model.turn import Origin
from kanna_ls.projects.projects import Project, Projects
from kanna_ls.syntax.message import slash_call


class Launcher:
    def __init__(
        self, projects: Projects, providers: Providers, catalog: Catalog, questions: Questions
    ) -> None:
        self._projects = projects
        self._providers = providers
        self._catalog = catalog
        self._questions = questions

    async def project(self, chat: Chat, recorder: Recorder) -> Project:
        """A user who has just written is first asked whether to trust it."""
        project = await self._projects.look(chat.project)
        declined = chat.id in self._questions.declined_trust
        if not project.trusted and recorder.turn.request.origin is Origin.USER and not declined:
            await recorder.ask(questions.trust(project))
            project = await self._projects.look(chat.project)
        return project

    async def skills(self, project: Project) -> Skills:
        listing = await self._catalog.commands(project)
        return Skills(listing.revision, listing.roster, listing.replaces_compact)

    async def resolved(self, chat: Chat, project: Project, prompt: Prompt) -> Prompt:
        """A typed `/name` becomes the command of that name, if there is one."""
        call = slash_call(prompt.text) if isinstance(prompt, Typed) else None
        command = call and (await self._catalog.commands(project)).find(call[0])
        if not (call and command):
            return prompt
        if not command.available:
            self._questions.declined_trust.discard(chat.id)
            raise Refusal(
                "denied",
                f"/{command.name} comes with this project, which you have not trusted. "
                "Send a message in one of its chats to be asked.",
            )
        return Invocation(command, call[1])

    async def launch(
        self, turn: Turn, project: Project, tools: tuple[ToolSpec, ...]
    ) -> tuple[Provider, Launch]:
        assert turn.provider is not None
        provider = self._providers.get(turn.provider)
        if missing := await provider.missing(project.environment):
            raise AgentError(missing)
        launch = Launch(project.folder, project.environment, turn.model, project.trusted, tools)
        return provider, launch

"""Carries out one turn: a prompt, a clear or a compaction."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import suppress

from attrs import evolve

from kanna_ls.agents.interface import (
    AgentError,
    Invocation,
    Launch,
    Prompt,
    Session,
    Skills,
    Typed,
)
from kanna_ls.catalog.listing import Listing
from kanna_ls.chats import questions
from kanna_ls.chats.agent import ChatAgent
from kanna_ls.chats.recap import recap
from kanna_ls.chats.recorder import Recorder
from kanna_ls.chats.services import Services
from kanna_ls.chats.turn import Adopted
from kanna_ls.events import SessionEnded
from kanna_ls.model.chat import Chat, EntryKind
from kanna_ls.model.errors import Refusal
from kanna_ls.model.turn import Origin, Outcome
from kanna_ls.projects.projects import Project
from kanna_ls.syntax.message import Clear, Compact, slash_call
from kanna_ls.syntax.wording import duration_words

# How long an agent has to obey an interrupt before it is ended.
INTERRUPT_SECONDS = 10
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 2, 30
NEARLY_FULL = 0.8

CANCELLED = Outcome("cancelled")


class Performer:
    def __init__(self, services: Services, agent: ChatAgent, recorder: Recorder) -> None:
        self._services = services
        self._store = services.store
        self._agent = agent
        self._recorder = recorder
        self._turn = recorder.turn
        self._request = recorder.turn.request
        # The session while it is at work, when stopping means interrupting it.
        self._working: Session | None = None

    async def perform(self) -> Outcome:
        work = asyncio.create_task(self._work())
        cancelled = asyncio.create_task(self._turn.cancelled.wait())
        try:
            await asyncio.wait([work, cancelled], return_when=asyncio.FIRST_COMPLETED)
            if not work.done() and not await self._interrupt(work):
                work.cancel()
                await asyncio.wait([work])
                if self._working:
                    await self._agent.close()
            return CANCELLED if work.cancelled() else work.result()
        except (AgentError, Refusal) as error:
            return Outcome("failed", error=str(error))
        finally:
            work.cancel()
            cancelled.cancel()

    async def _interrupt(self, work: asyncio.Task[Outcome]) -> bool:
        if self._working:
            with suppress(TimeoutError):
                async with asyncio.timeout(INTERRUPT_SECONDS):
                    await self._working.interrupt()
                    await asyncio.wait([work])
        return work.done()

    async def _attend(self, session: Session | None, work: Awaitable[Outcome]) -> Outcome:
        self._working = session
        outcome = await work
        self._working = None
        return outcome

    def _chat(self) -> Chat:
        return self._store.chats.get(self._request.chat_id)

    async def _work(self) -> Outcome:
        work = self._request.work
        if isinstance(work, Adopted):
            return await self._attend(self._agent.session, work.outcome)
        if isinstance(work, Clear):
            await self._agent.close()
            with self._store.transaction():
                clear(self._services, self._chat().id, self._turn.reply_to)
                self._store.announce(SessionEnded(self._request.chat_id))
            return Outcome("completed")
        if self._request.fresh:
            await self._agent.close()
        if isinstance(work, Compact) and recap(self._store, self._chat()) is None:
            self._recorder.add(EntryKind.NOTICE, "There is nothing to compact yet.")
            return Outcome("completed")

        project = await self._trusted_or_not()
        listing = await self._services.commands(project)
        skills = Skills(listing.revision, listing.roster, listing.replaces_compact)
        if isinstance(work, Compact):
            session = await self._open(project)
            return await self._attend(session, session.compact(work.focus, skills))
        prompt = self._resolved(work, listing)
        made_room = await self._make_room(project, skills)
        outcome = await self._run_patiently(project, prompt, skills)
        return evolve(outcome, usage=outcome.usage + made_room.usage)

    async def _trusted_or_not(self) -> Project:
        chat = self._chat()
        project = await self._services.projects.look(chat.project)
        declined = chat.id in self._services.questions.declined_trust
        if not project.trusted and self._request.origin is Origin.USER and not declined:
            await self._recorder.ask(questions.trust(project))
            project = await self._services.projects.look(chat.project)
        self._turn.untrusted = not project.trusted
        return project

    def _resolved(self, prompt: Prompt, listing: Listing) -> Prompt:
        call = slash_call(prompt.text) if isinstance(prompt, Typed) else None
        if call is None or (command := listing.find(call[0])) is None:
            return prompt
        if not command.available:
            self._services.questions.declined_trust.discard(self._request.chat_id)
            raise Refusal(
                "denied",
                f"/{command.name} comes with this project, which you have not trusted. "
                "Send a message in one of its chats to be asked.",
            )
        return Invocation(command, call[1])

    async def _open(self, project: Project) -> Session:
        chat = self._chat()
        provider = self._services.providers.get(self._request.provider or chat.provider)
        if missing := await provider.missing(project.environment):
            raise AgentError(missing)
        model = self._request.model or (chat.model if provider.name == chat.provider else None)
        tools = self._agent.toolbox.specs(self._request)
        launch = Launch(project.folder, project.environment, model, project.trusted, tools)
        return await self._agent.open(provider, launch)

    async def _make_room(self, project: Project, skills: Skills) -> Outcome:
        chat = self._chat()
        switch = project.environment.get("KANNA_PROACTIVE_COMPACT", "").strip().lower()
        window = chat.context_window
        if not (switch == "enabled" and window and chat.context_used >= window * NEARLY_FULL):
            return Outcome("completed")
        session = await self._open(project)
        outcome = await self._attend(session, session.compact("", skills))
        if outcome.status == "failed":
            self._recorder.add(EntryKind.NOTICE, f"Could not compact first: {outcome.error}")
        return outcome

    async def _run_patiently(self, project: Project, prompt: Prompt, skills: Skills) -> Outcome:
        patience = self._request.patience
        give_up_at = time.monotonic() + patience.total_seconds()
        pause = FIRST_RETRY_SECONDS
        while not self._turn.cancelled.is_set():
            session = await self._open(project)
            work = session.run(prompt, self._turn.permissions, skills)
            outcome = await self._attend(session, work)
            if not outcome.unreachable or time.monotonic() + pause > give_up_at:
                return outcome
            if pause == FIRST_RETRY_SECONDS:
                text = f"The API cannot be reached. Trying again for {duration_words(patience)}."
                self._recorder.add(EntryKind.NOTICE, text)
            if self._request.fresh:
                # Each try leaves its prompt in the session, and the model would get them all.
                await self._agent.close()
                self._store.chats.change(self._request.chat_id, session=None)
            await asyncio.sleep(pause)
            pause = min(pause * 2, LONGEST_RETRY_SECONDS)
        return CANCELLED


def clear(services: Services, chat_id: str, reply_to: str | None) -> None:
    """Forget the session and draw the divider. The caller closes the live agent."""
    divider = services.transcripts.add(
        chat_id, EntryKind.CLEARED, "Context cleared", reply_to=reply_to
    )
    services.store.chats.change(chat_id, context_from=divider.seq, session=None, context_used=0)

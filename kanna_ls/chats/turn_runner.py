"""Carries out one turn: a prompt, a clear or a compaction."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import suppress

from attrs import evolve

from kanna_ls.agents.interface import AgentError, Prompt, Remark, Session, Skills
from kanna_ls.chats.launcher import Launcher
from kanna_ls.chats.live_turn import Adopted
from kanna_ls.chats.recap import recap
from kanna_ls.chats.recorder import Recorder
from kanna_ls.chats.session_keeper import SessionKeeper
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.events import SessionEnded
from kanna_ls.model.chat import Chat, Turn
from kanna_ls.model.errors import Refusal
from kanna_ls.model.turn import Failure, FailureKind, Outcome
from kanna_ls.projects.projects import Project
from kanna_ls.store.store import Store
from kanna_ls.syntax.message import Clear, Compact
from kanna_ls.syntax.wording import duration_words

# How long an agent has to obey an interrupt before it is ended.
INTERRUPT_SECONDS = 10
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 2, 30
NEARLY_FULL = 0.8

CANCELLED = Outcome("cancelled")


class TurnRunner:
    def __init__(
        self,
        record: Turn,
        recorder: Recorder,
        keeper: SessionKeeper,
        launcher: Launcher,
        store: Store,
        transcripts: Transcripts,
    ) -> None:
        self._record = record
        self._recorder = recorder
        self._keeper = keeper
        self._launcher = launcher
        self._store = store
        self._transcripts = transcripts
        self._turn = recorder.turn
        self._request = recorder.turn.request
        # The session while it is at work, when stopping means interrupting it.
        self._working: Session | None = None

    async def run(self) -> Outcome:
        work = asyncio.create_task(self._work())
        stopping = asyncio.create_task(self._turn.stopping.wait())
        try:
            await asyncio.wait([work, stopping], return_when=asyncio.FIRST_COMPLETED)
            if not work.done() and not await self._interrupt(work):
                work.cancel()
                await asyncio.wait([work])
                if self._working:
                    await self._keeper.close()
            return CANCELLED if work.cancelled() else work.result()
        except AgentError as error:
            return Outcome.failed(error.failure)
        except Refusal as error:
            return Outcome.failed(Failure(FailureKind.REFUSED, error.message))
        finally:
            work.cancel()
            stopping.cancel()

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
            return await self._attend(self._keeper.session, work.outcome)
        if isinstance(work, Clear):
            await self._keeper.close()
            await self._store.patiently(self._clear)
            return Outcome("completed")
        if self._request.fresh:
            await self._keeper.close()
        if isinstance(work, Compact) and recap(self._store, self._chat()) is None:
            self._recorder.record(Remark("There is nothing to compact yet."))
            return Outcome("completed")

        project = await self._launcher.project(self._chat(), self._recorder)
        self._turn.untrusted = not project.trusted
        skills = await self._launcher.skills(project)
        if isinstance(work, Compact):
            session = await self._open(project)
            self._turn.reached_agent = True
            return await self._attend(session, session.compact(work.focus, skills))
        prompt = await self._launcher.resolved(self._chat(), project, work)
        made_room = await self._make_room(project, skills)
        outcome = await self._run_patiently(project, prompt, skills)
        return evolve(outcome, usage=outcome.usage + made_room.usage)

    def _clear(self) -> None:
        self._transcripts.clear_context(self._request.chat_id, self._turn.reply_to)
        self._store.announce(SessionEnded(self._request.chat_id))

    async def _open(self, project: Project) -> Session:
        tools = self._keeper.toolbox.specs(self._request)
        return await self._keeper.open(*await self._launcher.launch(self._record, project, tools))

    async def _make_room(self, project: Project, skills: Skills) -> Outcome:
        chat = self._chat()
        switch = project.environment.get("KANNA_PROACTIVE_COMPACT", "").strip().lower()
        window = chat.context_window
        if not (switch == "enabled" and window and chat.context_used >= window * NEARLY_FULL):
            return Outcome("completed")
        session = await self._open(project)
        outcome = await self._attend(session, session.compact("", skills))
        if outcome.status == "failed":
            self._recorder.record(Remark(f"Could not compact first: {outcome.error}"))
        return outcome

    async def _run_patiently(self, project: Project, prompt: Prompt, skills: Skills) -> Outcome:
        patience = self._request.patience
        give_up_at = time.monotonic() + patience.total_seconds()
        pause = FIRST_RETRY_SECONDS
        while not self._turn.stopping.is_set():
            session = await self._open(project)
            self._turn.reached_agent = True
            work = session.run(prompt, self._turn.permissions, skills)
            outcome = await self._attend(session, work)
            if not outcome.unreachable or time.monotonic() + pause > give_up_at:
                return outcome
            if pause == FIRST_RETRY_SECONDS:
                text = f"The API cannot be reached. Trying again for {duration_words(patience)}."
                self._recorder.record(Remark(text))
            if self._request.fresh:
                # Each try leaves its prompt in the session, and the model would get them all.
                await self._keeper.close()
                self._keeper.forget_session()
            await asyncio.sleep(pause)
            pause = min(pause * 2, LONGEST_RETRY_SECONDS)
        return CANCELLED

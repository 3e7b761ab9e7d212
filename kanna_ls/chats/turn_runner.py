"""Carries out one turn: a prompt, a clear or a compaction."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from datetime import datetime, timedelta
from functools import partial

from attrs import define, evolve

from kanna_ls.agents.interface import (
    AgentError,
    Attachment,
    Continue,
    Invocation,
    Notice,
    Prompt,
    TurnOptions,
    UserPrompt,
    Verbatim,
    Waiting,
)
from kanna_ls.agents.session import Session
from kanna_ls.catalog.listing import Listing
from kanna_ls.chats.agent_session import AgentSession
from kanna_ls.chats.attachments import gather
from kanna_ls.chats.live_turn import AgentInitiatedTurn, LiveTurn
from kanna_ls.chats.recap import recap
from kanna_ls.chats.recorder import Recorder
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.chats.turn_setup import TurnContext, TurnSetup
from kanna_ls.events import SESSION_ENDED
from kanna_ls.model.chat import Chat, Turn
from kanna_ls.model.errors import UserError
from kanna_ls.model.turn import Failure, FailureKind, Origin, Outcome
from kanna_ls.store.store import Store
from kanna_ls.syntax.message import Clear, Compact
from kanna_ls.syntax.messages import duration_words
from kanna_ls.tasks import first_of
from kanna_ls.worktrees.hints import check_committed

# How long an agent has to obey an interrupt before it is ended.
INTERRUPT_SECONDS = 10
NEARLY_FULL = 0.8

SESSION_GONE = "The agent's session was cleared or lost while the run waited, so it cannot go on."
# For a session that knows the failed turn only from the recap.
GO_ON = Verbatim("The last turn failed before it was done. Carry on with what I asked in it.")
FIRST_PAUSE, LONGEST_PAUSE = timedelta(seconds=2), timedelta(seconds=30)


@define(eq=False, repr=False)
class TurnRunner:
    _turn: LiveTurn
    _record: Turn
    _recorder: Recorder
    _agent: AgentSession
    _setup: TurnSetup
    _store: Store
    _transcripts: Transcripts
    # The session while it is at work, when stopping means interrupting it.
    _working: Session | None = None
    _context: TurnContext | None = None

    async def run(self) -> Outcome:
        # Entering the context can be stopped. Leaving it records what the turn changed, and cannot.
        try:
            async with AsyncExitStack() as leaving:
                outcome = await self._stoppable(self._work(leaving))
                if self._working:  # It must not work on after its turn.
                    await self._agent.close()
                if context := self._context:
                    context.turn_workspace.failed = outcome.status != "completed"
                    context.turn_workspace.usage = self._turn.usage
                    if context.turn_workspace.is_isolated:
                        await self._agent.close()
        except UserError as error:
            outcome = _failed(error)
        return evolve(outcome, usage=self._turn.usage)

    async def _stoppable(self, doing: Awaitable[Outcome]) -> Outcome:
        work = asyncio.ensure_future(doing)
        try:
            await first_of(work, self._turn.stopping.wait())
            if not work.done() and not await self._interrupt(work):
                work.cancel()
                await asyncio.wait([work])
            return Outcome("cancelled") if work.cancelled() else work.result()
        except UserError as error:
            return _failed(error)
        finally:
            work.cancel()

    async def _interrupt(self, work: asyncio.Future[Outcome]) -> bool:
        if self._working:
            with suppress(TimeoutError):
                async with asyncio.timeout(INTERRUPT_SECONDS):
                    await self._working.interrupt()
                    await asyncio.wait([work])
        return work.done()

    async def _attend(self, session: Session | None, work: Awaitable[Outcome]) -> Outcome:
        """Await the session's work, and add what it has used to the turn's usage."""
        turn = self._turn
        self._working = session
        outcome = await work
        self._working = None
        turn.at_work.clear()
        turn.unread.update(outcome.unread)
        turn.usage = turn.earlier_usage = turn.earlier_usage + outcome.usage
        return outcome

    def _chat(self) -> Chat:
        return self._store.chats.get(self._turn.request.chat_id)

    async def _clear(self) -> Outcome:
        def clear() -> None:
            self._transcripts.clear_context(self._turn.request.chat_id, self._turn.reply_to)
            self._store.announce(SESSION_ENDED, self._turn.request.chat_id)

        await self._agent.close()
        await self._store.write(clear)
        return Outcome("completed")

    async def _work(self, leaving: AsyncExitStack) -> Outcome:
        work = self._turn.request.work
        if isinstance(work, Clear):
            return await self._clear()
        if self._turn.request.fresh:
            await self._agent.close()
        if isinstance(work, Compact) and recap(self._store, self._chat()) is None:
            self._recorder.answer("There is nothing to compact yet.")
            return Outcome("completed")
        if isinstance(work, AgentInitiatedTurn):
            self._working = self._agent.session  # it is at work already
        reaching = self._setup.context(self._chat(), self._recorder)
        context = self._context = await leaving.enter_async_context(reaching)
        self._turn.workspace, self._turn.untrusted = context.workspace, not context.project.trusted
        if isinstance(work, AgentInitiatedTurn):
            self._turn.at_work.set()
            return await self._attend(self._agent.session, work.outcome)
        skills = await self._setup.catalog.commands(context.project)
        if isinstance(work, Compact):
            session = await self._open(context)
            self._turn.reached_agent = True
            outcome = await self._attend(
                session, session.compact(self._recorder, work.focus, skills)
            )
            if outcome.status == "completed" and not session.alive:
                with suppress(AgentError):  # The summary stands, and the next turn tries again.
                    await self._open(context)  # So that the next turn need not wait for that.
            return outcome
        attachments = await self._attachments(context)
        if isinstance(work, UserPrompt):
            work = self._setup.resolved(self._record.chat_id, work, skills)
        if isinstance(work, Invocation):
            await check_committed(work.command, context.project.folder, context.workspace.folder)
        await self._compact_if_full(context, skills)
        return await self._with_retries(partial(self._try, context, work, attachments, skills))

    async def _attachments(self, context: TurnContext) -> tuple[Attachment, ...]:
        attached, problems = await gather(self._store, self._turn, context.workspace)
        for problem in problems:
            self._recorder.emit(Notice(f"Not attached: {problem}"))
        if attached:
            self._recorder.show_attached([each.label for each in attached])
        return tuple(attached)

    async def _open(self, context: TurnContext) -> Session:
        tools = self._recorder.toolbox.specs
        provider, launch = await self._setup.launch(self._record, self._turn, context, tools)
        return await self._agent.open(provider, launch, self._recorder)

    async def _compact_if_full(self, context: TurnContext, skills: Listing) -> None:
        chat = self._chat()
        switch = context.project.environment.get("KANNA_PROACTIVE_COMPACT", "").strip().lower()
        window = chat.context_window
        if switch == "enabled" and window and chat.context_used >= window * NEARLY_FULL:
            session = await self._open(context)
            outcome = await self._attend(session, session.compact(self._recorder, "", skills))
            if outcome.status == "failed":
                self._recorder.emit(Notice(f"Could not compact first: {outcome.error}"))

    async def _with_retries(self, attempt: Callable[[], Awaitable[Outcome]]) -> Outcome:
        """Retry an overload or a lost connection. The model gets the prompt only once."""
        turn, patience = self._turn, self._turn.request.patience
        tries, failing_since, acted = 0, 0.0, False
        denied: dict[str, None] = {}
        warnings: dict[str, None] = {}
        while not turn.stopping.is_set():
            began = time.monotonic()
            outcome = await attempt()
            denied |= dict.fromkeys(outcome.denied_tools)
            warnings |= dict.fromkeys(outcome.warnings)
            outcome = evolve(outcome, denied_tools=tuple(denied), warnings=tuple(warnings))
            if (failure := outcome.failure) is None:
                return outcome
            # After the agent has worked well for a while, this is a new outage.
            has_worked = failure.acted and time.monotonic() - began > LONGEST_PAUSE.total_seconds()
            if not tries or has_worked:
                tries, failing_since = 0, time.monotonic()
            tries, acted = tries + 1, acted or failure.acted
            failing_for = timedelta(seconds=time.monotonic() - failing_since)
            if (pause := pause_before_retry(failure, tries, failing_for, patience)) is None:
                return evolve(outcome, failure=evolve(failure, acted=acted))
            next_try = self._transcripts.now() + pause
            self._recorder.emit(Waiting(_wait_words(failure, tries, next_try, patience)))
            await asyncio.sleep(pause.total_seconds())
            self._recorder.emit(Waiting(""))
        return Outcome("cancelled")

    async def _try(
        self,
        context: TurnContext,
        work: Prompt | Continue,
        attachments: tuple[Attachment, ...],
        skills: Listing,
    ) -> Outcome:
        turn, request = self._turn, self._turn.request
        session = await self._open(context)
        extras = TurnOptions(
            background=request.background, before_tools=context.turn_workspace.before_tools
        )
        if not self._agent.is_new and (turn.reached_agent or isinstance(work, Continue)):
            work = Continue()
        elif isinstance(work, Continue) and request.origin is Origin.RUN:
            raise UserError("unavailable", SESSION_GONE)
        else:
            work = GO_ON if isinstance(work, Continue) else work
            news = await self._store.retry_if_locked(self._pop_model_notices)
            run_context = "\n\n".join(filter(None, [request.run_context, news]))
            extras = evolve(extras, run_context=run_context, attachments=attachments)
        turn.reached_agent, self._agent.is_new = True, False
        turn.at_work.set()
        running = session.run(self._recorder, work, turn.permissions, skills, extras)
        return await self._attend(session, running)

    async def _pop_model_notices(self) -> str:
        request = self._turn.request
        # A fresh session never saw the edits that the news is about.
        return "" if request.fresh else self._setup.workspaces.pop_model_notices(request.chat_id)


def _failed(error: UserError) -> Outcome:
    refusal = Failure(FailureKind.REFUSED, error.message)
    return Outcome.failed(error.failure if isinstance(error, AgentError) else refusal)


def pause_before_retry(
    failure: Failure, tries: int, failing_for: timedelta, patience: timedelta
) -> timedelta | None:
    """Return how long to wait after `tries` failures in a row, or None to give up."""
    if not failure.is_transient:
        return None
    pause = min(FIRST_PAUSE * (1 << min(tries - 1, 10)), LONGEST_PAUSE)
    return pause if failing_for + pause <= patience else None


def _wait_words(failure: Failure, tries: int, next_try: datetime, patience: timedelta) -> str:
    is_unreachable = failure.kind is FailureKind.UNREACHABLE
    cause = "cannot be reached" if is_unreachable else "is overloaded or failing"
    return (
        f"The API {cause}. Trying again for {duration_words(patience)}: "
        f"try {tries + 1} at {next_try.astimezone():%H:%M:%S %Z}."
    )

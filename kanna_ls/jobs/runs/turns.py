"""A run's turns: starting one in the right chat, and waiting for its outcome."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from typing import Any

from attrs import evolve, frozen

from kanna_ls.agents.interface import Continue
from kanna_ls.agents.registry import Providers
from kanna_ls.catalog.catalog import Catalog
from kanna_ls.chats.chats import Chats
from kanna_ls.chats.live_turn import JobGrants, LiveTurn, TurnRequest
from kanna_ls.chats.turns import Turns
from kanna_ls.config import Config
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.jobs.policy.events import Began, Finished, Progressed
from kanna_ls.jobs.results import messages
from kanna_ls.jobs.runs import prompts
from kanna_ls.jobs.runs.concurrency import RunLimiter
from kanna_ls.jobs.runs.live_run import LiveRun, Phase, RunEnded
from kanna_ls.jobs.runs.workspaces import RunWorkspaces
from kanna_ls.jobs.writer import JobWriter
from kanna_ls.model.chat import UserEntry
from kanna_ls.model.errors import StorageError
from kanna_ls.model.job import (
    FEEDBACK,
    Cause,
    Job,
    ModelChoice,
    Run,
    RunStatus,
    Step,
)
from kanna_ls.model.limits import one_line
from kanna_ls.model.spec import Mode
from kanna_ls.model.turn import Failure, FailureKind, Origin, Usage
from kanna_ls.store.store import Store
from kanna_ls.syntax.messages import duration_words, listed
from kanna_ls.tasks import first_of

CONTINUING = "Continuing after the usage limit"


@frozen
class TurnSpec:
    """Who takes one turn of a run, and what they are asked."""

    agent: ModelChoice
    prompt: prompts.Prompt | Continue
    # It gives a session the job's prompt. Otherwise it goes on in the one that has it.
    is_opening: bool


@frozen
class RunTurns:
    _store: Store
    _config: Config
    _clock: Clock
    _providers: Providers
    _catalog: Catalog
    _chats: Chats
    _turns: Turns
    _writer: JobWriter
    _workspaces: RunWorkspaces
    _limiter: RunLimiter

    async def spec_for(self, run: LiveRun, agent: ModelChoice) -> TurnSpec:
        """Return what this agent is asked: to begin the run's work, or to go on with it."""
        if run.checkpoint.agent == agent:
            return TurnSpec(agent, Continue(), is_opening=False)
        if run.checkpoint.agent and run.options.keep_context:
            return TurnSpec(agent, prompts.CARRY_ON, is_opening=True)
        if run.lease and (change_id := run.checkpoint.updates):
            change, conflicts = self._store.changes.get(change_id), run.lease.start.conflicts
            update = prompts.for_update(change, conflicts, run.values.get(FEEDBACK))
            return TurnSpec(agent, update, is_opening=True)
        name = prompts.command_name(run.job)
        command = (await self._catalog.commands(run.project)).find(name) if name else None
        run.update(has_command=command is not None)
        prompt = await prompts.prompt_for(run.job, command, run.placeholders)
        return TurnSpec(agent, prompt, is_opening=True)

    async def take(self, run: LiveRun, spec: TurnSpec) -> Failure | None:
        """Take one turn. Returns the usage limit that it has met. Other failures end the run."""
        run.update(step=Step.AGENT)
        turn = await self._store.write(lambda: self._start(run, spec))
        run.phase, stop_steps = Phase.WORKING, run.stop_step
        run.stop_step = partial(self._stop, turn)
        overdue = await self._finish(run, turn)
        run.stop_step, outcome, before = stop_steps, turn.outcome.result(), run.checkpoint
        failure, is_done = outcome.failure, outcome.status == "completed"
        run.update(
            agent=spec.agent,
            acted=before.acted or failure is None or failure.acted,
            usage=before.usage + outcome.usage,
            change_id=turn.change_id or before.change_id,
            answer=outcome.text,
        )
        run.warn(*outcome.warnings)
        if outcome.denied_tools:
            run.warn(f"Denied: {listed(list(dict.fromkeys(outcome.denied_tools)))}.")
        if turn.untrusted:
            run.warn("The project is not trusted, so only your own settings were used.")
        overspent = self._writer.allowance(run.job, run.id).why_stop(before.usage, outcome.usage)
        if reason := overspent or (not is_done and overdue):
            raise RunEnded(Finished(RunStatus.FAILED, reason))
        if failure and failure.kind is not FailureKind.LIMIT:
            cause = Cause.OUTAGE if failure.is_transient else Cause.TURN_FAILED
            raise RunEnded(Finished.failed(cause, failure.message))
        if run.interruption or not (is_done or failure):
            # With no interruption, the user has stopped the turn in its chat.
            stopped = Finished(RunStatus.CANCELLED, Reason.of(Cause.STOPPED))
            raise RunEnded(run.interruption or stopped)
        if is_done and (report := run.checkpoint.report) and report.blocked:
            run.give_up_if(Reason.of(Cause.BLOCKED, report.blocked))
        return failure

    def _start(self, run: LiveRun, spec: TurnSpec) -> LiveTurn:
        """Start a turn, and store that the run has begun it. This belongs in a transaction."""
        job, stored, settings = run.job, run.stored, self._config.settings.jobs
        chat_id, before = self._chat_for(job, stored, spec.agent), run.checkpoint
        if run.lease:
            self._workspaces.bind(run.lease, job, chat_id)

        def count(in_turn: Usage) -> None:
            self._show_progress(run.id, checkpoint=evolve(before, usage=before.usage + in_turn))
            if reason := self._writer.allowance(job, run.id).why_stop(before.usage, in_turn):
                turn.fail(Failure(FailureKind.REFUSED, reason.words))

        request = TurnRequest(
            chat_id,
            spec.prompt,
            Origin.RUN,
            traits.permissions_of(job),
            spec.agent.provider,
            spec.agent.model,
            fresh=spec.is_opening and not run.options.keep_context,
            patience=settings.retry_for,
            job_id=job.id,
            run_id=run.id,
            job_grants=self._grants(traits.grants_holder(job)),
            on_waiting=lambda is_waiting: self._show_waiting(run.id, is_waiting),
            on_usage=count,
            on_delay=lambda text: self._show_progress(run.id, note=text or None),
            project=run.project,
            workspace=run.lease.workspace if run.lease else None,
            effort=self._effort(job, spec.agent),
            run_context=self._run_context(run) if spec.is_opening else "",
            background=settings.background,
        )
        text = CONTINUING if isinstance(spec.prompt, Continue) else spec.prompt.text
        message = UserEntry(chat_id, text, origin=Origin.RUN, job_id=job.id)
        if spec.is_opening and job.origin.message_id:
            labels = self._store.entries.copy_attachments(job.origin.message_id, message.id)
            message = evolve(message, attachments=labels)
        turn = self._turns.start(request, message, "queue" if stored.message_id else "refuse")
        prompt_id = stored.message_id if stored.message_id and not spec.is_opening else message.id
        self._writer.record(run.id, Began(chat_id, prompt_id, run.checkpoint))
        return turn

    def _run_context(self, run: LiveRun) -> str:
        open_change = self._store.changes.find(run.lease.start.built_on) if run.lease else None
        last, now = self._store.runs.last_done(run.job), self._clock.now()
        return prompts.run_context(run.job, last, open_change, now, run.checkpoint.baseline)

    def _grants(self, job_id: str) -> JobGrants:
        return JobGrants(
            lambda: job.grants if (job := self._store.jobs.find(job_id)) else (),
            partial(self._writer.add_grant, job_id),
        )

    def _chat_for(self, job: Job, run: Run, agent: ModelChoice) -> str:
        """Return the chat where the run works. A chat of its own follows it to a fallback."""
        if run.message_id and run.chat_id != job.chat_id:
            self._store.chats.update(run.chat_id, provider=agent.provider, model=agent.model)
        if run.message_id or job.spec.mode is Mode.INLINE:
            return run.chat_id
        title, moment = one_line(messages.title(job), 50), messages.moment(job, run.scheduled_at)
        return self._chats.add(
            job.project,
            f"{title} · {moment}",
            agent.provider,
            agent.model,
            self._store.chats.get(job.chat_id).permissions,
            effort=self._effort(job, agent),
            job_id=job.id,
            job_title=title,
            run_label=moment,
        ).id

    def _effort(self, job: Job, agent: ModelChoice) -> str | None:
        # A fallback that does not know the level works at its own.
        options = traits.options_of(job)
        is_known = options.effort in self._providers.get(agent.provider).capabilities.efforts
        return options.effort if is_known or agent.provider != options.fallback else None

    def _progress(self, run_id: str, **changes: Any) -> None:
        run = self._store.runs.find(run_id)
        if run and run.checkpoint and run.status in (RunStatus.RUNNING, RunStatus.WAITING):
            before = Progressed(run.checkpoint, run.note, run.status)
            if (after := evolve(before, **changes)) != before:
                self._writer.record(run_id, after)

    def _show_progress(self, run_id: str, **changes: Any) -> None:
        # The store has told the user, and the next request or the run's end stores it again.
        with suppress(StorageError):
            self._progress(run_id, **changes)

    def _show_waiting(self, run_id: str, is_waiting: bool) -> None:
        # Its chat may have been deleted while it asked.
        if (run := self._store.runs.find(run_id)) and run.status.is_live:
            (self._limiter.slots.free if is_waiting else self._limiter.slots.take_back)(run_id)
            self._progress(run_id, status=RunStatus.WAITING if is_waiting else RunStatus.RUNNING)

    async def _finish(self, run: LiveRun, turn: LiveTurn) -> Reason | None:
        """Wait for the turn's outcome, and return why it was stopped if it took too long.

        The run's clock stands still while a question is open.
        """
        overdue, spent = None, run.checkpoint.seconds
        while not (turn.outcome.done() or overdue):
            settings, question = self._config.settings.jobs, turn.question
            limit = traits.timeout_of(run.job, settings) if question is None else settings.hold_for
            began, left = time.monotonic(), limit.total_seconds()
            turn.questions_changed.clear()
            news = turn.questions_changed.wait(), turn.outcome
            if question is None:
                if not await first_of(*news, timeout=left - spent):
                    overdue = Reason.of(Cause.TIMED_OUT, duration_words(limit))
                spent += time.monotonic() - began
            elif not await first_of(*news, timeout=left):
                asked = one_line(question, 200)
                overdue = Reason.of(Cause.UNANSWERED, duration_words(limit), asked)
        if overdue:
            self._stop(turn)
            await asyncio.wait([turn.outcome])
        run.update(seconds=spent)
        return overdue

    def _stop(self, turn: LiveTurn) -> None:
        turn.stop()
        # It may still be queued behind a message of the user's.
        self._turns.cancel(turn.request.chat_id, turn.reply_to)

    def why_cannot_resume(self, run: LiveRun) -> Reason | None:
        """Return why a run that has had a turn cannot have another in the same session."""
        if (stored := run.stored).message_id is None:
            return None
        if stored.resumes_at and not self._turns.can_continue(stored.message_id):
            return Reason.of(Cause.SESSION_CLEARED)
        # The user's turn waits for the worktree, and the run's next would wait behind that turn.
        is_bound = run.options.is_isolated and run.job.spec.mode is Mode.SPAWN
        if is_bound and self._turns.is_busy(stored.chat_id) and not self._turns.is_draining:
            return Reason.of(Cause.CHAT_TAKEN_OVER)
        return None

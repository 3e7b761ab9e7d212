"""The one path of a run: the gate, then a turn, a delivery or a goal."""

import asyncio
from datetime import datetime
from typing import Any, Literal

from attrs import evolve, frozen

from kanna_ls.agents.interface import Typed, Verbatim
from kanna_ls.chats.turn import Turn, TurnRequest
from kanna_ls.jobs import findings, gate, goals, prompts, traits, wording
from kanna_ls.jobs.delivery import Report, Result
from kanna_ls.jobs.ledger import Over, Skip
from kanna_ls.jobs.machinery import Machinery
from kanna_ls.model.chat import Chat, EntryKind
from kanna_ls.model.job import Finding, Job, JobKind, Run, RunStatus, Source
from kanna_ls.model.limits import one_line
from kanna_ls.model.spec import Mode
from kanna_ls.model.turn import Origin, Outcome
from kanna_ls.projects.projects import Project
from kanna_ls.syntax.template import fill
from kanna_ls.syntax.wording import duration_words, listed, plural

BUSY = Skip("chat was busy")
UNMET = Skip("the trigger's condition was not met", quiet=True)
SUMMARY_CHARS = 200


@frozen
class Done:
    status: RunStatus
    reason: str | None = None
    # Only of a run that did its work.
    result: Result | None = None


Ending = Done | Skip | Over


class Attempt:
    """A run from its claim to its ending. `job` is as it was when it last stood in line."""

    def __init__(
        self, machinery: Machinery, job: Job, run: Run, *, manual: bool, events: str | None
    ) -> None:
        self._machinery = machinery
        self._services = machinery.services
        self._store = machinery.services.store
        self._options = traits.options_of(job)
        self.job = job
        self.run = run
        self.manual = manual
        # Until it is `working`, pausing or removing the job withdraws it.
        self.phase: Literal["gating", "queued", "working"] = "gating"
        self.report: Report | None = None
        # Of the trigger's result, once it has been judged.
        self.digest: str | None = None
        # A trigger may consume what it reports, so it does not run twice for one fire.
        self._passed: str | None = None
        self._values = {} if events is None else gate.event_values(events)

    def reserve_chat(self) -> bool:
        """False if an inline run cannot have its chat now."""
        machinery, chat_id = self._machinery, self.job.chat_id
        if not traits.needs_idle_chat(self.job) or machinery.reserved.get(chat_id) == self.run.id:
            return True
        if chat_id in machinery.reserved or machinery.turns.is_busy(chat_id):
            return False
        others = self._store.jobs.of_chat(chat_id)
        if any(job.is_active and job.kind.source is Source.AFTER_RUN for job in others):
            return False
        machinery.reserved[chat_id] = self.run.id
        return True

    def release(self) -> None:
        self._machinery.agent_slots.free(self.run.id)
        if self._machinery.reserved.get(self.job.chat_id) == self.run.id:
            del self._machinery.reserved[self.job.chat_id]

    async def carry_out(self) -> Ending:
        """Raises `Refusal` for a run that fails before it does anything."""
        job = self.job
        if job.kind.source is Source.AFTER_RUN:
            await self._until_chat_is_free()
            self.phase = "gating"
        began = self._machinery.clock.now()
        project = await self._services.projects.look(job.project)
        command = traits.gate_command(job)
        if command and command != self._passed and (shut := await self._gate(command, project)):
            return shut
        self._passed = command
        if traits.starts_turn(job):
            return await self._with_agent(project)
        return await self._without_agent(began)

    async def _gate(self, command: str, project: Project) -> Skip | Over | None:
        if self.job.kind is JobKind.LOOP:
            return await self._verify(command, project)
        machinery = self._machinery
        try:
            await machinery.trigger_slots.take(self.run.id)
            timeout = machinery.settings.trigger_timeout
            result = await gate.run_trigger(machinery.children, command, project, timeout)
        finally:
            machinery.trigger_slots.free(self.run.id)
        is_met = await gate.is_met(self._options.on, result, self.job.last_result)
        self._values, self.digest = gate.placeholder_values(result), result.digest
        return None if is_met else UNMET

    async def _verify(self, command: str, project: Project) -> Over | None:
        machinery, rounds = self._machinery, self.job.runs_done
        timeout = self._options.timeout or machinery.settings.timeout
        result = await gate.run_command(
            machinery.children, command, project, timeout, "verify command"
        )
        self._values = gate.placeholder_values(result)
        if result.exit_code == 0:
            return Over(f"the verify command passes after {plural(rounds, 'round')}")
        if rounds >= (self._options.runs or machinery.settings.loop_rounds):
            return Over(
                f"the verify command still fails after {plural(rounds, 'round')}", "warning"
            )
        return None

    async def _without_agent(self, began: datetime) -> Ending:
        if self._options.goal and goals.is_being_worked_on(self._store, self.job):
            return Skip("its goal was still being worked on")
        self.phase = "working"
        text = prompts.direct_text(self.job, self._values)
        self.run = evolve(self.run, started_at=began, summary=one_line(text, SUMMARY_CHARS) or None)
        return await self._deliver(text)

    async def _with_agent(self, project: Project) -> Ending:
        chat = self._store.chats.get(self.job.chat_id)
        provider = self._services.providers.get(self._options.provider or chat.provider)
        if missing := await provider.missing(project.environment):
            return Skip(missing)
        prompt = await prompts.prompt_for(self._services, self.job, project, self._values)
        if not (self.reserve_chat() and await self._wait_in_line()):
            return BUSY
        if (latest := self._store.jobs.get(self.job.id)).spec != self.job.spec:
            self.release()
            self.job, self._options = latest, traits.options_of(latest)
            return await self.carry_out()
        turn = self._start_turn(prompt)
        timeout = self._options.timeout or self._machinery.settings.timeout
        in_time, _ = await asyncio.wait([turn.outcome], timeout=timeout.total_seconds())
        if not in_time:
            turn.cancelled.set()
            await asyncio.wait([turn.outcome])
        self.release()
        outcome = turn.outcome.result()
        self._note(turn, outcome)
        if not in_time and outcome.status != "completed":
            return Done(RunStatus.FAILED, f"It timed out after {duration_words(timeout)}.")
        if outcome.status != "completed":
            return Done(RunStatus(outcome.status), outcome.error)
        heading = fill(self._options.template or "", self._values)
        return await self._deliver("\n\n".join(filter(None, [heading, outcome.text])))

    async def _until_chat_is_free(self) -> None:
        self.phase = "queued"
        await self._machinery.turns.until_free(self.job.chat_id)

    async def _wait_in_line(self) -> bool:
        """Get a slot. False if by then the chat is taken, and this run does not wait for it."""
        machinery, waits = self._machinery, traits.waits_for_chat(self.job)
        self.phase = "queued"
        if self.run.tentative:
            self._show()
        while True:
            if waits:
                await self._until_chat_is_free()
            await machinery.agent_slots.take(self.run.id)
            await machinery.turns.until_accepting()
            if self.job.spec.mode is Mode.SPAWN or not machinery.turns.is_busy(self.job.chat_id):
                return True
            machinery.agent_slots.free(self.run.id)
            if not waits:
                return False

    def _start_turn(self, prompt: Typed | Verbatim) -> Turn:
        job, machinery = self.job, self._machinery
        with self._store.transaction():
            chat = self._store.chats.get(job.chat_id)
            if job.spec.mode is Mode.SPAWN:
                chat = self._spawn(chat)
            request = TurnRequest(
                chat.id,
                prompt,
                Origin.RUN,
                traits.permissions_of(job),
                self._options.provider,
                self._options.model,
                fresh=not self._options.keep_context,
                patience=machinery.settings.retry_for,
                job_id=job.id,
                on_waiting=self._show_waiting,
            )
            message = self._services.transcripts.draft(
                chat.id, EntryKind.USER, prompt.text, origin=Origin.RUN, job_id=job.id
            )
            turn = machinery.turns.start(request, message, "refuse")
            self._show(
                status=RunStatus.RUNNING,
                chat_id=chat.id,
                message_id=message.id,
                started_at=machinery.clock.now(),
            )
        self.phase = "working"
        return turn

    def _spawn(self, home: Chat) -> Chat:
        job = self.job
        provider = self._options.provider or home.provider
        model = self._options.model or (home.model if provider == home.provider else None)
        title = f"{one_line(wording.title(job), 50)} · {wording.moment(job, self.run.scheduled_at)}"
        return self._machinery.chats.add(
            job.project, title, provider, model, home.permissions, job_id=job.id
        )

    def _show(self, **fields: Any) -> None:
        before = self.run
        with self._store.transaction():
            self._store.on_rollback(lambda: setattr(self, "run", before))
            job = self._store.jobs.get(self.job.id)
            self.run = self._machinery.ledger.show(job, evolve(before, **fields))

    def _show_waiting(self, waiting: bool) -> None:
        slots = self._machinery.agent_slots
        if waiting:
            slots.free(self.run.id)
        else:
            slots.take_back(self.run.id)
        self._show(status=RunStatus.WAITING if waiting else RunStatus.RUNNING)

    def _note(self, turn: Turn, outcome: Outcome) -> None:
        warnings = []
        if outcome.denied_tools:
            warnings.append(f"Denied: {listed(list(dict.fromkeys(outcome.denied_tools)))}.")
        if turn.untrusted:
            warnings.append("The project is not trusted, so only your own settings were used.")
        budget = self._options.budget or self._machinery.settings.budget
        if budget and budget.unit == "usd" and outcome.usage.tokens and outcome.usage.cost is None:
            warnings.append("This provider tells no cost, so give the budget in tokens: 500k.")
        summary = self.report.summary if self.report else outcome.text
        self.run = evolve(
            self.run,
            usage=outcome.usage,
            warnings=tuple(warnings),
            summary=one_line(summary, SUMMARY_CHARS) or None,
            attention=self.report is not None and self.report.attention,
        )

    async def _deliver(self, text: str) -> Done:
        result = Result(text, await self._findings())
        if problems := await self._machinery.delivery.send_out(self.job, self.run, result):
            return Done(RunStatus.FAILED, " ".join(problems), result)
        return Done(RunStatus.COMPLETED, None, result)

    async def _findings(self) -> tuple[Finding, ...]:
        if not traits.delivers_to(self.job, "problems"):
            return ()
        reported = self.report.findings if self.report else ()
        output = self._values.get("output", "")
        return await asyncio.to_thread(findings.gather, reported, output, self.job.project)

"""Hands a call to its tool, and holds the small tools: `monitor`, `setup_loop` and `report`."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from attrs import define, evolve, frozen

from kanna_ls.agents.interface import ToolResult, ToolSpec
from kanna_ls.chats.live_turn import Approve, LiveTurn
from kanna_ls.config import Config
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.results.job_status import JobStatus
from kanna_ls.jobs.runs.checks import RunChecks
from kanna_ls.jobs.runs.dispatcher import RunDispatcher
from kanna_ls.jobs.service import Jobs
from kanna_ls.jobs.tools.call import Call, tool_spec
from kanna_ls.jobs.tools.cron import CRON, CronTool
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import JobKind, Report
from kanna_ls.model.limits import one_line
from kanna_ls.model.spec import JobSpec, Mode
from kanna_ls.store.store import Store
from kanna_ls.syntax.checked import check_fields

DEFAULT_FILE = "PROGRESS.md"
_WHAT = (
    "The summary goes on the run's card. With `attention` the user is notified; without it they "
    "are not disturbed. Set it when you found something that they would want to know soon, such "
    "as a red build, though your own work went well."
)


@frozen
class MonitorArguments:
    command: Annotated[str, "Run by /bin/sh -c in the project"]
    prompt: Annotated[str, "What to do about an event. The lines are added to it"] = ""
    persistent: Annotated[bool, "Go on after an event, and a restart. Default: false"] = False


MONITOR = tool_spec(
    "monitor",
    MonitorArguments,
    """\
Run a script in the background, and get a turn in this chat whenever it prints a line to stdout. \
Silence costs nothing, so this is the way to follow a log, a build or a pull request: write the \
script so that it prints only when there is something to act on, and flushes each line \
(grep --line-buffered). Lines that come together arrive in one turn. It ends after the first event \
unless `persistent`. The `cron` tool lists, pauses and deletes it.""",
)


@frozen
class LoopArguments:
    goal: Annotated[str, "What must be true at the end, in full"]
    verify_command: Annotated[str, "Run by /bin/sh -c in the project. Exit code 0 means done"]
    tracking_file: Annotated[str, f"Where rounds keep their notes. Default: {DEFAULT_FILE}"] = ""
    max_rounds: Annotated[int | None, "A lower cap on the rounds than the configured one"] = None


SETUP_LOOP = tool_spec(
    "setup_loop",
    LoopArguments,
    """\
Finish a body of work that is too large for one context. After this turn, round follows round in \
this chat, each with a cleared context, until the verify command exits with 0. kanna-ls runs that \
command itself; it must fail now. A round knows only the goal, the command's output and the \
tracking file, so put the plan there. The loop also stops after three failed rounds in a row, at \
its cap, or when the user sends a message. End your turn after calling this.""",
)


REPORT = tool_spec(
    "report",
    Report,
    "Report the result of an unattended run: a turn that a job began, and not the user. "
    f"Call it once, before you finish. {_WHAT}",
)


@define(eq=False, repr=False)
class JobTools:
    specs: ClassVar[tuple[ToolSpec, ...]] = (CRON, MONITOR, SETUP_LOOP, REPORT)

    _store: Store
    _config: Config
    _cron: CronTool
    _jobs: Jobs
    _job_status: JobStatus
    _dispatcher: RunDispatcher
    _checks: RunChecks

    async def call(
        self, turn: LiveTurn, approve: Approve, name: str, arguments: Mapping[str, Any]
    ) -> ToolResult:
        try:
            return ToolResult(await self._answer(Call(self._store, turn, approve, name, arguments)))
        except UserError as error:
            fix = f"\nThe fix, as a typed line: {error.fix}" if error.fix else ""
            return ToolResult(error.message + fix, failed=True)

    async def _answer(self, call: Call) -> str:
        match call.name:
            case CRON.name:
                return await self._cron.call(call)
            case MONITOR.name:
                return await self._monitor(call)
            case SETUP_LOOP.name:
                return await self._setup_loop(call)
            case REPORT.name:
                return self._report(call)
        raise UserError("notFound", f"There is no tool {call.name}.")

    async def _monitor(self, call: Call) -> str:
        arguments = call.arguments(MonitorArguments)
        options = {"trigger": arguments.command}
        if not call.isolation:  # in a worktree each run has a session of its own
            options["context"] = "keep"
        if not arguments.persistent:
            options["runs"] = "1"
        instruction = (
            arguments.prompt.strip() or "Deal with this event, and tell the user what matters."
        )
        spec = call.as_continuation(JobSpec(instruction, Mode.INLINE, "", options))
        plan = await self._jobs.plan(call.chat, check_fields(spec, JobKind.MONITOR), call.origin)
        await call.require_approval(call.escalations(spec), f"On each event: {instruction}")
        return self._job_status.describe("Started", self._jobs.arm(plan, call.turn.reply_to))

    async def _setup_loop(self, call: Call) -> str:
        arguments = call.arguments(LoopArguments)
        most = self._config.settings.jobs.loop_rounds
        rounds = min(arguments.max_rounds or most, most)
        options = {"trigger": arguments.verify_command, "runs": str(rounds)}
        spec = call.as_continuation(JobSpec(arguments.goal.strip(), Mode.INLINE, "", options))
        origin = evolve(
            call.origin,
            tracking_file=arguments.tracking_file.strip() or DEFAULT_FILE,
            # Its rounds go on from this turn's work.
            folder_of=isolation.folder_id if (isolation := call.isolation) else None,
            subject=call.subject,
        )
        plan = await self._jobs.plan(call.chat, check_fields(spec, JobKind.LOOP), origin)
        await call.require_approval(call.escalations(spec), f"The goal: {spec.instruction}")
        assert call.turn.workspace is not None  # a turn has one before its agent starts
        if await self._checks.passes_before_loop(plan.job, call.turn.workspace):
            message = (
                "The verify command passes already. Give one that fails until the goal is met."
            )
            raise UserError("invalid", message)
        return self._job_status.describe("Started", self._jobs.arm(plan, call.turn.reply_to))

    def _report(self, call: Call) -> str:
        given = call.arguments(Report)
        if given.notes and len(given.notes) > traits.NOTES_CHARS:
            limit = f"{len(given.notes):,} characters, and the limit is {traits.NOTES_CHARS:,}"
            raise UserError(
                "tooLarge", f"Nothing is reported: the notes have {limit}. Shorten them."
            )
        report = evolve(given, blocked=one_line(given.blocked or "", traits.REASON_CHARS) or None)
        if not self._dispatcher.report(call.turn.request.run_id, report):
            raise UserError("invalid", "This turn is no job's run. Just tell the user.")
        if given.notes and (job := call.maker) and not traits.options_of(job).notes:
            return "Reported. The notes are not kept, because the job lacks the option `notes`."
        return "Reported."

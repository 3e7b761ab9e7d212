"""The `setup_loop` tool."""

from attrs import evolve, frozen

from kanna_ls.agents.interface import ToolSpec
from kanna_ls.config import JobSettings
from kanna_ls.jobs.runs.commands import JobCommands
from kanna_ls.jobs.service import Jobs
from kanna_ls.jobs.tools.call import Call
from kanna_ls.jobs.tools.schemas import number, schema, text
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import JobKind
from kanna_ls.model.spec import JobSpec, Mode
from kanna_ls.syntax.checked import check_fields

DEFAULT_FILE = "PROGRESS.md"

SPEC = ToolSpec(
    "setup_loop",
    """\
Finish a body of work that is too large for one context. After this turn, round follows round in \
this chat, each with a cleared context, until the verify command exits with 0. kanna-ls runs that \
command itself; it must fail now. A round knows only the goal, the command's output and the \
tracking file, so put the plan there. The loop also stops after three failed rounds in a row, at \
its cap, or when the user sends a message. End your turn after calling this.""",
    schema(
        ["goal", "verify_command"],
        goal=text("What must be true at the end, in full"),
        verify_command=text("Run by /bin/sh -c in the project. Exit code 0 means done"),
        tracking_file=text(f"Where the rounds keep their notes. Default: {DEFAULT_FILE}"),
        max_rounds=number("A lower cap on the rounds than the configured one"),
    ),
)


@frozen
class Arguments:
    goal: str
    verify_command: str
    tracking_file: str = ""
    max_rounds: int | None = None


async def call_setup_loop(
    call: Call, jobs: Jobs, commands: JobCommands, settings: JobSettings
) -> str:
    arguments = call.arguments(Arguments)
    rounds = min(arguments.max_rounds or settings.loop_rounds, settings.loop_rounds)
    options = {"trigger": arguments.verify_command, "runs": str(rounds)}
    spec = call.carrying_on(JobSpec(arguments.goal.strip(), Mode.INLINE, "", options))
    origin = evolve(
        call.origin,
        tracking_file=arguments.tracking_file.strip() or DEFAULT_FILE,
        # Its rounds go on from this turn's work.
        folder_of=confinement.folder_id if (confinement := call.confinement) else None,
    )
    plan = await jobs.plan(call.chat.id, check_fields(spec, JobKind.LOOP), origin)
    await call.require_approval(call.escalations(spec), f"The goal: {spec.instruction}")
    assert call.turn.workspace is not None  # a turn has one before its agent starts
    if (await commands.run_loop_check(plan.job, call.turn.workspace)).passed:
        message = "The verify command passes already. Give one that fails until the goal is met."
        raise UserError("invalid", message)
    return jobs.describe("Started", jobs.arm(plan, call.turn.reply_to))

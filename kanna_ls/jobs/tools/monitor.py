"""The `monitor` tool."""

from attrs import frozen

from kanna_ls.agents.interface import ToolSpec
from kanna_ls.jobs.service import Jobs
from kanna_ls.jobs.tools.call import Call
from kanna_ls.jobs.tools.schemas import flag, schema, text
from kanna_ls.model.job import JobKind
from kanna_ls.model.spec import JobSpec, Mode
from kanna_ls.syntax.checked import check_fields

SPEC = ToolSpec(
    "monitor",
    """\
Run a script in the background, and get a turn in this chat whenever it prints a line to stdout. \
Silence costs nothing, so this is the way to follow a log, a build or a pull request: write the \
script so that it prints only when there is something to act on, and flushes each line \
(grep --line-buffered). Lines that come together arrive in one turn. It ends after the first event \
unless `persistent`. The `cron` tool lists, pauses and deletes it.""",
    schema(
        ["command"],
        command=text("Run by /bin/sh -c in the project"),
        prompt=text("What to do about an event. The lines are added to it"),
        persistent=flag("Go on after an event, also after a restart. Default: false"),
    ),
)


@frozen
class Arguments:
    command: str
    prompt: str = ""
    persistent: bool = False


async def call_monitor(call: Call, jobs: Jobs) -> str:
    arguments = call.arguments(Arguments)
    options = {"trigger": arguments.command}
    if not call.confinement:  # in a worktree each run has a session of its own
        options["context"] = "keep"
    if not arguments.persistent:
        options["runs"] = "1"
    instruction = (
        arguments.prompt.strip() or "Deal with this event, and tell the user what matters."
    )
    spec = call.carrying_on(JobSpec(instruction, Mode.INLINE, "", options))
    plan = await jobs.plan(call.chat.id, check_fields(spec, JobKind.MONITOR), call.origin)
    await call.require_approval(call.escalations(spec), f"On each event: {instruction}")
    return jobs.describe("Started", jobs.arm(plan, call.turn.reply_to))

"""The `report` tool: how a run's result reaches a person who is away."""

from typing import Literal

from attrs import field, frozen

from kanna_ls.agents.interface import ToolSpec
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.runs.dispatcher import RunDispatcher
from kanna_ls.jobs.tools.call import Call
from kanna_ls.jobs.tools.schemas import flag, number, schema, text
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import Finding, Report

_WHAT = (
    "The summary goes on the run's card. With `attention` the user is notified; without it they "
    "are not disturbed. Set it when you found something that they would want to know soon, such "
    "as a red build, though your own work went well."
)

SPEC = ToolSpec(
    "report",
    "Report the result of an unattended run: a turn that a job began, and not the user. "
    f"Call it once, before you finish. {_WHAT}",
    schema(
        ["summary"],
        summary=text("The result, in one line"),
        attention=flag("A person should look at this. Default: false"),
        findings={
            "type": "array",
            "description": "Problems in files, which the editor can show in place",
            "items": schema(
                ["path", "line", "message"],
                path=text("Relative to the project"),
                line=number("From 1"),
                column=number("From 1"),
                message=text("What is wrong"),
                severity=text("Default: warning", "error", "warning", "info"),
            ),
        },
        notes=text("Only if you were told of notes: what the next run should know"),
        goal=text("Only while working on a goal, and only to end it", "met", "blocked"),
    ),
)


@frozen
class Arguments:
    summary: str
    attention: bool = False
    findings: list[Finding] = field(factory=list)
    goal: Literal["met", "blocked"] | None = None
    notes: str | None = None


def call_report(call: Call, dispatcher: RunDispatcher) -> str:
    given = call.arguments(Arguments)
    if given.notes and len(given.notes) > traits.NOTES_CHARS:
        limit = f"{len(given.notes):,} characters, and the limit is {traits.NOTES_CHARS:,}"
        raise UserError("tooLarge", f"Nothing is reported: the notes have {limit}. Shorten them.")
    report = Report(given.summary, given.attention, tuple(given.findings), given.goal, given.notes)
    if not dispatcher.report(call.turn.request.job_id or "", call.turn.request.run_id, report):
        raise UserError("invalid", "This turn is no job's run. Just tell the user.")
    if given.notes and (job := call.maker) and not traits.options_of(job).notes:
        return "Reported. The notes are not kept, because the job lacks the option `notes`."
    return "Reported."

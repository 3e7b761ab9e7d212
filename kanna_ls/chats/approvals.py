"""Asking whether a tool may run, and what the answer grants for good."""

import hashlib

from attrs import evolve

from kanna_ls.model.chat import Question, ToolUse
from kanna_ls.model.turn import Choice, Grant, QuestionItem

ALLOW, DENY = "Allow", "Deny"
ALLOW_FOR_CHAT, ALLOW_FOR_JOB = "Allow for this chat", "Allow for this job"


def grant_id(grant: Grant) -> str:
    return "grant-" + hashlib.sha256(repr((grant.kind, grant.command)).encode()).hexdigest()[:12]


def grant_words(grant: Grant) -> str:
    return "Edit the project's files" if grant.kind == "edits" else f"Run {grant.command}"


def question(tool: ToolUse, grant: Grant | None, for_good: str) -> Question:
    # A title may be cut short, and the user must see all that they allow.
    detail = "" if tool.diff or tool.input in tool.title else f"\n{tool.input}"
    choices = [Choice(ALLOW), Choice(DENY)]
    if grant:
        covered = "any edit of the project's files" if grant.kind == "edits" else "this command"
        choices.append(Choice(for_good, f"Do not ask again for {covered}"))
    item = QuestionItem("approval", f"Allow {tool.title}?{detail}", tuple(choices))
    return Question("approval", (item,), diff=tool.diff, tool=evolve(tool, diff=None), grant=grant)

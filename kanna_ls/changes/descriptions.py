"""A change's title and description, and the commit message that they make."""

import re
from collections.abc import Sequence

from attrs import evolve

from kanna_ls.changes import messages
from kanna_ls.model.change import Change, ChangeOrigin, RunResult
from kanna_ls.model.limits import one_line

TITLE_CHARS = 100
DESCRIPTION_CHARS = 8_000


def completed(
    result: RunResult, commits: Sequence[str], built_on: Change | None, origin: ChangeOrigin
) -> RunResult:
    """Fill in what the agent has not reported: from its commits, else from the instruction."""
    if built_on and origin.run_id is None:
        # A follow-up amends the same work.
        return evolve(built_on.run_result, failed=result.failed, check=result.check)
    subject, _, body = "\n\n".join(commits).partition("\n")
    title = (result.title or "").strip() or subject or _first_sentence(result.instruction or "")
    description = (result.description or "").strip() or body.strip()
    return evolve(
        result,
        title=one_line(title, TITLE_CHARS) or None,
        description=description[:DESCRIPTION_CHARS] or None,
        instruction=None if result.title or commits else result.instruction,
    )


def _first_sentence(text: str) -> str:
    """Return it without its full stop. One that is too long is cut at a clause, else at a word."""
    sentence = re.split(r"(?<!\b\w)[.!?](?:\s|$)|\n", text.strip(), maxsplit=1)[0]
    if len(sentence) <= TITLE_CHARS:
        return sentence
    start = sentence[:TITLE_CHARS]
    clause = re.match(r"(.{30,})[,;:] ", start)
    return clause[1] if clause else start.rsplit(" ", 1)[0] + "…"


def description(change: Change) -> str | None:
    result = change.run_result
    asked = result.instruction and f"The instruction was: {result.instruction}"
    return "\n\n".join(filter(None, [result.description or result.summary, asked])) or None


def commit_message(change: Change) -> str:
    return "\n\n".join(filter(None, [messages.title(change), description(change)]))

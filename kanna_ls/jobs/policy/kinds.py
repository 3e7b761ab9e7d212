"""How the kinds of job differ. Everything else about them is the same."""

from typing import Literal

from attrs import frozen

from kanna_ls.model.job import JobKind
from kanna_ls.model.limits import SESSION_TASKS


@frozen
class Kind:
    # What a card calls one run.
    noun: str
    # What `trigger=` is: a condition for each fire, the check that ends the job, or its source.
    command: Literal["trigger", "verify", "source"] = "trigger"
    # Each run follows the last at once, so no later tick makes up for one that went wrong.
    repeats: bool = False
    most_in_chat: int | None = None
    # It belongs to a conversation, so each of its turns is news there.
    is_conversational: bool = True


KINDS = {
    JobKind.CRON: Kind("Cron run", is_conversational=False),
    JobKind.TASK: Kind("Scheduled task", most_in_chat=SESSION_TASKS),
    JobKind.MONITOR: Kind("Monitor event", command="source", most_in_chat=SESSION_TASKS),
    JobKind.LOOP: Kind("Loop round", command="verify", repeats=True, most_in_chat=1),
    JobKind.GOAL: Kind("Goal turn", repeats=True),
}

"""The wording and buttons of a turn's entries, and the cards of changes."""

from datetime import datetime

from attrs import evolve

from kanna_ls.changes import messages
from kanna_ls.chats.live_turn import LiveTurn
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.model.change import Change
from kanna_ls.model.chat import Action, ChangeEntry, ErrorEntry, PlanEntry, ToolEntry, ToolUse
from kanna_ls.model.turn import Failure, PlanStep
from kanna_ls.store.store import Store
from kanna_ls.syntax.message import Clear, Compact

CONTINUE = "kanna.chat.continue"
REVOKE = "kanna.chat.revoke"
KEEP_JOBS = "kanna.chat.keepJobs"

_MARKS = {"pending": "[ ]", "running": "[>]", "completed": "[x]"}


def tool_words(tool: ToolUse) -> str:
    return f"{tool.title} (failed)" if tool.status == "failed" else tool.title


def cut_short(entry: ToolEntry) -> ToolEntry:
    """Mark a call that was still running when its turn ended."""
    tool = evolve(entry.tool, status="failed")
    return evolve(entry, tool=tool, text=tool_words(tool))


def plan(chat_id: str, steps: tuple[PlanStep, ...]) -> PlanEntry:
    lines = [f"{_MARKS[step.status]} {step.text}" for step in steps]
    return PlanEntry(chat_id, "\n".join(["Plan", *lines]), steps=steps)


def moment_words(at: datetime, now: datetime) -> str:
    local = at.astimezone()
    is_soon = abs((at - now).total_seconds()) < 20 * 3_600
    return f"{local:%H:%M %Z}" if is_soon else f"{local:%a} {local.day} {local:%b %H:%M %Z}"


def error(turn: LiveTurn, failure: Failure, now: datetime, *, is_last: bool) -> ErrorEntry:
    """Make a failed turn's card. Where waiting can help, it offers the user to go on."""
    request, resets_at = turn.request, failure.retry_at
    card = ErrorEntry(request.chat_id, failure.message, resumes_at=resets_at)
    can_go_on = turn.reached_agent and not isinstance(request.work, Clear | Compact)
    if not (can_go_on and is_last and request.is_users):
        return card
    which = {"chatId": card.chat_id, "entryId": card.id}
    buttons = []
    if resets_at:
        title = f"Continue at {moment_words(resets_at, now)}"
        buttons.append(Action(title, CONTINUE, which | {"atReset": True}))
    if resets_at or failure.is_transient:
        buttons.append(Action("Try again", CONTINUE, which))
    return evolve(card, actions=tuple(buttons))


def _card_id(change_id: str) -> str:
    return f"entry-{change_id}"


def draw_change(store: Store, transcripts: Transcripts, change: Change) -> None:
    """Write or update the change's one card, in the chat that made it."""
    origin, text, actions = change.origin, messages.text(change), messages.actions(change)
    if card := store.entries.find(_card_id(change.id)):
        if (card.text, card.actions) != (text, actions):
            transcripts.save(evolve(card, text=text, actions=actions))
    elif store.chats.find(origin.chat_id):
        new = ChangeEntry(
            origin.chat_id, text, actions=actions, reply_to=origin.reply_to, change_id=change.id
        )
        transcripts.add(evolve(new, id=_card_id(change.id)))


def disarm_change(store: Store, transcripts: Transcripts, change_id: str) -> None:
    """Take the buttons off the card of a change that is no longer kept."""
    if card := store.entries.find(_card_id(change_id)):
        transcripts.save(evolve(card, actions=()))

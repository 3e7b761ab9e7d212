"""What the last host left unfinished in the chats."""

from attrs import evolve

from kanna_ls.chats.questions import Questions
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.model.chat import (
    AssistantEntry,
    ChatStatus,
    ErrorEntry,
    QuestionEntry,
    ThinkingEntry,
    ToolEntry,
    UserEntry,
)
from kanna_ls.store.store import Store

CUT_OFF = "This turn was cut off when the kanna-ls host stopped. It was not sent again."


def close_cut_off(store: Store, transcripts: Transcripts, questions: Questions) -> list[UserEntry]:
    """Fail the turns that had begun. Returns the messages that are still queued."""
    queued = []
    with store.transaction():
        for chat in store.chats.busy():
            store.chats.save(evolve(chat, status=ChatStatus.IDLE, active_permissions=None))
        for turn in store.turns.running():
            store.turns.save(evolve(turn, state="failed", finished_at=transcripts.now()))
        for entry in store.entries.unfinished():
            if store.chats.find(entry.chat_id) is None:
                continue
            match entry:
                case UserEntry(state="queued"):
                    queued.append(entry)
                case UserEntry(steered=True):
                    transcripts.save(evolve(entry, state="failed"))
                case UserEntry():
                    transcripts.add(ErrorEntry(entry.chat_id, CUT_OFF, reply_to=entry.id))
                    transcripts.save(evolve(entry, state="failed", actions=()))
                    transcripts.mark_unread(entry.chat_id)
                case ToolEntry():
                    transcripts.save(evolve(entry, tool=evolve(entry.tool, status="failed")))
                case AssistantEntry() | ThinkingEntry():
                    transcripts.save(evolve(entry, state="done"))
                # A question about trust, a line or a forge's text needs no agent, and stays.
                case QuestionEntry(question=it) if not (
                    it.type == "trust" or it.is_of_line or it.job_id
                ):
                    questions.withdraw(entry.id)
    return queued

"""Chats and their entries on the wire."""

from collections.abc import Sequence

from kanna_ls.chats.approvals import grant_id, grant_words
from kanna_ls.chats.cards import REVOKE
from kanna_ls.model import chat as model
from kanna_ls.model.chat import Action, Chat
from kanna_ls.model.turn import Grant
from kanna_ls.server.views.common import actions, mirror
from kanna_ls.server.wire import chats as wire


def _grant(chat_id: str, it: Grant) -> wire.Grant:
    withdraw = Action("Withdraw", REVOKE, {"chatId": chat_id, "grantId": grant_id(it)})
    return wire.Grant(grant_id(it), grant_words(it), actions((withdraw,)))


def chat(it: Chat) -> wire.Chat:
    return mirror(
        wire.Chat,
        it,
        title=it.title or "New chat",
        context=wire.Context(it.context_used, it.context_window),
        grants=[_grant(it.id, each) for each in it.grants],
    )


def _parts(text: str, warnings: Sequence[str] = ()) -> dict[str, str]:
    """Split a card into its first line, and the rest without its warnings."""
    before, _, after = text.rpartition("\n".join(["", *warnings])) if warnings else (text, "", "")
    headline, _, detail = (before + after).partition("\n")
    return {"headline": headline, "detail": detail}


def _question(it: model.Question) -> wire.Question:
    items = [mirror(wire.QuestionItem, item, **_parts(item.text)) for item in it.items]
    return mirror(wire.Question, it, items=items, reason=it.reason or None)


def entry(it: model.Entry) -> wire.Entry:
    """Flatten an entry, since the wire has one object for every kind."""
    own: dict[str, object] = {"format": "markdown" if model.is_markdown(it) else "plain"}
    match it:
        case model.UserEntry():
            own["steered"] = it.steered and not it.withdrawn
            own["attachments"] = list(it.attachments) or None
            # A client knows a repair as the user's own message.
            own["origin"] = "run" if it.origin == "run" else "user"
        case model.QuestionEntry(question=question):
            own |= {"type": question.type, "state": question.state, "question": _question(question)}
        case model.ChangeEntry() | model.CronErrorEntry():
            own |= _parts(it.text)
        case model.CronArmedEntry() | model.RunEntry():
            own |= {**_parts(it.text, it.warnings), "warnings": list(it.warnings) or None}
        case model.NoticeEntry(is_status=True):
            own["type"] = "status"
    return mirror(wire.Entry, it, **own)

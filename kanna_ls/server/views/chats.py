"""A chat on the wire."""

from kanna_ls.chats.approvals import grant_id, grant_words
from kanna_ls.chats.cards import REVOKE
from kanna_ls.model.chat import Action, Chat
from kanna_ls.model.turn import Grant
from kanna_ls.server.views.common import actions
from kanna_ls.server.wire import chats as wire


def _grant(chat_id: str, it: Grant) -> wire.Grant:
    withdraw = Action("Withdraw", REVOKE, {"chatId": chat_id, "grantId": grant_id(it)})
    return wire.Grant(grant_id(it), grant_words(it), actions((withdraw,)))


def chat(it: Chat) -> wire.Chat:
    return wire.Chat(
        id=it.id,
        project=it.project,
        title=it.title or "New chat",
        provider=it.provider,
        model=it.model,
        permissions=it.permissions.value,
        status=it.status.value,
        archived=it.archived,
        unread=it.unread,
        has_active_job=it.has_active_job,
        context=wire.Context(it.context_used, it.context_window),
        job_id=it.job_id,
        created_at=it.created_at.isoformat(),
        updated_at=it.updated_at.isoformat(),
        effort=it.effort,
        active_permissions=it.active_permissions.value if it.active_permissions else None,
        grants=[_grant(it.id, each) for each in it.grants],
        job_title=it.job_title,
        run_label=it.run_label,
    )

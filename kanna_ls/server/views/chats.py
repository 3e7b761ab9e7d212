"""A chat on the wire."""

from kanna_ls.model.chat import Chat
from kanna_ls.server.wire import chats as wire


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
    )

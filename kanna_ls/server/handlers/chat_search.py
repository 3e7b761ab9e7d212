"""Finding a chat or a message, and taking a chat elsewhere."""

from kanna_ls.chats.chats import Chats
from kanna_ls.dispatch import Dispatcher
from kanna_ls.projects.projects import resolve_filter
from kanna_ls.server.client import Client
from kanna_ls.server.handlers.paging import page_size
from kanna_ls.server.routes import request
from kanna_ls.server.views.chats import chat as chat_view
from kanna_ls.server.wire import chats as wire
from kanna_ls.store.search import search as search_entries
from kanna_ls.store.store import Store


@request("kanna/chat/get")
async def get(given: wire.OfChat, client: Client, store: Store, chats: Chats) -> wire.FoundChat:
    chat = store.chats.by_prefix(given.chat_id)
    return wire.FoundChat(chat_view(chat), await chats.resume_command(chat, client.environment))


@request("kanna/chat/search")
async def search(given: wire.ChatSearch, store: Store) -> wire.Matches:
    found = await search_entries(
        store, given.query, resolve_filter(given.project), page_size(given.limit)
    )
    return wire.Matches(
        [
            wire.Match(
                chat_id=each.chat_id,
                entry_id=each.entry_id,
                text=each.excerpt,
                seq=each.seq,
                at=each.at.isoformat(),
                title=each.title or "New chat",
                project=each.project,
            )
            for each in found
        ]
    )


@request("kanna/chat/fork")
async def fork(
    given: wire.ChatFork, client: Client, store: Store, dispatcher: Dispatcher
) -> wire.Forked:
    chat, text = await dispatcher.fork(
        given.chat_id, given.entry_id, given.text, client.environment
    )
    return wire.Forked(chat_view(store.chats.get(chat.id)), text)

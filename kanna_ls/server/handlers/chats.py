"""`kanna/chat/*`."""

import json

from kanna_ls.agents.interface import Attachment, Excerpt, Image
from kanna_ls.chats import cards
from kanna_ls.chats.attachments import ByPath, Offered
from kanna_ls.chats.chats import ChatPatch, Chats
from kanna_ls.chats.markdown import as_markdown, markdown_page, markdown_pieces
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.chats.turn_setup import TurnSetup
from kanna_ls.chats.turns import Turns
from kanna_ls.dispatch import Dispatcher
from kanna_ls.dispatch.chat_settings import ChatSettings
from kanna_ls.events import CHAT_CHANGED, CHAT_REMOVED, ENTRY_SAVED, TEXT_STREAMED, StreamedText
from kanna_ls.model import actions
from kanna_ls.model.chat import Chat, Entry
from kanna_ls.model.errors import UserError
from kanna_ls.model.turn import McpServer
from kanna_ls.projects.projects import resolve, resolve_filter
from kanna_ls.server.client import Client, Clients
from kanna_ls.server.codec import Encoded, page_size
from kanna_ls.server.markdown_pages import show_page
from kanna_ls.server.routes import command, listener, notification, request
from kanna_ls.server.views.chats import chat as chat_view
from kanna_ls.server.views.chats import entry as entry_view
from kanna_ls.server.views.common import mirror
from kanna_ls.server.wire import chats as wire
from kanna_ls.server.wire.common import Done
from kanna_ls.store.search import search as search_entries
from kanna_ls.store.store import Store

_ENTRY = notification("kanna/chat/entry", wire.ChatEntry)
_DELTA = notification("kanna/chat/delta", wire.ChatDelta)
_CHANGED = notification("kanna/chat/changed", wire.OneChat)
_REMOVED = notification("kanna/chat/removed", wire.ChatId)
_SHOW = notification("kanna/chat/show", wire.ChatId)


@request("kanna/chat/create")
async def create(given: wire.ChatCreate, client: Client, chats: Chats) -> wire.OneChat:
    chat = await chats.create(
        resolve(given.project),
        client.environment,
        title=given.title,
        provider=given.provider,
        model=given.model,
        permissions=given.permissions,
        effort=given.effort,
    )
    return wire.OneChat(chat_view(chat))


@request("kanna/chat/list")
def list_chats(given: wire.ChatList, store: Store) -> wire.ChatPage:
    chats, cursor = store.chats.page(
        resolve_filter(given.project),
        given.archived,
        given.before,
        page_size(given.limit),
        spawned=given.spawned,
        job_id=given.job_id,
    )
    return wire.ChatPage([chat_view(each) for each in chats], cursor)


@request("kanna/chat/open")
def open_chat(
    given: wire.ChatOpen, client: Client, store: Store, transcripts: Transcripts
) -> wire.OpenedChat:
    """Return the last page and subscribe. It never waits, so nothing can come between the two."""
    chat = store.chats.get(given.chat_id)
    entries, cursor = transcripts.page(chat.id, None, page_size(given.limit))
    chat = transcripts.mark_read(chat)
    client.open_chats.add(chat.id)
    client.offer_environment(chat.project)
    return wire.OpenedChat(chat_view(chat), [entry_view(each) for each in entries], cursor)


@request("kanna/chat/history")
def history(given: wire.ChatHistory, store: Store, transcripts: Transcripts) -> wire.EntryPage:
    chat = store.chats.get(given.chat_id)
    entries, cursor = transcripts.page(chat.id, given.before, page_size(given.limit))
    return wire.EntryPage([entry_view(each) for each in entries], cursor)


@request("kanna/chat/close")
def close(given: wire.OfChat, client: Client) -> Done:
    client.open_chats.discard(given.chat_id)
    return Done()


def offered(given: wire.Attachment) -> Offered:
    match given.path, given.data, given.text:
        case str(path), None, None if path:
            return ByPath(path)
        case None, str(data), None:
            return Image("", given.media_type or "", data)
        case None, None, str(text):
            return Excerpt(given.label or "Text", text)
    raise UserError("invalid", "An attachment has one of path, data or text.", field="attachments")


def _attachment(it: Attachment) -> wire.Attachment:
    if isinstance(it, Excerpt):
        return wire.Attachment(label=it.label, text=it.text)
    return wire.Attachment(label=it.label, media_type=it.media_type, data=it.base64)


@request("kanna/chat/send")
@command(actions.SEND)
async def send(given: wire.ChatSend, client: Client, dispatcher: Dispatcher) -> wire.Sent:
    entry = await dispatcher.send(
        given.chat_id,
        given.text,
        given.message_id,
        client.environment,
        steer=bool(given.steer),
        offered=[offered(each) for each in given.attachments or ()],
    )
    return wire.Sent(entry.id)


@request("kanna/chat/answer")
@command(actions.ANSWER)
async def answer(given: wire.ChatAnswer, client: Client, dispatcher: Dispatcher) -> wire.Answered:
    accepted = await dispatcher.answer(
        given.chat_id, given.entry_id, given.answers, given.reason or "", client.environment
    )
    return wire.Answered(accepted)


@command(cards.CONTINUE)
def go_on(given: wire.ChatContinue, client: Client, store: Store, turns: Turns) -> wire.Sent:
    chat = store.chats.get(given.chat_id)
    client.offer_environment(chat.project)
    message = turns.resumes.request(chat.id, given.entry_id, at_reset=given.at_reset)
    return wire.Sent(message.id)


@request("kanna/chat/cancel")
@command(actions.CANCEL)
def cancel(given: wire.ChatCancel, store: Store, turns: Turns) -> Done:
    turns.cancel(store.chats.get(given.chat_id).id, given.entry_id)
    return Done()


def _mcp_server(given: wire.McpServer) -> McpServer:
    if not given.name.strip() or bool(given.command) == bool(given.url):
        message = "An MCP server has a name, and either a command or a url."
        raise UserError("invalid", message, field="mcpServers")
    return McpServer(
        given.name,
        tuple(given.command or ()),
        tuple((given.env or {}).items()),
        given.url,
        tuple((given.headers or {}).items()),
    )


@request("kanna/chat/update")
def update(given: wire.ChatUpdate, settings: ChatSettings, setup: TurnSetup) -> wire.OneChat:
    servers = tuple(map(_mcp_server, given.mcp_servers or ()))
    patch = mirror(ChatPatch, given, revoke=tuple(given.revoke or ()))
    chat = settings.update(given.chat_id, patch)
    if given.mcp_servers is not None:
        setup.mcp_servers[chat.id] = servers
    return wire.OneChat(chat_view(chat))


@command(cards.REVOKE)
def revoke(given: wire.ChatRevoke, chats: Chats) -> wire.OneChat:
    return wire.OneChat(chat_view(chats.update(given.chat_id, ChatPatch(revoke=(given.grant_id,)))))


@command(cards.KEEP_JOBS)
async def keep_jobs(given: wire.ChatKeepJobs, client: Client, settings: ChatSettings) -> Done:
    kept = {each.job_id: (each.provider, each.model or None) for each in given.jobs}
    await settings.keep_jobs(given.chat_id, given.entry_id, kept, client.environment)
    return Done()


@request("kanna/chat/delete")
async def delete(given: wire.OfChat, dispatcher: Dispatcher) -> Done:
    await dispatcher.delete_chat(given.chat_id)
    return Done()


@request("kanna/chat/export")
async def export(
    given: wire.ChatExport, store: Store, transcripts: Transcripts
) -> wire.ExportedChat | Encoded:
    chat = store.chats.get(given.chat_id)
    transcripts.save_streams(chat.id)
    if given.paged or given.after:
        return wire.ExportedChat(*await markdown_page(store, chat, given.after))
    pieces = [json.dumps(text)[1:-1].encode() async for text, _ in markdown_pieces(store, chat)]
    return Encoded([b'{"text":"', *pieces, b'"}'])


@command(actions.SHOW_CHAT)
async def show(given: wire.OfChat, client: Client, store: Store, transcripts: Transcripts) -> Done:
    chat = store.chats.get(given.chat_id)
    if not client.is_native:
        transcripts.mark_read(chat)
        transcripts.save_streams(chat.id)
    await show_chat(client, store, chat)
    return Done()


async def show_chat(client: Client, store: Store, chat: Chat) -> None:
    if client.is_native:
        client.notify(_SHOW, wire.ChatId(chat.id))
    else:
        await show_page(client, chat.title, await as_markdown(store, chat))


@listener(ENTRY_SAVED)
def entry_saved(entry: Entry, clients: Clients) -> None:
    chat_id = entry.chat_id
    clients.notify_readers(chat_id, _ENTRY, lambda: wire.ChatEntry(chat_id, entry_view(entry)))


@listener(TEXT_STREAMED)
def text_streamed(event: StreamedText, clients: Clients) -> None:
    delta = wire.ChatDelta(event.chat_id, event.entry_id, event.text)
    clients.notify_readers(event.chat_id, _DELTA, lambda: delta)


@listener(CHAT_CHANGED)
def chat_changed(chat: Chat, clients: Clients) -> None:
    clients.notify_all(_CHANGED, lambda: wire.OneChat(chat_view(chat)))


@listener(CHAT_REMOVED)
def chat_removed(chat: Chat, clients: Clients) -> None:
    for client in clients:
        client.open_chats.discard(chat.id)
    clients.notify_all(_REMOVED, lambda: wire.ChatId(chat.id))


@request("kanna/chat/get")
async def get(given: wire.OfChat, client: Client, store: Store, chats: Chats) -> wire.FoundChat:
    chat = store.chats.by_prefix(given.chat_id)
    resume_command = await chats.resume_command(chat, client.environment)
    return wire.FoundChat(chat_view(store.chats.get(chat.id)), resume_command)


@request("kanna/chat/search")
async def search(given: wire.ChatSearch, store: Store) -> wire.Matches:
    found = await search_entries(
        store, given.query, resolve_filter(given.project), page_size(given.limit)
    )
    return wire.Matches([mirror(wire.Match, it, title=it.title or "New chat") for it in found])


@request("kanna/chat/fork")
async def fork(
    given: wire.ChatFork, client: Client, store: Store, dispatcher: Dispatcher
) -> wire.Forked:
    chat, text, attached = await dispatcher.fork(
        given.chat_id, given.entry_id, given.text, client.environment
    )
    return wire.Forked(chat_view(store.chats.get(chat.id)), text, [*map(_attachment, attached)])

"""`kanna/chat/*`."""

from kanna_ls.chats.markdown import as_markdown
from kanna_ls.model import actions
from kanna_ls.projects.projects import resolve, resolve_filter
from kanna_ls.server import pages, views
from kanna_ls.server.client import Client
from kanna_ls.server.handlers.paging import page_size
from kanna_ls.server.routes import command, request
from kanna_ls.server.wire import params, results


@request("kanna/chat/create")
async def create(client: Client, given: params.ChatCreate) -> results.OneChat:
    chat = await client.core.machinery.chats.create(
        resolve(given.project),
        client.environment,
        title=given.title,
        provider=given.provider,
        model=given.model,
        permissions=given.permissions,
    )
    return results.OneChat(views.chat(chat))


@request("kanna/chat/list")
def list_chats(client: Client, given: params.ChatList) -> results.ChatPage:
    chats, cursor = client.core.store.chats.page(
        resolve_filter(given.project),
        given.archived,
        given.before,
        page_size(given.limit),
        spawned=given.spawned,
    )
    return results.ChatPage([views.chat(each) for each in chats], cursor)


@request("kanna/chat/open")
def open_chat(client: Client, given: params.ChatOpen) -> results.OpenedChat:
    """It never waits, so nothing can come between the page and the subscription."""
    core = client.core
    chat = core.store.chats.get(given.chat_id)
    entries, cursor = core.services.transcripts.page(chat.id, None, page_size(given.limit))
    chat = core.services.transcripts.mark_read(chat)
    client.subscribe(chat.id)
    client.offer_environment(chat.project)
    return results.OpenedChat(views.chat(chat), [views.entry(each) for each in entries], cursor)


@request("kanna/chat/history")
def history(client: Client, given: params.ChatHistory) -> results.EntryPage:
    chat = client.core.store.chats.get(given.chat_id)
    transcripts = client.core.services.transcripts
    entries, cursor = transcripts.page(chat.id, given.before, page_size(given.limit))
    return results.EntryPage([views.entry(each) for each in entries], cursor)


@request("kanna/chat/close")
def close(client: Client, given: params.OfChat) -> results.Done:
    client.unsubscribe(given.chat_id)
    return results.Done()


@request("kanna/chat/send")
@command(actions.SEND)
async def send(client: Client, given: params.ChatSend) -> results.Sent:
    entry = await client.core.dispatcher.send(
        given.chat_id, given.text, given.message_id, client.environment
    )
    return results.Sent(entry.id)


@request("kanna/chat/answer")
@command(actions.ANSWER)
def answer(client: Client, given: params.ChatAnswer) -> results.Answered:
    questions = client.core.services.questions
    return results.Answered(questions.answer(given.chat_id, given.entry_id, given.answers))


@request("kanna/chat/cancel")
@command(actions.CANCEL)
def cancel(client: Client, given: params.ChatCancel) -> results.Done:
    chat = client.core.store.chats.get(given.chat_id)
    client.core.machinery.turns.cancel(chat.id, given.entry_id)
    return results.Done()


@request("kanna/chat/update")
def update(client: Client, given: params.ChatUpdate) -> results.OneChat:
    chat = client.core.dispatcher.update_chat(
        given.chat_id,
        title=given.title,
        archived=given.archived,
        unread=given.unread,
        provider=given.provider,
        model=given.model,
        permissions=given.permissions,
    )
    return results.OneChat(views.chat(chat))


@request("kanna/chat/delete")
async def delete(client: Client, given: params.OfChat) -> results.Done:
    await client.core.dispatcher.delete_chat(given.chat_id)
    return results.Done()


@request("kanna/chat/export")
async def export(client: Client, given: params.OfChat) -> results.Exported:
    store = client.core.store
    return results.Exported(await as_markdown(store, store.chats.get(given.chat_id)))


@command(actions.SHOW_CHAT)
async def show(client: Client, given: params.OfChat) -> results.Done:
    await pages.show_chat(client, client.core.store.chats.get(given.chat_id))
    return results.Done()

"""`kanna/change/*`, and the buttons of a change."""

from lsprotocol import types

from kanna_ls.changes import messages
from kanna_ls.changes.service import Changes
from kanna_ls.chats.cards import disarm_change, draw_change
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.dispatch import Dispatcher
from kanna_ls.events import CHANGE_REMOVED, CHANGE_SAVED
from kanna_ls.jobs.service import Jobs
from kanna_ls.model.change import Change
from kanna_ls.model.errors import UserError
from kanna_ls.model.popup import Popup
from kanna_ls.projects.projects import resolve_filter
from kanna_ls.publishing.service import Publisher, Request
from kanna_ls.server import popups
from kanna_ls.server.client import Client, Clients
from kanna_ls.server.codec import page_size
from kanna_ls.server.handlers.chats import show_chat
from kanna_ls.server.markdown_pages import show_page
from kanna_ls.server.routes import command, listener, notification, request
from kanna_ls.server.views import changes as views
from kanna_ls.server.views.jobs import JobViews
from kanna_ls.server.wire import changes as wire
from kanna_ls.server.wire.chats import ChatId
from kanna_ls.server.wire.common import Done
from kanna_ls.server.wire.jobs import OneRun
from kanna_ls.store.store import Store

_CHANGED = notification("kanna/change/changed", wire.OneChange)
_SHOW = notification("kanna/change/show", wire.ChangeId)

_HOW_TO_ASK = (
    "Write what you want as a message in this file, and choose Ask for changes with the cursor"
    " on it."
)


@request("kanna/change/list")
def list_changes(
    given: wire.ChangeList, client: Client, store: Store, jobs: Jobs
) -> wire.ChangePage:
    job_id, project = given.job_id, resolve_filter(given.project)
    # A change outlives even the record of its job.
    if job_id is not None and not store.changes.page(None, 1, job_id=job_id)[0]:
        job_id = jobs.find(job_id, [project] if project else client.roots).id
    wanted = {"project": project, "job_id": job_id, "chat_id": given.chat_id, "state": given.state}
    found, cursor = store.changes.page(given.before, page_size(given.limit), **wanted)
    return wire.ChangePage([views.change(each) for each in found], cursor)


@request("kanna/change/get")
async def get(given: wire.ChangeGet, store: Store, changes: Changes) -> wire.ChangeDiff:
    if given.brief:
        return wire.ChangeDiff(views.change(store.changes.get(given.change_id)), "", None, None)
    change, reading = await changes.read(given.change_id, given.path)
    return wire.ChangeDiff(views.change(change), reading.diff, reading.before, reading.after)


@command(messages.SHOW)
async def show(given: wire.OfChange, client: Client, store: Store, changes: Changes) -> Done:
    if client.is_native:
        client.notify(_SHOW, wire.ChangeId(store.changes.get(given.change_id).id))
    else:
        change, reading = await changes.read(given.change_id, None)
        await show_page(client, change.id, views.page(change, reading.diff), ".diff")
    return Done()


def _done(client: Client, change: Change) -> wire.Change:
    """Return the change's view, and tell a plain editor what happened, since it shows no card."""
    if not client.is_native:
        popups.show(client, Popup("info", messages.headline(change)))
    return views.change(change)


async def _is_confirmed(client: Client, verb: str, change: Change, warning: str | None) -> bool:
    """Ask a plain editor's user, if there is a reason. A native client does that itself."""
    if client.is_native or not (warning and client.can("window.show_message")):
        return True
    choices = [types.MessageActionItem(it) for it in (f"{verb} anyway", "Cancel")]
    text = popups.escape_links(f"{verb} {change.id}? {warning}")
    question = types.ShowMessageRequestParams(types.MessageType.Warning, text, choices)
    answer = await client.ask(types.WINDOW_SHOW_MESSAGE_REQUEST, question)
    return answer is not None and answer.get("title") == choices[0].title


@request("kanna/change/apply")
async def apply(given: wire.OfChange, client: Client, changes: Changes) -> wire.OneChange:
    return wire.OneChange(_done(client, await changes.apply(given.change_id)))


@command(messages.APPLY)
async def press_apply(
    given: wire.OfChange, client: Client, store: Store, changes: Changes
) -> wire.OneChange:
    change = store.changes.get(given.change_id)
    if not await _is_confirmed(client, "Apply", change, messages.apply_warning(change)):
        return wire.OneChange(views.change(change))
    return await apply(given, client, changes)


@request("kanna/change/revert")
@command(messages.REVERT)
async def revert(given: wire.OfChange, client: Client, changes: Changes) -> wire.OneChange:
    return wire.OneChange(_done(client, await changes.revert(given.change_id)))


@request("kanna/change/discard")
@command(messages.DISCARD)
async def discard(given: wire.OfChange, client: Client, changes: Changes) -> wire.OneChange:
    return wire.OneChange(_done(client, await changes.discard(given.change_id)))


@request("kanna/change/branch")
@command(messages.BRANCH)
async def branch(given: wire.ChangeBranch, client: Client, changes: Changes) -> wire.ChangeBranched:
    change = await changes.branch(given.change_id, given.name)
    return wire.ChangeBranched(_done(client, change), change.branch or "")


@request("kanna/change/update")
@command(messages.UPDATE)
async def update(
    given: wire.OfChange, client: Client, store: Store, changes: Changes, jobs: Jobs, runs: JobViews
) -> OneRun:
    change = store.changes.get(given.change_id)
    client.offer_environment(change.project)
    return OneRun(runs.run(jobs.update_change(await changes.rebased(change))))


@request("kanna/change/publish")
async def publish(
    given: wire.ChangePublish, client: Client, publisher: Publisher
) -> wire.OneChange:
    request = Request(True, given.draft, given.base, client.environment)
    return wire.OneChange(_done(client, await publisher.publish(given.change_id, request)))


@command(messages.PUBLISH)
async def press_publish(
    given: wire.ChangePublish, client: Client, store: Store, publisher: Publisher
) -> wire.OneChange:
    change = store.changes.get(given.change_id)
    if not await _is_confirmed(client, "Publish", change, messages.publish_warning(change)):
        return wire.OneChange(views.change(change))
    return await publish(given, client, publisher)


@request("kanna/change/delete")
async def delete(given: wire.OfChange, changes: Changes) -> Done:
    await changes.delete(given.change_id)
    return Done()


@request("kanna/change/ask")
async def ask(given: wire.ChangeAsk, client: Client, dispatcher: Dispatcher) -> ChatId:
    return ChatId(await dispatcher.ask_for_changes(given.change_id, given.text, client.environment))


@command(messages.ASK)
async def ask_and_show(
    given: wire.ChangeAsk, client: Client, store: Store, dispatcher: Dispatcher
) -> ChatId:
    if given.text is None and not client.is_native:
        raise UserError("invalid", _HOW_TO_ASK, field="text")
    asked = await ask(given, client, dispatcher)
    await show_chat(client, store, store.chats.get(asked.chat_id))
    return asked


@listener(CHANGE_SAVED)
def change_saved(change: Change, clients: Clients) -> None:
    clients.notify_all(_CHANGED, lambda: wire.OneChange(views.change(change)))


@listener(CHANGE_SAVED)
def draw_card(change: Change, store: Store, transcripts: Transcripts) -> None:
    draw_change(store, transcripts, change)


@listener(CHANGE_REMOVED)
def disarm_card(change_id: str, store: Store, transcripts: Transcripts) -> None:
    disarm_change(store, transcripts, change_id)

"""`kanna/inbox/*`, and dismissing findings."""

from datetime import datetime

from kanna_ls.changes.service import Changes
from kanna_ls.chats.markdown import escaped
from kanna_ls.events import INBOX_CHANGED
from kanna_ls.jobs.results.inbox import messages
from kanna_ls.jobs.results.inbox.service import Inbox
from kanna_ls.jobs.service import Jobs
from kanna_ls.model import actions
from kanna_ls.model.inbox import InboxItem
from kanna_ls.projects.projects import resolve_filter
from kanna_ls.server.client import Client, Clients
from kanna_ls.server.markdown_pages import show_page
from kanna_ls.server.routes import command, listener, notification, request
from kanna_ls.server.views.common import actions as action_views
from kanna_ls.server.views.common import current_views, mirror
from kanna_ls.server.wire import inbox as wire
from kanna_ls.server.wire.common import Done, ProjectFilter
from kanna_ls.server.wire.jobs import OfJob
from kanna_ls.store.store import Store

_CHANGED = notification("kanna/inbox/changed", wire.InboxChanged)
_SHOW = notification("kanna/inbox/show", wire.InboxShow)


def _view(item: InboxItem, inbox: Inbox) -> wire.InboxItem:
    view = inbox.word(item)
    return mirror(
        wire.InboxItem,
        item,
        chat_id=item.chat_id if view.has_chat else None,
        level=item.kind.level,
        title=view.title,
        detail=view.detail,
        verdict=view.verdict,
        text=view.text,
        actions=action_views(view.actions),
    )


@request("kanna/inbox/list")
async def list_items(given: ProjectFilter, inbox: Inbox, changes: Changes) -> wire.InboxItems:
    await changes.refresh()
    project = resolve_filter(given.project)
    views = await current_views(lambda item: _view(item, inbox), lambda: inbox.items(project))
    return wire.InboxItems(views, messages.summary(inbox.items(project)))


@request("kanna/inbox/dismiss")
@command(actions.DISMISS)
def dismiss(given: wire.InboxDismiss, inbox: Inbox) -> wire.Dismissed:
    return wire.Dismissed(inbox.dismiss(given.item_id, resolve_filter(given.project)))


@command(actions.SHOW_INBOX)
async def show(given: ProjectFilter, client: Client, inbox: Inbox, changes: Changes) -> Done:
    if client.is_native:
        client.notify(_SHOW, wire.InboxShow(resolve_filter(given.project)))
    else:
        await show_page(client, "inbox", _page(await list_items(given, inbox, changes)))
    return Done()


def _page(listed: wire.InboxItems) -> str:
    if not listed.items:
        return "# Inbox\n\nNothing needs you.\n"
    sections = [
        f"# Inbox: {listed.summary}",
        "To act on an item, use the code actions in a `.kanna` file of its project.",
    ]
    for item in listed.items:
        lines = [f"{escaped(line)}  " for line in item.text.splitlines()]
        when = f"{datetime.fromisoformat(item.at).astimezone():%Y-%m-%d %H:%M %Z}"
        place = escaped(" · ".join(filter(None, [item.project, item.job_id, when])))
        sections.append("\n".join([f"## {escaped(item.title)}", "", *lines, place]))
    return "\n\n".join(sections) + "\n"


@command(actions.DISMISS_FINDINGS)
def dismiss_findings(given: OfJob, store: Store, jobs: Jobs) -> Done:
    store.findings.replace(jobs.find(given.job_id), ())
    return Done()


@listener(INBOX_CHANGED)
def inbox_changed(_: None, clients: Clients) -> None:
    clients.notify_all(_CHANGED, wire.InboxChanged)

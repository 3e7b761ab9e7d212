"""The menu of Ctrl-O: the buttons of cards, jobs and pop-ups."""

from collections.abc import Iterable
from functools import partial

from attrs import evolve

from kanna_ls.changes import messages as change_wording
from kanna_ls.clients.chat.menus import Menu, Row
from kanna_ls.clients.chat.session import Session
from kanna_ls.clients.cli.jobs import job_title
from kanna_ls.clients.review import UNDO_CAUTION, description, file_lines
from kanna_ls.model import actions
from kanna_ls.model.limits import one_line
from kanna_ls.server.wire.changes import ChangeDiff
from kanna_ls.server.wire.common import Action
from kanna_ls.server.wire.inbox import InboxItem

_RECENT_CARDS = 5


def buttons_of(session: Session) -> Menu:
    """The newest first."""
    # A question has its own menu, and a job's buttons are more up to date than its arming card's.
    cards = [
        each
        for each in session.transcript.entries.values()
        if each.actions and each.kind not in ("question", "cronArmed")
    ]
    offered = [
        (action, one_line(card.text))
        for card in cards[: -_RECENT_CARDS - 1 : -1]
        for action in card.actions
    ]
    for job in session.jobs_of(session.chat):
        offered += [(action, f"{job.id} {job_title(job)}") for action in job.actions]
    for popup in reversed(session.popups):
        offered += [(action, one_line(popup.message)) for action in popup.actions]
    if session.trail:
        back = session.trail[-1]
        offered.insert(0, (Action("Go back", actions.SHOW_CHAT, [{"chatId": back.id}]), back.title))
    rows = action_rows(session, offered)
    if session.inbox.items:
        rows.append(Row("Inbox", session.inbox.summary, partial(inbox_menu, session)))
    return Menu("", rows)


async def inbox_menu(session: Session) -> Menu | None:
    async def opened(item: InboxItem) -> Menu:
        session.transcript.aside(item.text, "")
        return Menu(item.title, action_rows(session, ((each, "") for each in item.actions)))

    if not session.inbox.items:
        session.transcript.aside("Nothing needs you.")
        return None
    rows = [
        Row(each.kind, one_line(each.text), partial(opened, each)) for each in session.inbox.items
    ]
    everything = Action("Dismiss all", actions.DISMISS, [{}])
    rows += action_rows(session, [(everything, "but questions and open changes")])
    return Menu(f"Inbox: {session.inbox.summary}", rows)


def action_rows(session: Session, offered: Iterable[tuple[Action, str]]) -> list[Row]:
    """From each action and what it belongs to. One that several share is listed once."""
    rows: dict[str, Row] = {}
    for action, owner in offered:
        row = Row(action.title, owner, partial(press, session, action))
        rows.setdefault(repr((action.command, action.arguments)), row)
    return list(rows.values())


async def press(session: Session, action: Action) -> Menu | None:
    if action.command == change_wording.SHOW:
        return await _review(session, action)
    if action.command == change_wording.REVERT:
        return await _revert(session, action)
    if action.command == change_wording.ASK:
        return Menu("What should the agent change?", typed=partial(_with, session, action, "text"))
    if action.command == actions.SHOW_INBOX:
        return await inbox_menu(session)
    await session.run(action)
    return None


async def _with(session: Session, action: Action, name: str, text: str) -> None:
    await session.run(evolve(action, arguments=[{**action.arguments[0], name: text}]))


async def _review(session: Session, action: Action) -> Menu | None:
    found = await session.request("kanna/change/get", ChangeDiff, **action.arguments[0])
    change = found.change
    session.transcript.aside(description(change), "", found.diff)
    rows = action_rows(session, ((each, "") for each in change.actions if each != action))
    return Menu(change.title, rows) if rows else None


async def _revert(session: Session, action: Action) -> Menu | None:
    found = await session.request("kanna/change/get", ChangeDiff, brief=True, **action.arguments[0])
    if found.change.isolated:
        await session.run(action)
        return None

    async def leave_it() -> None:
        session.transcript.aside("Nothing was undone.")

    session.transcript.aside("\n".join(["Undo restores:", *file_lines(found.change)]), "")
    rows = [
        Row("Undo these files", "", partial(session.run, action)),
        Row("Keep them", "", leave_it),
    ]
    return Menu(UNDO_CAUTION, rows)

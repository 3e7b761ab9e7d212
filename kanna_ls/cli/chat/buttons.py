"""The menu of Ctrl-O: the buttons of cards, jobs and pop-ups."""

from collections.abc import Iterable
from functools import partial

from kanna_ls.cli.chat.menus import Menu, Row
from kanna_ls.cli.chat.session import Session
from kanna_ls.model import actions
from kanna_ls.model.limits import one_line
from kanna_ls.server.wire.common import Action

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
        offered += [(action, f"{job.id} {job.title}") for action in job.actions]
    for popup in reversed(session.popups):
        offered += [(action, one_line(popup.message)) for action in popup.actions]
    if session.trail:
        back = session.trail[-1]
        offered.insert(0, (Action("Go back", actions.SHOW_CHAT, [{"chatId": back.id}]), back.title))
    return Menu("", action_rows(session, offered))


def action_rows(session: Session, offered: Iterable[tuple[Action, str]]) -> list[Row]:
    """From each action and what it belongs to. One that several share is listed once."""
    rows: dict[str, Row] = {}
    for action, owner in offered:
        row = Row(action.title, owner, partial(press, session, action))
        rows.setdefault(repr((action.command, action.arguments)), row)
    return list(rows.values())


async def press(session: Session, action: Action) -> Menu | None:
    await session.run(action)
    return None

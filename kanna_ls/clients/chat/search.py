"""Searching all chats, and opening one at its match."""

from functools import partial

from kanna_ls.clients.chat.menus import Menu, Row
from kanna_ls.clients.chat.session import Session
from kanna_ls.clients.output import Failure, when
from kanna_ls.model.limits import one_line
from kanna_ls.server.wire.chats import Matches


async def search_menu(session: Session) -> Menu:
    return Menu("Search all chats for", typed=partial(_matches, session))


async def _matches(session: Session, query: str) -> Menu:
    found = await session.request("kanna/chat/search", Matches, query=query)
    rows = [
        Row(
            match.text,
            f"{when(match.at)} · {match.title}",
            partial(show_match, session, match.chat_id, match.entry_id),
        )
        for match in found.matches
    ]
    if not rows:
        again = partial(_matches, session)
        return Menu(f"No chat has “{one_line(query)}”. Search for", typed=again)
    return Menu("Matches, the newest first", rows)


async def show_match(session: Session, chat_id: str, entry_id: str) -> None:
    """The scrollback cannot be scrolled for the user, so the match is printed below it."""
    if session.chat is None or session.chat.id != chat_id:
        await session.switch(chat_id)
    async for page in session.history(chat_id):
        if match := next((each for each in page if each.id == entry_id), None):
            break
    else:
        raise Failure(f"This chat has no entry {entry_id}.")
    session.transcript.aside(f"━━ The match, from {when(match.at)}", "bold")
    for entry in page:
        if entry.id in (match.reply_to, match.id) or entry.reply_to == match.id:
            session.transcript.reprint(entry, whole=entry is match)

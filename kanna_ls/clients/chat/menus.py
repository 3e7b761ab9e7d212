"""Lists to choose from: a question's answers, the buttons of Ctrl-O, and the menu of Ctrl-G."""

import time
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from attrs import define, evolve, field, frozen

from kanna_ls.changes import messages as change_messages
from kanna_ls.clients.answers import QuestionFlow
from kanna_ls.clients.chat.session import ChatSession
from kanna_ls.clients.display import description, job_title, warning_before
from kanna_ls.clients.options import SETTINGS
from kanna_ls.clients.output import ClientError, when
from kanna_ls.model import actions
from kanna_ls.model.limits import one_line
from kanna_ls.server.wire.changes import ON_CHANGES, ChangeDiff
from kanna_ls.server.wire.chats import EntryPage, Forked, FoundChat, Matches
from kanna_ls.server.wire.common import Action
from kanna_ls.server.wire.inbox import InboxItem
from kanna_ls.server.wire.projects import Models

_RECENT_CARDS = 5


@define
class OpenQuestion(QuestionFlow):
    """An open question, and how far the user is with it."""

    selected: int = 0
    ticked: set[int] = field(factory=set)
    # False while a draft from before is being typed: its keys must not answer by accident.
    has_keys: bool = False
    # Something has been printed between the question and its choices.
    is_parted: bool = False
    # By the monotonic clock. Until then its keys would be those meant for the question before.
    settles_at: float = 0

    @property
    def is_settled(self) -> bool:
        return time.monotonic() >= self.settles_at

    def chosen(self) -> list[str]:
        picks = sorted(self.ticked) or [self.selected]
        return [self.item.choices[each].label for each in picks] if self.item.choices else []

    def answer(self, answer: list[str]) -> None:
        self.answers[self.item.id] = answer
        self.selected, self.ticked, self.is_parted = 0, set(), False


# What a choice does. It may lead to another menu.
Step = Awaitable["Menu | None"]


@frozen
class Row:
    title: str
    detail: str
    act: Callable[[], Step]


@define
class Menu:
    title: str
    rows: list[Row] = field(factory=list)
    # With this the menu borrows the draft. Typing narrows the rows, and if none is left, Enter
    # passes on what was typed.
    typed: Callable[[str], Step] | None = None
    selected: int = 0

    def shown(self, draft: str) -> list[Row]:
        words = draft.casefold().split() if self.typed else []
        return [
            row
            for row in self.rows
            if all(word in f"{row.title} {row.detail}".casefold() for word in words)
        ]


def buttons_of(session: ChatSession) -> Menu:
    """The menu of Ctrl-O: the buttons of cards, jobs and pop-ups, the newest first."""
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


async def inbox_menu(session: ChatSession) -> Menu | None:
    async def opened(item: InboxItem) -> Menu:
        session.transcript.show_local(session.in_project(item.project, item.text), "")
        return Menu(item.title, action_rows(session, ((each, "") for each in item.actions)))

    if not session.inbox.items:
        session.transcript.show_local("Nothing needs you.")
        return None
    rows = [
        Row(
            each.verdict or each.kind,
            session.in_project(each.project, one_line(each.text)),
            partial(opened, each),
        )
        for each in session.inbox.items
    ]
    everything = Action("Dismiss all", actions.DISMISS, [{}])
    rows += action_rows(session, [(everything, "but questions and open changes")])
    return Menu(f"Inbox: {session.inbox.summary}", rows)


def action_rows(session: ChatSession, offered: Iterable[tuple[Action, str]]) -> list[Row]:
    """A row for each action with its owner. One that several owners share is listed once."""
    rows: dict[str, Row] = {}
    for action, owner in offered:
        row = Row(action.title, owner, partial(press, session, action))
        rows.setdefault(repr((action.command, action.arguments)), row)
    return list(rows.values())


async def press(session: ChatSession, action: Action) -> Menu | None:
    if action.command == change_messages.SHOW:
        return await review(session, action.arguments[0]["changeId"])
    if action.command == change_messages.ASK:
        return Menu("What should the agent change?", typed=partial(_with_text, session, action))
    if action.command == actions.SHOW_INBOX:
        return await inbox_menu(session)
    if action.command.startswith(ON_CHANGES) and (question := await _ask_first(session, action)):
        return question
    await session.run(action)
    return None


async def _with_text(session: ChatSession, action: Action, text: str) -> None:
    await session.run(evolve(action, arguments=[{**action.arguments[0], "text": text}]))


async def review(session: ChatSession, change_id: str) -> Menu | None:
    found = await session.request("kanna/change/get", ChangeDiff, changeId=change_id)
    change = found.change
    session.transcript.show_local(description(change), "", found.diff)
    offered = (each for each in change.actions if each.command != change_messages.SHOW)
    rows = action_rows(session, ((each, "") for each in offered))
    return Menu(change.title, rows) if rows else None


async def _ask_first(session: ChatSession, action: Action) -> Menu | None:
    found = await session.request("kanna/change/get", ChangeDiff, brief=True, **action.arguments[0])
    if not (warning := warning_before(action.command.removeprefix(ON_CHANGES), found.change)):
        return None
    verb = action.title.partition(",")[0]

    async def leave_it() -> None:
        session.transcript.show_local("Nothing was changed.")

    session.transcript.show_local(warning, "")
    rows = [
        Row("Leave it", "", leave_it),
        Row(f"{verb} anyway", "", partial(session.run, action)),
    ]
    return Menu(f"{verb} this change?", rows)


def chat_menu(session: ChatSession) -> Menu:
    """The menu of Ctrl-G."""
    has_efforts = session.provider and session.provider.efforts
    rows = [
        Row(name.title(), session.setting(name) or "default", partial(_setting_menu, session, name))
        for name in SETTINGS
        if name != "effort" or has_efforts
    ]
    rows.append(Row("Search", "all that was said in any chat", partial(search_menu, session)))
    if chat := session.chat:
        rows += [
            Row("Edit and resend", "an earlier message, in a new chat", partial(_sent, session)),
            Row("Resume elsewhere", "in the agent's own terminal", partial(_resume, session)),
        ]
        granted = ((action, grant.text) for grant in chat.grants for action in grant.actions)
        rows += action_rows(session, granted)
    return Menu("", rows)


async def _setting_menu(session: ChatSession, name: str) -> Menu:
    change = partial(session.change_setting, name)
    rows = [
        Row(value or "default", detail, partial(change, value))
        for value, detail in (await _values_of(session, name)).items()
    ]
    if name == "model":
        return Menu("Model: choose one, or type its name", rows, change)
    return Menu(name.title(), rows)


async def _values_of(session: ChatSession, name: str) -> dict[str, str]:
    """What a setting can be, with a word on each. The empty value is the provider's default."""
    if name == "provider":
        return {each.name: each.missing or "" for each in session.offered.providers}
    if name == "permissions":
        return {each.id: each.description for each in session.offered.permissions}
    if name == "effort":
        return dict.fromkeys(["", *(session.provider.efforts if session.provider else ())], "")
    provider = session.setting("provider")
    try:
        listed = await session.request(
            "kanna/provider/models", Models, provider=provider, project=session.project
        )
    except ClientError as failure:
        session.transcript.show_local(str(failure), "yellow")  # A name can still be typed.
        return {"": ""}
    return {"": ""} | {each.id: each.name for each in listed.models}


async def _sent(session: ChatSession) -> Menu:
    rows = [
        Row(one_line(entry.text), when(entry.at), partial(_fork, session, entry.id))
        for entry in reversed(session.transcript.entries.values())
        if entry.kind == "user" and entry.origin == "user"
    ]
    if not rows:
        raise ClientError("You have sent no message in this chat.")
    return Menu("Edit and resend, in a new chat that has the past up to there", rows)


async def _fork(session: ChatSession, entry_id: str) -> None:
    forked = await session.to_chat("kanna/chat/fork", Forked, entryId=entry_id)
    await session.switch(forked.chat.id)
    session.prefill(forked.text, forked.attachments)


async def _resume(session: ChatSession) -> None:
    found = await session.to_chat("kanna/chat/get", FoundChat)
    if found.resume_command is None:
        raise ClientError("This chat has no session that the agent could resume.")
    session.transcript.offer_command(found.resume_command)


async def search_menu(session: ChatSession) -> Menu:
    return Menu("Search all chats for", typed=partial(_matches, session))


async def _matches(session: ChatSession, query: str) -> Menu:
    found = await session.request("kanna/chat/search", Matches, query=query)
    rows = [
        Row(
            match.text,
            f"{when(match.at)} · {session.in_project(match.project, match.title)}",
            partial(show_match, session, match.chat_id, match.entry_id),
        )
        for match in found.matches
    ]
    if not rows:
        again = partial(_matches, session)
        return Menu(f"No chat has “{one_line(query)}”. Search for", typed=again)
    return Menu("Matches, the newest first", rows)


async def show_match(session: ChatSession, chat_id: str, entry_id: str) -> None:
    """Open a chat and print a match below it, since the scrollback cannot be scrolled."""
    if session.chat is None or session.chat.id != chat_id:
        await session.switch(chat_id)
    async for page in session.pages("kanna/chat/history", EntryPage, chatId=chat_id):
        if match := next((each for each in page.entries if each.id == entry_id), None):
            break
    else:
        raise ClientError(f"This chat has no entry {entry_id}.")
    session.transcript.show_local(f"━━ The match, from {when(match.at)}", "bold")
    for entry in page.entries:
        if entry.id in (match.reply_to, match.id) or entry.reply_to == match.id:
            session.transcript.reprint(entry, whole=entry is match)

"""Lists to choose from: a question's answers, the buttons of Ctrl-O, and the menu of Ctrl-G."""

import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial

from attrs import define, evolve, field, frozen

from kanna_ls.changes import messages as change_messages
from kanna_ls.clients.answers import QuestionFlow
from kanna_ls.clients.chat.session import ChatSession
from kanna_ls.clients.display import description, job_title, warning_before
from kanna_ls.clients.output import ClientError, when
from kanna_ls.model import actions
from kanna_ls.model.limits import one_line
from kanna_ls.server.wire.changes import ON_CHANGES, ChangeDiff
from kanna_ls.server.wire.chats import Attachment, Forked, FoundChat, Matches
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
        return Menu("What should the agent change?", typed=partial(_with, session, action, "text"))
    if action.command == actions.SHOW_INBOX:
        return await inbox_menu(session)
    if action.command.startswith(ON_CHANGES) and (question := await _ask_first(session, action)):
        return question
    await session.run(action)
    return None


async def _with(session: ChatSession, action: Action, name: str, text: str) -> None:
    await session.run(evolve(action, arguments=[{**action.arguments[0], name: text}]))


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


class ChatMenu:
    def __init__(
        self, session: ChatSession, prefill: Callable[[str, Sequence[Attachment]], None]
    ) -> None:
        """`prefill` puts a text and its attachments into the draft."""
        self._session, self._prefill = session, prefill
        self._settings = session.settings

    def first(self) -> Menu:
        session = self._session
        rows = [
            Row("Provider", self._settings.provider, self._providers),
            Row("Model", self._settings.model or "default", self._models),
        ]
        if self._settings.abilities and self._settings.abilities.efforts:
            rows.append(Row("Effort", self._settings.effort or "default", self._efforts))
        rows.append(Row("Permissions", self._settings.permissions, self._permissions))
        rows.append(Row("Search", "all that was said in any chat", partial(search_menu, session)))
        if chat := session.chat:
            rows += [
                Row(
                    "Edit and resend",
                    "an earlier message, in a new chat",
                    partial(self._messages, chat.id),
                ),
                Row(
                    "Resume elsewhere",
                    "in the agent's own terminal",
                    partial(self._resume, chat.id),
                ),
            ]
            granted = ((action, grant.text) for grant in chat.grants for action in grant.actions)
            rows += action_rows(session, granted)
        return Menu("", rows)

    def _setting(self, name: str, value: str, detail: str = "") -> Row:
        return Row(value or "default", detail, partial(self._settings.change, name, value))

    async def _providers(self) -> Menu:
        known = self._settings.offered.providers
        rows = [self._setting("provider", each.name, each.missing or "") for each in known]
        return Menu("Provider", rows)

    async def _models(self) -> Menu:
        session, rows = self._session, [self._setting("model", "")]
        try:
            listed = await session.request(
                "kanna/provider/models",
                Models,
                provider=self._settings.provider,
                project=session.project,
            )
            rows += [self._setting("model", each.id, each.name) for each in listed.models]
        except ClientError as failure:
            session.transcript.show_local(str(failure), "yellow")  # A name can still be typed.
        return Menu(
            "Model: choose one, or type its name", rows, partial(self._settings.change, "model")
        )

    async def _permissions(self) -> Menu:
        levels = self._settings.offered.permissions
        rows = [self._setting("permissions", each.id, each.description) for each in levels]
        return Menu("Permissions", rows)

    async def _efforts(self) -> Menu:
        efforts = self._settings.abilities.efforts if self._settings.abilities else []
        return Menu("Effort", [self._setting("effort", each) for each in ["", *efforts]])

    async def _messages(self, chat_id: str) -> Menu:
        rows = [
            Row(one_line(entry.text), when(entry.at), partial(self._fork, chat_id, entry.id))
            for entry in reversed(self._session.transcript.entries.values())
            if entry.kind == "user" and entry.origin == "user"
        ]
        if not rows:
            raise ClientError("You have sent no message in this chat.")
        return Menu("Edit and resend, in a new chat that has the past up to there", rows)

    async def _fork(self, chat_id: str, entry_id: str) -> None:
        forked = await self._session.request(
            "kanna/chat/fork", Forked, chatId=chat_id, entryId=entry_id
        )
        await self._session.switch(forked.chat.id)
        self._prefill(forked.text, forked.attachments)

    async def _resume(self, chat_id: str) -> None:
        found = await self._session.request("kanna/chat/get", FoundChat, chatId=chat_id)
        if found.resume_command is None:
            raise ClientError("This chat has no session that the agent could resume.")
        self._session.transcript.offer_command(found.resume_command)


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
    async for page in session.history(chat_id):
        if match := next((each for each in page if each.id == entry_id), None):
            break
    else:
        raise ClientError(f"This chat has no entry {entry_id}.")
    session.transcript.show_local(f"━━ The match, from {when(match.at)}", "bold")
    for entry in page:
        if entry.id in (match.reply_to, match.id) or entry.reply_to == match.id:
            session.transcript.reprint(entry, whole=entry is match)

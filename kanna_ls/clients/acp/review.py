"""`/inbox`, `/changes` and `/press`, which stand in for the views that other editors have."""

from functools import partial

from kanna_ls.chats.markdown import fenced
from kanna_ls.clients.acp.markup import Buttons, literal
from kanna_ls.clients.connection import LazyConnection
from kanna_ls.clients.display import warning_before
from kanna_ls.clients.output import ClientError
from kanna_ls.server.wire.changes import (
    Change,
    ChangeBranched,
    ChangeDiff,
    ChangePage,
    OneChange,
)
from kanna_ls.server.wire.inbox import InboxItem, InboxItems

# Each one's description and hint.
COMMANDS = {
    "inbox": ("What needs you in this project", "[dismiss [ID]]"),
    "changes": (
        "Review and apply what jobs and turns have changed",
        "[show|apply|update|publish|revert|discard ID] [branch ID [NAME]] [ask ID TEXT]",
    ),
    "press": ("Press a card's button", "KEY"),
}
_VERBS = ("apply", "revert", "discard", "publish")
_RECENT_CHANGES = 5
_MOST_UPDATES = 5


def is_command(text: str) -> bool:
    return any(f"/{name}" in text.lower().split(maxsplit=1)[:1] for name in COMMANDS)


class Review:
    """Runs the review commands, and answers them in Markdown."""

    def __init__(self, host: LazyConnection, project: str, buttons: Buttons) -> None:
        self._host = host
        self._project = project
        self._buttons = buttons
        self._told: set[tuple[str, int]] = set()

    async def execute(self, text: str) -> str:
        words = text.split(maxsplit=3)
        match [*map(str.lower, words[:2]), *words[2:]]:
            case ["/inbox"]:
                return self._items(await self._inbox()) or "Nothing needs you."
            case ["/inbox", "dismiss", *item] if len(item) < 2:
                chosen = {"itemId": item[0]} if item else {"project": self._project}
                await self._host.request("kanna/inbox/dismiss", object, **chosen)
                return await self.execute("/inbox")
            case ["/changes"] | ["/changes", "list"]:
                return await self._list_changes()
            case ["/changes", verb, change_id, *rest]:
                if answer := await self._on_change(verb, change_id, "".join(rest)):
                    return answer
            case ["/press", key]:
                action = self._buttons.find(key)
                await self._host.request(
                    "workspace/executeCommand",
                    object,
                    command=action.command,
                    arguments=action.arguments,
                )
                return f"Done: {literal(action.title)}"
        command = words[0].lower().removeprefix("/")
        raise ClientError(f"Usage: /{command} {COMMANDS[command][1]}", "invalid")

    async def inbox_updates(self, chat_id: str) -> str:
        """The items that have come into the inbox since the user last saw it here."""
        new = [
            item
            for item in await self._inbox()
            # This chat's own question is about to be asked.
            if (item.id, item.count) not in self._told
            and (item.kind, item.chat_id) != ("question", chat_id)
        ]
        if not new:
            return ""
        self._told.update((item.id, item.count) for item in new)
        more = (
            f"\n\n{len(new) - _MOST_UPDATES} more in `/inbox`." if len(new) > _MOST_UPDATES else ""
        )
        return f"**New in the inbox**\n\n{self._items(new[:_MOST_UPDATES])}{more}\n\n---"

    async def _on_change(self, verb: str, change_id: str, rest: str) -> str | None:
        """Run `/changes VERB ID REST`. None if there is no such command."""
        request = partial(self._host.request, changeId=change_id)
        if verb in _VERBS and not rest:
            change = (await request("kanna/change/get", ChangeDiff, brief=True)).change
            if warning := warning_before(verb, change):
                line = f"/changes {verb} {change.id} confirm"
                return f"{literal(warning)}\n\nTo {verb} it anyway: `{line}`"
        match verb, rest:
            case "show", "":
                found = await request("kanna/change/get", ChangeDiff)
                output = found.change.verify_output
                said = output and f"The end of verify's output:\n\n{fenced(output, '')}"
                parts = [fenced(found.diff, "diff"), said, self._change(found.change)]
                return "\n\n".join(filter(None, parts))
            case _, "" | "confirm" if verb in _VERBS:
                return self._change((await request(f"kanna/change/{verb}", OneChange)).change)
            case "branch", name:
                made = await request("kanna/change/branch", ChangeBranched, name=name or None)
                return f"Made the branch {literal(made.branch)}."
            case "update", "":
                await request("kanna/change/update", object)
                return "It is being moved onto today's base. The result will be in `/changes`."
            case "ask", text if text:
                await request("kanna/change/ask", object, text=text)
                return "Sent to the agent that made it. Its new change will be in `/changes`."
        return None

    async def _inbox(self) -> list[InboxItem]:
        found = await self._host.request("kanna/inbox/list", InboxItems, project=self._project)
        return found.items

    def _items(self, items: list[InboxItem]) -> str:
        self._told.update((item.id, item.count) for item in items)
        return "\n\n".join(self._buttons.card(item.text, item.actions) for item in items)

    async def _list_changes(self) -> str:
        """List every open change, however old, and the latest of the rest."""
        pages = [
            await self._host.request(
                "kanna/change/list", ChangePage, project=self._project, **which
            )
            for which in ({"state": "open"}, {"limit": _RECENT_CHANGES})
        ]
        changes = {change.id: change for page in pages for change in reversed(page.changes)}
        return "\n\n".join(map(self._change, changes.values())) or "There are no changes."

    def _change(self, change: Change) -> str:
        return f"`{change.id}`  \n{self._buttons.card(change.text, change.actions)}"

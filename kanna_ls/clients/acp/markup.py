"""Cards as Markdown. Some editors show the source, so only what must be is escaped."""

import hashlib
import re
from collections.abc import Iterable

from kanna_ls.clients.conversion import to_json
from kanna_ls.clients.output import ClientError
from kanna_ls.model import actions
from kanna_ls.server.wire.changes import ON_CHANGES
from kanna_ls.server.wire.common import Action

_CODE_OR_MARKUP = re.compile(
    r"""
    (?P<code> (?<![`\\]) ` [^`]+ ` (?!`) )
    | [\\`<\[|~] | & (?=[\w#]+;) | ^ [#>*+=-]
    | (?<=\S) \* | \* (?=\S)
    | (?<![^\W_]) _ | _ (?![^\W_])
    """,
    re.VERBOSE,
)
# They bring something into view, which an ACP agent cannot do.
_FOR_OTHER_EDITORS = (
    actions.SHOW_CHAT,
    actions.SHOW_RUNS,
    actions.CONTINUE_RUN,
    actions.SHOW_INBOX,
)


def literal(text: str) -> str:
    """Escape plain text, keeping line breaks and the code spans in which cards name commands."""
    lines = (line.strip() for line in text.splitlines())
    return "  \n".join(
        _CODE_OR_MARKUP.sub(lambda m: m["code"] or f"\\{m[0]}", each) for each in lines
    )


def _is_needless(action: Action, card: str) -> bool:
    """Whether a button cannot work here, or only sends a line that its card shows."""
    if action.command == actions.SEND:
        return f"\n{action.arguments[0]['text']}" in card
    return action.command in _FOR_OTHER_EDITORS


class Buttons:
    """The actions of cards as commands that can be typed, since ACP has no buttons."""

    def __init__(self) -> None:
        self._shown: dict[str, Action] = {}

    def card(self, text: str, offered: Iterable[Action] = ()) -> str:
        """Plain text and its actions, as Markdown."""
        lines = literal(text)
        usable = (each for each in offered if not _is_needless(each, text))
        ways = "\n".join(f"- {literal(each.title)}: `{self._typed(each)}`" for each in usable)
        return f"{lines}\n\n{ways}".strip()

    def find(self, key: str) -> Action:
        if action := self._shown.get(key.lower()):
            return action
        raise ClientError("No card here offers that. Type the `/press` line of one as it is shown.")

    def _typed(self, action: Action) -> str:
        if action.command.startswith(ON_CHANGES):
            verb = action.command.removeprefix(ON_CHANGES)
            return f"/changes {verb} {action.arguments[0]['changeId']}"
        # Not a running number, which in an old message would mean something else after a restart.
        key = hashlib.sha256(to_json(action).encode()).hexdigest()[:6]
        self._shown[key] = action
        return f"/press {key}"

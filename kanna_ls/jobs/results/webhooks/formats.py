"""The body that each chat service accepts. The text is a script's or a model's, and stays text."""

import base64
import html
import json
import re
from bisect import bisect_right
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from attrs import evolve, field, frozen

from kanna_ls.config import WebhookFormat

_CUT = "\n[cut]"
_NTFY_TITLE_CHARS = 200
_DISCORD_HIDES_PREVIEWS = 4
_WORD_JOINER = "\u2060"
_TERMINAL_CODE = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b\(B"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)
# A mention, or a command that a tap would send.
_TELEGRAM_ACTIVE = re.compile(r"@(?=\w)|(?<!\S)/(?=[A-Za-z]\w*(?:\s|$))")
_HOSTS: dict[WebhookFormat, tuple[str, ...]] = {
    "slack": ("hooks.slack.com", "hooks.slack-gov.com"),
    "discord": ("discord.com", "discordapp.com"),
    "ntfy": ("ntfy.sh",),
    "telegram": ("api.telegram.org",),
    "teams": ("logic.azure.com", "api.powerplatform.com", "webhook.office.com"),
}


@frozen
class WebhookMessage:
    heading: str
    text: str
    # The whole body of the format `json`.
    fields: Mapping[str, Any]
    # The same for each try, so that a receiver can tell a repeat.
    key: str
    is_urgent: bool = False

    @property
    def whole(self) -> str:
        return f"{self.heading}\n{self.text}".strip()


@frozen
class Post:
    body: bytes
    headers: Mapping[str, str] = field(factory=lambda: {"Content-Type": "application/json"})
    query: Mapping[str, str] = field(factory=dict)


def format_for_host(url: str) -> WebhookFormat | None:
    try:
        host = f".{urlsplit(url).hostname}"
    except ValueError:
        return None
    matches = (name for name, ends in _HOSTS.items() if host.endswith(tuple(f".{e}" for e in ends)))
    return next(matches, None)


def as_post(message: WebhookMessage, service: WebhookFormat) -> Post:
    message = evolve(message, heading=_plain(message.heading), text=_plain(message.text))
    match service:
        case "json":
            return Post(_json(message.fields))
        case "slack":
            text = _fitted(message.whole, 39_000, _utf16_units, partial(html.escape, quote=False))
            return Post(_json({"text": text, "mrkdwn": False}))
        case "discord":
            text = _fitted(message.whole, 2_000, _utf16_units, _without_links)
            body = {"content": text, "allowed_mentions": {"parse": []}}
            # Without `wait`, Discord answers 204 also for a message that it has dropped.
            return Post(_json(body | {"flags": _DISCORD_HIDES_PREVIEWS}), query={"wait": "true"})
        case "telegram":
            text = _fitted(message.whole, 4_096, _utf16_units, _telegram_escaped)
            return Post(_json({"text": text, "link_preview_options": {"is_disabled": True}}))
        case "ntfy":
            return _ntfy(message)
        case "teams":
            return _teams(message)


def _ntfy(message: WebhookMessage) -> Post:
    title = " ".join(message.heading.split())[:_NTFY_TITLE_CHARS]
    if not (title.isascii() and title.isprintable()) or "=?" in title:
        title = f"=?UTF-8?B?{base64.b64encode(title.encode()).decode()}?="
    text = _fitted(message.text.strip() or message.heading, 4_000, lambda it: len(it.encode()), str)
    headers = {"Content-Type": "text/plain; charset=utf-8", "Title": title}
    return Post(text.encode(), headers | {"Priority": "4" if message.is_urgent else "3"})


def _teams(message: WebhookMessage) -> Post:
    text = _fitted(message.whole, 24_000, lambda it: len(json.dumps(it)), _teams_escaped)
    card = {
        "type": "AdaptiveCard",
        "version": "1.4",
        "body": [{"type": "TextBlock", "text": text, "wrap": True}],
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return Post(_json({"type": "message", "attachments": [attachment]}))


def _plain(text: str) -> str:
    """Drop terminal codes, and replace the half surrogates of a file name that is not UTF-8."""
    return _TERMINAL_CODE.sub("", text).encode(errors="replace").decode()


def _json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def _utf16_units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _without_links(markdown: str) -> str:
    """Break up `[words](address)` and `[words]: address`, which would hide where they lead."""
    return re.sub(r"\](?=[(:])", "] ", markdown)


def _teams_escaped(text: str) -> str:
    # Teams joins lines that no blank line parts.
    return re.sub(r"\n+", "\n\n", _without_links(text))


def _telegram_escaped(text: str) -> str:
    return _TELEGRAM_ACTIVE.sub(rf"\g<0>{_WORD_JOINER}", text)


def _fitted(text: str, limit: int, size: Callable[[str], int], escape: Callable[[str], str]) -> str:
    """The longest start that fits once it is escaped, so that no cut falls inside an entity."""
    if len(text) <= limit and size(whole := escape(text)) <= limit:
        return whole
    ends = range(min(len(text), limit) + 1)
    fitting = bisect_right(ends, limit, key=lambda end: size(escape(text[:end]) + _CUT))
    return escape(text[: fitting - 1]) + _CUT

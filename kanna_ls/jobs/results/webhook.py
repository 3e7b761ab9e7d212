"""JSON by POST, to an address that config.toml names."""

import asyncio
import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from kanna_ls.config import Config, WebhookSettings
from kanna_ls.model.errors import Refusal
from kanna_ls.model.limits import one_line

if TYPE_CHECKING:
    import httpx

ANSWER_SECONDS = 10
PAUSES_SECONDS = (1, 4)


def webhook_named(config: Config, name: str) -> WebhookSettings:
    if settings := config.settings.webhooks.get(name):
        return settings
    name = one_line(name)
    message = f"There is no webhook “{name}”. Add [webhooks.{name}] with its url to {config.path}."
    raise Refusal("notFound", message, field="to")


def missing_secret(settings: WebhookSettings, environment: Mapping[str, str]) -> str | None:
    names = filter(None, (settings.url_env, settings.token_env))
    return next((name for name in names if not environment.get(name, "").strip()), None)


async def post(
    settings: WebhookSettings, environment: Mapping[str, str], body: Mapping[str, Any], key: str
) -> str | None:
    """What went wrong, or None. It never names the URL, which may be a secret."""
    if name := missing_secret(settings, environment):
        return f"{name} is not set"
    url = settings.url or environment[settings.url_env or ""].strip()
    # An answer may be lost after the receiver has acted, so it is given a way to tell a repeat.
    headers = {"Idempotency-Key": key}
    if settings.token_env:
        headers["Authorization"] = f"Bearer {environment[settings.token_env].strip()}"
    for pause in (*PAUSES_SECONDS, None):
        problem, may_pass = await _post_once(url, headers, body, environment)
        if not may_pass or pause is None:
            break
        await asyncio.sleep(pause)
    return f"{problem}, on each of {len(PAUSES_SECONDS) + 1} tries" if may_pass else problem


def _proxy_for(url: str, environment: Mapping[str, str]) -> str | None:
    """httpx would look in the host's own environment, which has none."""
    from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

    lowered = {name.lower(): value for name, value in environment.items()}
    parts = urlsplit(url)
    if proxy_bypass_environment(parts.netloc, {"no": lowered.get("no_proxy", "")}):
        return None
    return lowered.get(f"{parts.scheme}_proxy") or None


def _client_for(url: str, environment: Mapping[str, str]) -> "httpx.AsyncClient":
    """Blocks: it loads modules and certificates."""
    import httpx

    return httpx.AsyncClient(proxy=_proxy_for(url, environment), timeout=None)


async def _post_once(
    url: str, headers: Mapping[str, str], body: Mapping[str, Any], environment: Mapping[str, str]
) -> tuple[str | None, bool]:
    """It waits in no thread: a few silent receivers would hold them all, and so every chat."""
    # An idle host does without it.
    httpx = await asyncio.to_thread(importlib.import_module, "httpx")
    try:
        async with (
            await asyncio.to_thread(_client_for, url, environment) as client,
            asyncio.timeout(ANSWER_SECONDS),
            # Streamed, so that the answer's body is never read.
            client.stream("POST", url, headers=headers, json=body) as answer,
        ):
            status = answer.status_code
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, ValueError):
        return "its URL, token or proxy is not valid", False
    except (httpx.HTTPError, TimeoutError) as error:
        return f"there was no answer ({type(error).__name__})", True
    return None if 200 <= status < 300 else f"HTTP {status}", status == 429 or status >= 500

"""One POST, with its retries. No message names the URL, which may be a secret."""

import asyncio
import importlib
import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import unquote

from attrs import frozen

from kanna_ls.jobs.results.webhooks.formats import Post
from kanna_ls.model.limits import one_line
from kanna_ls.network import http_client
from kanna_ls.syntax.messages import plural

ANSWER_SECONDS = 10
PAUSES_SECONDS = (1, 4)
LONGEST_WAIT_SECONDS = 120
_ANSWER_BYTES = 4 << 10
_REASON_CHARS = 200
_SHORTEST_SECRET = 8


@frozen
class _Answer:
    problem: str | None = None
    may_pass: bool = False
    # How long the service has asked us to wait.
    retry_after: float | None = None


async def post(url: str, request: Post, environment: Mapping[str, str]) -> str | None:
    """Post a request, with retries. Returns what went wrong, or None."""
    for pause in (*PAUSES_SECONDS, None):
        answer = await _post_once(url, request, environment)
        if not answer.may_pass:
            return answer.problem
        if (wait := answer.retry_after or 0) > LONGEST_WAIT_SECONDS:
            return f"{answer.problem}, and it asks for a wait of {plural(round(wait), 'second')}"
        if pause is not None:
            await asyncio.sleep(max(wait, pause))
    return f"{answer.problem}, on each of {len(PAUSES_SECONDS) + 1} tries"


async def _post_once(url: str, request: Post, environment: Mapping[str, str]) -> _Answer:
    """Post once, and wait in no thread: a few silent receivers would hold them all."""
    # An idle host does without it.
    httpx = await asyncio.to_thread(importlib.import_module, "httpx")
    try:
        target = httpx.URL(url).copy_merge_params(request.query) if request.query else url
        async with (
            await asyncio.to_thread(http_client, url, environment, timeout=None) as client,
            asyncio.timeout(ANSWER_SECONDS),
            # Streamed, so that no more than the start of an error is read.
            client.stream("POST", target, headers=request.headers, content=request.body) as answer,
        ):
            if answer.is_success:
                return _Answer()
            body = await anext(answer.aiter_bytes(_ANSWER_BYTES), b"")
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, ValueError):
        return _Answer("its URL, token or proxy is not valid")
    except (httpx.HTTPError, TimeoutError) as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return _Answer("its certificate is not trusted; SSL_CERT_FILE names your authority")
        return _Answer(f"there was no answer ({type(error).__name__})", may_pass=True)
    except OSError as error:
        return _Answer(f"SSL_CERT_FILE or SSL_CERT_DIR cannot be read ({error.strerror})")
    text, status = body.decode(errors="replace"), answer.status_code
    reason = reason_in(text, [url, request.headers.get("Authorization", "")])
    return _Answer(
        f"HTTP {status} ({reason})" if reason else f"HTTP {status}",
        may_pass=status == 429 or status >= 500,
        retry_after=wait_asked_for(answer.headers.get("Retry-After"), text, time.time()),
    )


def _found_in(body: str, *paths: str) -> object:
    """The first of the dotted paths that a JSON body has."""
    for path in paths:
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            value = json.loads(body)
            for name in path.split("."):
                value = value[name]
            return value
    return None


def reason_in(body: str, secrets: list[str]) -> str:
    """The service's own words, without any part of the secrets that it quotes."""
    given = _found_in(body, "description", "message", "error.message", "error")
    reason = given if isinstance(given, str) else "" if body.lstrip().startswith("<") else body
    for secret in secrets:
        for part in re.split(r"[/?&= ]", f"{secret} {unquote(secret)}"):
            if len(part) >= _SHORTEST_SECRET:
                reason = reason.replace(part, "…")
    return "".join(filter(str.isprintable, one_line(reason, _REASON_CHARS)))


def wait_asked_for(header: str | None, body: str, now: float) -> float | None:
    """Return the seconds to wait, from the body or the header, which holds a number or a date."""
    from email.utils import parsedate_to_datetime

    if header and re.fullmatch(r"\d{1,9}(\.\d+)?", header.strip()):
        return float(header)
    with suppress(ValueError):
        return max(parsedate_to_datetime(header or "").timestamp() - now, 0)
    given = _found_in(body, "retry_after", "parameters.retry_after")
    return given if isinstance(given, int | float) and 0 <= given < 1e9 else None

"""Requests to one forge's REST API: one at a time, conditional, paged, and with typed errors."""

import asyncio
import re
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from attrs import Factory, define, field, frozen

from kanna_ls.forges.base import BadToken, ForgeDown, RateLimited, Refused
from kanna_ls.model.limits import one_line
from kanna_ls.network import http_client

if TYPE_CHECKING:
    import httpx

_TIMEOUT_SECONDS = 30
_CACHED_REPLIES = 1000
_LOG_BYTES = 64_000
_SHORTEST_WAIT = 60


@frozen
class Token:
    value: str = field(repr=False)
    # Where it came from, in words for the user.
    source: str
    # The `Authorization` header.
    header: str = field(repr=False)


@define(eq=False, repr=False)
class Api:
    """One account on one forge, shared by its repositories, as its rate limit is."""

    _url: str
    host: str
    _environment: Mapping[str, str]
    _find_token: Callable[[], Awaitable[Token]]
    _write_gap: float
    _token: Token | None = None
    _client: "httpx.AsyncClient | None" = None
    _turn: asyncio.Lock = Factory(asyncio.Lock)
    _replies: OrderedDict[str, "httpx.Response"] = Factory(OrderedDict)
    _limited_until: float = 0.0
    _next_write: float = 0.0

    async def close(self) -> None:
        if self._client:
            await self._client.aclose()

    async def token(self) -> Token:
        self._token = self._token or await self._find_token()
        return self._token

    async def call(self, method: str, path: str, body: object = None) -> Any:
        return self._json(await self._send(method, path, body))

    async def get(self, path: str) -> Any:
        return await self.call("GET", path)

    async def pages(self, path: str, under: str | None = None, **query: str | int) -> list[Any]:
        """Return every page's items. `under` names the list, where a page is an object."""
        items: list[Any] = []
        page = 1
        while True:
            # By number, since the link may name another address, which must not get the token.
            reply = await self._send("GET", f"{path}?{urlencode({**query, 'page': page})}")
            found = (self._json(reply)[under] if under else self._json(reply)) or []
            items += found
            total = int(reply.headers.get("x-total-count", 0))
            if not found or ("next" not in reply.links and len(items) >= total):
                return items
            page += 1

    async def tail(self, path: str) -> str:
        """Return the end of a text of any size. httpx drops the token at another origin."""
        end = b""
        headers = {"Authorization": (await self.token()).header}
        async with (
            self._turn,
            self._connected() as client,
            client.stream("GET", self._url + path, headers=headers) as reply,
        ):
            if not reply.is_success:
                await reply.aread()
                self._raise(reply)
            async for chunk in reply.aiter_bytes():
                end = (end + chunk)[-_LOG_BYTES:]
        return end.decode(errors="replace")

    async def _send(self, method: str, path: str, body: object = None) -> "httpx.Response":
        async with self._turn:
            if self._limited_until > time.time():
                raise self._limit()
            headers = {"Authorization": (await self.token()).header}
            known = self._replies.get(path) if method == "GET" else None
            if known:
                headers["If-None-Match"] = known.headers["etag"]
            if method != "GET":
                await asyncio.sleep(self._next_write - time.monotonic())
                self._next_write = time.monotonic() + self._write_gap
            async with self._connected() as client:
                reply = await client.request(method, self._url + path, headers=headers, json=body)
            if known and reply.status_code == 304:
                reply = known
            if not reply.is_success:
                self._raise(reply)
            if reply.request.method != method:
                raise Refused(f"{self.host} has moved the repository. Update the remote.", 301)
            if method == "GET" and "etag" in reply.headers:
                self._replies[path] = reply
                self._replies.move_to_end(path)
                if len(self._replies) > _CACHED_REPLIES:
                    self._replies.popitem(last=False)
            return reply

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator["httpx.AsyncClient"]:
        try:
            self._client = self._client or await asyncio.to_thread(
                http_client,
                self._url,
                self._environment,
                timeout=_TIMEOUT_SECONDS,
                follow_redirects=True,
                headers={"User-Agent": "kanna-ls", "Accept": "application/json"},
            )
            yield self._client
        except Exception as error:
            import httpx

            if not isinstance(error, httpx.HTTPError | httpx.InvalidURL | OSError | ValueError):
                raise
            cause = one_line(str(error), 200) or type(error).__name__
            raise ForgeDown(f"Cannot reach {self.host}: {cause}") from error

    def _json(self, reply: "httpx.Response") -> Any:
        try:
            return reply.json()
        except ValueError:
            raise ForgeDown(f"What answers at {self._url} is not the forge's API.") from None

    def _raise(self, reply: "httpx.Response") -> None:
        status, headers, said = reply.status_code, reply.headers, reply.reason_phrase
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            found = reply.json()
            said = found["message"] or said
            said = " ".join([said, *(each.get("message", "") for each in found["errors"])])
        said = one_line(said, 300).rstrip(".")
        if status == 401 and (token := self._token):
            self._token = None  # The user may replace it.
            raise BadToken(
                f"{self.host} does not accept the token from {token.source}. "
                "It may have expired: replace it."
            )
        spent = headers.get("x-ratelimit-remaining") == "0"
        if status == 429 or (status == 403 and (spent or re.search("rate limit", said, re.I))):
            after, reset = headers.get("retry-after", ""), headers.get("x-ratelimit-reset", "")
            self._limited_until = time.time() + (int(after) if after.isdigit() else _SHORTEST_WAIT)
            if spent and reset.isdigit() and not after:
                self._limited_until = int(reset)
            raise self._limit()
        if status >= 500:
            raise ForgeDown(f"{self.host} is down: it answered {status}, {said}.")
        hint = " Check the remote, and that the token may use it." if status in (403, 404) else ""
        raise Refused(f"{self.host} refused the request: {said}.{hint}", status)

    def _limit(self) -> RateLimited:
        wait = timedelta(seconds=max(self._limited_until - time.time(), 0))
        return RateLimited(f"{self.host} has reached its rate limit for this token.", wait)

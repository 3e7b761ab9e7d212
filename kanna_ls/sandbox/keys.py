"""Keeping API keys out of a sandbox: placeholders go in, and become keys on the way out."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, urlsplit

from kanna_ls.model.workspace import SECRET_NAME, ApiKey
from kanna_ls.sandbox.hosts import Target

if TYPE_CHECKING:
    import h11

# Local servers take any word for a key, such as `ollama`. That may stand in other places too.
_WORD = re.compile(r"(?!sk-).{0,9}")
_PARAMETER = re.compile(rb"(?<=[?&])([^=&]+)=([^&]*)")


class Keys:
    """The API keys of one sandboxed process."""

    def __init__(self, keys: Iterable[ApiKey]) -> None:
        self._keys = [key for key in keys if key.value]
        # The longest first, since one may be part of another.
        values = sorted({key.value for key in self._keys}, key=lambda each: (-len(each), each))
        self._placeholders = {
            value: f"kanna-ls-placeholder-{number:03}" for number, value in enumerate(values)
        }
        self._secrets = [value for value in values if not _WORD.fullmatch(value)]
        # The servers whose requests need a key, each with its scheme.
        self.schemes: dict[Target, str] = {}
        for url in (url for key in self._keys for url in key.urls):
            with suppress(ValueError):  # Nothing can be sent there.
                self.schemes[Target.of_url(url)] = urlsplit(url).scheme

    def without(self, text: str) -> str:
        """Return a text with a placeholder for each key."""
        for value in self._secrets:
            text = text.replace(value, self._placeholders[value])
        return text

    def variable(self, name: str, value: str) -> str:
        """Return what a sandbox gets for a variable."""
        whole = self._placeholders.get(value.strip()) if SECRET_NAME.search(name) else None
        return whole or self.without(value)

    async def for_request(self, target: Target, path: str) -> "RequestKeys":
        """Return the keys that belong to a URL. Raises `OSError` if one cannot be renewed."""
        return RequestKeys(
            {
                self._placeholders[key.value]: await key.renew() if key.renew else key.value
                for key in self._keys
                if any(_is_under(url, target, path) for url in key.urls)
            }
        )


def _is_under(url: str, target: Target, path: str) -> bool:
    """Whether a request is for an API. Another path of its host may be a stranger's account."""
    path = unquote(path.partition("?")[0])
    with suppress(ValueError):
        is_inside = f"{path}/".startswith(f"{unquote(urlsplit(url).path).rstrip('/')}/")
        return is_inside and ".." not in path and Target.of_url(url) == target
    return False


class RequestKeys:
    """Puts keys into one request, and takes them out of its answer, which may quote them."""

    def __init__(self, by_placeholder: Mapping[str, str]) -> None:
        self._keys = {name.encode(): key.encode() for name, key in by_placeholder.items()}
        self._secrets = [
            key.encode() for key in by_placeholder.values() if not _WORD.fullmatch(key)
        ]
        self._held = b""

    def added_to(self, request: "h11.Request") -> "h11.Request":
        def filled(name: bytes, value: bytes, *, in_url: bool = False) -> bytes:
            for placeholder, key in self._keys.items() if SECRET_NAME.search(name.decode()) else ():
                value = value.replace(placeholder, quote(key, safe="").encode() if in_url else key)
            return value

        headers = [
            (name, filled(name, value))
            for name, value in request.headers.raw_items()
            # A key could not be found in a compressed answer.
            if name.lower() != b"accept-encoding"
        ]
        target = _PARAMETER.sub(
            lambda it: it[1] + b"=" + filled(it[1], it[2], in_url=True), request.target
        )
        return type(request)(method=request.method, target=target, headers=headers)

    def redact(self, data: bytes) -> bytes:
        """Return the answer's next bytes, at the same length. No data means its end."""
        text = self._held + data
        for key in self._secrets:
            text = text.replace(key, b"*" * len(key))
        # What may be the start of a key waits for the rest.
        starts = (n for key in self._secrets for n in range(len(key)) if text.endswith(key[:n]))
        end = len(text) - (max(starts, default=0) if data else 0)
        self._held = text[end:]
        return text[:end]

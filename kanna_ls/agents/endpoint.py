"""Where a provider's requests go, and with which key."""

import hashlib
import json
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import frozen

from kanna_ls.agents.interface import AgentError, Environment
from kanna_ls.model.turn import FailureKind
from kanna_ls.model.workspace import SECRET_NAME, ApiKey

_WHERE_KEYS_GO = "in the environment or in the `env_file` that config.toml names"


@frozen
class Endpoint:
    provider: str
    # None: wherever the user's own agent would go.
    base_url: str | None
    # None: the user's own login, or with a base URL no key at all.
    key_env: str | None

    @property
    def uses_login(self) -> bool:
        return self.base_url is None and self.key_env is None

    def key(self, environment: Environment) -> str:
        return environment.get(self.key_env, "").strip() if self.key_env else ""

    def require_key(self, environment: Environment) -> None:
        if self.key_env and not self.key(environment):
            raise AgentError(f"{self.provider} has no key. {self.how_to_sign_in}", FailureKind.AUTH)

    def require_login(self) -> None:
        if not self.uses_login:
            raise AgentError(f"{self.provider} has no login. {self.how_to_sign_in}")

    @property
    def how_to_sign_in(self) -> str:
        if self.key_env:
            return f"Set {self.key_env} {_WHERE_KEYS_GO}."
        if self.base_url:
            return f"If the server wants a key, set `key_env` under [providers.{self.provider}]."
        return f"Run `kanna-ls login {self.provider}`, or set its API key {_WHERE_KEYS_GO}."


def not_logged_in(agent: str, provider: str, key_env: str) -> AgentError:
    return AgentError(
        f"{agent} is not logged in. "
        f"Run `kanna-ls login {provider}`, or set {key_env} {_WHERE_KEYS_GO}.",
        FailureKind.AUTH,
    )


def keys_in_headers(headers: Mapping[str, object], urls: tuple[str, ...]) -> Iterator[ApiKey]:
    """The keys among the headers that a user has an agent send, without the likes of `Bearer`."""
    for name, value in headers.items():
        if SECRET_NAME.search(name) and (words := str(value).split()):
            yield ApiKey(words[-1], urls)


def account_name(provider: str, credentials: Iterable[object]) -> str:
    """A name that tells one credential from another, and reveals neither."""
    return f"{provider}:{hashlib.sha256(ascii(list(credentials)).encode()).hexdigest()[:12]}"


def shell_line(words: Sequence[str]) -> str:
    """A command line for the user to run. A program in the home folder keeps its `~`."""
    line = shlex.join([words[0].removeprefix("~/"), *words[1:]])
    return f"~/{line}" if words[0].startswith("~/") else line


def read_json(path: Path) -> Mapping[str, Any]:
    """Read a file of an agent's with its login or settings. Blocks."""
    try:
        content = json.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError):
        return {}  # The agent finds nothing there either.
    return content if isinstance(content, dict) else {}

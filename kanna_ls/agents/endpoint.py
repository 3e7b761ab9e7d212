"""Where a provider's requests go, with which key, and what to tell the user when that fails."""

import asyncio
import importlib
import logging
from collections.abc import Iterable, Mapping
from typing import Any

from attrs import frozen

from kanna_ls.agents.interface import AgentError, Environment, Model
from kanna_ls.config import ProviderSettings
from kanna_ls.model.limits import one_line

log = logging.getLogger(__name__)

# Room for one line from an agent, which may hold images or a whole file.
MESSAGE_BYTES = 64 << 20

_LIST_SECONDS = 5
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

    def missing_key(self, environment: Environment) -> str | None:
        if self.key_env and not self.key(environment):
            return f"{self.provider} has no key. {self.how_to_sign_in}"
        return None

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

    def explain(self, message: str, status: int | None) -> str:
        """The agent's words for an API error, and the way out."""
        if status in (401, 403):
            advice = self.how_to_sign_in
        elif status == 402:
            advice = "Add credit to the account."
        elif status == 404:
            advice = "Check the model's name and the base URL."
        elif status == 429:
            advice = "This is a rate or usage limit: wait, or use another model or provider."
        elif status is not None and status >= 500:
            advice = "The fault is the server's: try again later."
        else:
            advice = "Try again, use another model, or start afresh with /clear."
        code = f" (HTTP {status})" if status and str(status) not in message else ""
        return f"{self.provider} failed{code}: {_sentence(message)} {advice}"

    def explain_no_answer(self, message: str) -> str:
        return (
            f"{self.provider} could not be reached: {_sentence(message)} "
            "Check the network, and that the server at its base URL is running."
        )

    async def served_models(self, path: str, environment: Environment) -> list[Mapping[str, Any]]:
        """The entries of the OpenAI-style list at `path`. Raises `AgentError`."""
        return await asyncio.to_thread(self._fetch_models, path, self.key(environment))

    def _fetch_models(self, path: str, key: str) -> list[Mapping[str, Any]]:
        httpx = importlib.import_module("httpx")  # An idle host does without it.
        url = f"{(self.base_url or '').rstrip('/')}{path}"
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        try:
            response = httpx.get(url, headers=headers, timeout=_LIST_SECONDS)
            if not response.is_success:
                raise AgentError(self.explain("It did not list its models", response.status_code))
            return [entry for entry in response.json()["data"] if entry["id"]]
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            # The error's own text may quote the key.
            raise AgentError(self.explain_no_answer(type(error).__name__)) from None
        except (ValueError, LookupError, TypeError) as error:
            raise AgentError(self.explain("Its list of models is unreadable", 404)) from error


def _sentence(message: str) -> str:
    return one_line(message, 600).rstrip(".") + "."


def not_logged_in(agent: str, provider: str, key_env: str) -> str:
    return (
        f"{agent} is not logged in. "
        f"Run `kanna-ls login {provider}`, or set {key_env} {_WHERE_KEYS_GO}."
    )


def stopped(agent: str, exit_code: int | None, last_words: Iterable[str]) -> str:
    how = "stopped"
    if exit_code:
        how = f"was killed by signal {-exit_code}" if exit_code < 0 else f"exited with {exit_code}"
    words = " ".join(last_words).strip()
    cause = f": {_sentence(words)}" if words else "."
    return f"{agent} {how}{cause} Send a message to start it again."


async def models_at(
    endpoint: Endpoint, path: str, environment: Environment, settings: ProviderSettings
) -> list[Model]:
    """A server need not list its models if config.toml does."""
    try:
        served = await endpoint.served_models(path, environment)
    except AgentError as error:
        if not (settings.model or settings.models):
            raise
        log.info("Listing only the configured models: %s", error)
        served = []
    models = (Model(entry["id"], entry.get("name") or entry["id"]) for entry in served)
    return with_configured(models, settings)


def with_configured(models: Iterable[Model], settings: ProviderSettings) -> list[Model]:
    """`models`, after those that config.toml names."""
    found = {model.id: model for model in models}
    named = [name for name in (settings.model, *settings.models) if name]
    default = settings.model or next((m.id for m in found.values() if m.is_default), None)
    return [
        Model(name, found[name].name if name in found else name, name == default)
        for name in dict.fromkeys([*named, *found])
    ]

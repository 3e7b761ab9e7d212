"""The models of a provider: those that its server lists, and those that config.toml names."""

import asyncio
import json
import logging
from collections.abc import Iterable

from attrs import frozen

from kanna_ls.agents import failures
from kanna_ls.agents.endpoint import Endpoint
from kanna_ls.agents.interface import AgentError, Environment, Model
from kanna_ls.config import ProviderSettings
from kanna_ls.jsonrpc import Json
from kanna_ls.network import proxy_for, tls_context

log = logging.getLogger(__name__)

_LIST_SECONDS = 5


@frozen
class ServedModel:
    id: str
    name: str
    # In tokens. None where the server does not say.
    window: int | None
    output_limit: int | None
    is_llama_cpp: bool


async def served_models(
    endpoint: Endpoint, path: str, environment: Environment
) -> list[ServedModel]:
    """The models at an OpenAI-style `path` that can call tools. Raises `AgentError`."""
    try:
        entries = json.loads(await asyncio.to_thread(_fetch, endpoint, path, environment))["data"]
        return [_served(each) for each in entries if each["id"] and _has_tools(each)]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        failure = failures.http_error(endpoint, "Its list of models is unreadable", 404)
        raise AgentError(failure.message, failure.kind) from error


def _has_tools(entry: Json) -> bool:
    """Whether a model can call tools. Only OpenRouter says so, and others are taken to."""
    supported = entry.get("supported_parameters")
    return supported is None or "tools" in supported


def _served(entry: Json) -> ServedModel:
    top = entry.get("top_provider") or {}
    # OpenRouter's words for it, and then llama.cpp's.
    window = entry.get("context_length") or top.get("context_length")
    window = window or (entry.get("meta") or {}).get("n_ctx")
    return ServedModel(
        entry["id"],
        entry.get("name") or entry["id"],
        window,
        top.get("max_completion_tokens"),
        is_llama_cpp=entry.get("owned_by") == "llamacpp",
    )


class ServedLimits:
    """A cache of the limits that a server states for its models, which an agent would guess."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._known: dict[tuple[str, str | None], ServedModel | None] = {}

    async def of(
        self, model: str | None, endpoint: Endpoint, environment: Environment
    ) -> ServedModel | None:
        if not endpoint.base_url:
            return None
        if (key := (endpoint.base_url, model)) in self._known:
            return self._known[key]
        try:
            served = await served_models(endpoint, self._path, environment)
        except AgentError as error:
            log.info("The model's limits stay unknown: %s", error)
            return None
        if len(served) == 1 and served[0].is_llama_cpp:
            # It serves that under any name, and its next start may have another window.
            return served[0]
        by_id = {each.id: each for each in served}
        # OpenRouter does not list its variants, such as `:nitro`.
        name = model or ""
        self._known[key] = by_id.get(name) or by_id.get(name.rpartition(":")[0])
        return self._known[key]


def _fetch(endpoint: Endpoint, path: str, environment: Environment) -> bytes:
    # An idle host does without these, and httpx would add a fifth to its size.
    from http.client import HTTPException
    from urllib import request as http
    from urllib.error import HTTPError

    try:
        request = http.Request(f"{(endpoint.base_url or '').rstrip('/')}{path}")
        request.add_header("User-Agent", "kanna-ls")
        if key := endpoint.key(environment):
            request.add_unredirected_header("Authorization", f"Bearer {key}")
        # The user's own, whose environment is not the host's.
        proxy, trusted = proxy_for(request.full_url, environment), tls_context(environment)
        proxies = {request.type: proxy} if proxy else {}
        opener = http.build_opener(http.ProxyHandler(proxies), http.HTTPSHandler(context=trusted))
        with opener.open(request, timeout=_LIST_SECONDS) as response:
            return bytes(response.read())
    except HTTPError as error:
        error.close()
        failure = failures.http_error(endpoint, "It did not list its models", error.code)
    except (OSError, HTTPException, ValueError) as error:
        # The text of any but a network's error may quote the key.
        failure = failures.unreachable(
            endpoint, str(error) if isinstance(error, OSError) else type(error).__name__
        )
    raise AgentError(failure.message, failure.kind)


async def models_at(
    endpoint: Endpoint, path: str, environment: Environment, settings: ProviderSettings
) -> list[Model]:
    """The configured models and the server's, which need not list any if config.toml does."""
    try:
        served = await served_models(endpoint, path, environment)
    except AgentError as error:
        if not (settings.model or settings.models):
            raise
        log.info("Listing only the configured models: %s", error)
        served = []
    return with_configured((Model(each.id, each.name) for each in served), settings)


def with_configured(models: Iterable[Model], settings: ProviderSettings) -> list[Model]:
    """The models that config.toml names, followed by the rest of `models`."""
    found = {model.id: model for model in models}
    named = [name for name in (settings.model, *settings.models) if name]
    default = settings.model or next((m.id for m in found.values() if m.is_default), None)
    return [
        Model(name, found[name].name if name in found else name, name == default)
        for name in dict.fromkeys([*named, *found])
    ]

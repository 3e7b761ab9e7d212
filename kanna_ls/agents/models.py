"""The models of a provider: those that its server lists, and those that config.toml names."""

import asyncio
import json
import logging
from collections.abc import Iterable

from attrs import frozen

from kanna_ls.agents import failures
from kanna_ls.agents.endpoint import Endpoint
from kanna_ls.agents.interface import AgentError, Environment, Model
from kanna_ls.agents.wire.lines import Json
from kanna_ls.config import ProviderSettings

log = logging.getLogger(__name__)

_LIST_SECONDS = 5


@frozen
class ServedModel:
    id: str
    name: str
    # In tokens. None where the server does not say.
    window: int | None
    output_limit: int | None


async def served_models(
    endpoint: Endpoint, path: str, environment: Environment
) -> list[ServedModel]:
    """Those of the OpenAI-style list at `path` that can call tools. Raises `AgentError`."""
    try:
        entries = json.loads(await asyncio.to_thread(_fetch, endpoint, path, environment))["data"]
        return [_served(each) for each in entries if each["id"] and _has_tools(each)]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        failure = failures.http_error(endpoint, "Its list of models is unreadable", 404)
        raise AgentError(failure.message, failure.kind) from error


def _has_tools(entry: Json) -> bool:
    """Only OpenRouter says what a model supports."""
    supported = entry.get("supported_parameters")
    return supported is None or "tools" in supported


def _served(entry: Json) -> ServedModel:
    top = entry.get("top_provider") or {}
    window = entry.get("context_length") or top.get("context_length")
    name = entry.get("name") or entry["id"]
    return ServedModel(entry["id"], name, window, top.get("max_completion_tokens"))


def _fetch(endpoint: Endpoint, path: str, environment: Environment) -> bytes:
    # An idle host does without these, and httpx would add a fifth to its size.
    import ssl
    from http.client import HTTPException
    from urllib import request as http
    from urllib.error import HTTPError

    # The proxy and the certificates are the user's, whose environment is not the host's.
    proxies = {
        kind: address
        for kind in ("http", "https", "no")
        if (address := environment.get(f"{kind}_proxy") or environment.get(f"{kind}_proxy".upper()))
    }
    try:
        request = http.Request(f"{(endpoint.base_url or '').rstrip('/')}{path}")
        request.add_header("User-Agent", "kanna-ls")
        if key := endpoint.key(environment):
            request.add_unredirected_header("Authorization", f"Bearer {key}")
        if http.proxy_bypass_environment(request.host, proxies):  # type: ignore[attr-defined]
            proxies = {}
        trusted = ssl.create_default_context(cafile=environment.get("SSL_CERT_FILE") or None)
        if extra := environment.get("NODE_EXTRA_CA_CERTS"):
            trusted.load_verify_locations(extra)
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
    """A server need not list its models if config.toml does."""
    try:
        served = await served_models(endpoint, path, environment)
    except AgentError as error:
        if not (settings.model or settings.models):
            raise
        log.info("Listing only the configured models: %s", error)
        served = []
    return with_configured((Model(each.id, each.name) for each in served), settings)


def with_configured(models: Iterable[Model], settings: ProviderSettings) -> list[Model]:
    """`models`, after those that config.toml names."""
    found = {model.id: model for model in models}
    named = [name for name in (settings.model, *settings.models) if name]
    default = settings.model or next((m.id for m in found.values() if m.is_default), None)
    return [
        Model(name, found[name].name if name in found else name, name == default)
        for name in dict.fromkeys([*named, *found])
    ]

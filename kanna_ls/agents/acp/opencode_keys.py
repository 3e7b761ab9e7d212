"""OpenCode's API keys, and the service that each belongs to. All of it blocks."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from kanna_ls.agents.endpoint import keys_in_headers
from kanna_ls.agents.interface import AgentError, Environment
from kanna_ls.model.turn import FailureKind
from kanna_ls.model.workspace import ApiKey, SandboxAccess
from kanna_ls.projects.files import text_of
from kanna_ls.projects.trust import home_folder

GEMINI_URL = "https://generativelanguage.googleapis.com"
# By its name for each: the variable that holds the key, and the API.
_SERVICES = {
    "anthropic": ("ANTHROPIC_API_KEY", "https://api.anthropic.com"),
    "openai": ("OPENAI_API_KEY", "https://api.openai.com"),
    "openrouter": ("OPENROUTER_API_KEY", "https://openrouter.ai"),
    "google": ("GEMINI_API_KEY", GEMINI_URL),
    "opencode": ("OPENCODE_API_KEY", "https://opencode.ai"),
}
_ADDRESSES = {"anthropic": "ANTHROPIC_BASE_URL", "openai": "OPENAI_BASE_URL"}
_STRING = r'("(?:\\.|[^"\\])*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[]}}])")
_REFERENCE = re.compile(r"\{(env|file):([^}]+)\}")


def find(
    environment: Environment, settings: Iterable[str], data: Path, config: Path
) -> SandboxAccess:
    """Return the keys and URLs, with the variables and files that hold them."""
    variables, files = list(_ADDRESSES.values()), list[Path]()

    def resolved(found: re.Match[str]) -> str:
        if found[1] == "env":
            variables.append(found[2])
            return environment.get(found[2], "")
        is_at_home = found[2].startswith("~/")
        files.append(home_folder(environment) / found[2][2:] if is_at_home else config / found[2])
        return text_of(files[-1])

    def value(setting: object) -> str:
        return _REFERENCE.sub(resolved, str(setting or "")).strip()

    logins = _table(text_of(data / "auth.json"))
    options: dict[str, list[Mapping[str, Any]]] = {name: [] for name in (*_SERVICES, *logins)}
    for text in settings:
        for name, provider in _table(text).get("provider", {}).items():
            options.setdefault(name, []).append(provider.get("options", {}))

    keys, reached = list[ApiKey](), list[str]()
    for name, tables in options.items():
        variable, url = _SERVICES.get(name, ("", ""))
        given = [value(each.get("baseURL")) for each in tables]
        given.insert(0, environment.get(_ADDRESSES.get(name, ""), ""))
        urls = tuple(filter(None, [url, *given]))[-1:]
        own = [environment.get(variable), logins.get(name, {}).get("key")]
        values = [*filter(None, own), *(value(each.get("apiKey")) for each in tables)]
        keys += [ApiKey(each.strip(), urls) for each in values]
        for headers in (each.get("headers", {}) for each in tables):
            keys += keys_in_headers({key: value(each) for key, each in headers.items()}, urls)
        if any(values) or any(given) or name in logins:
            reached += urls
            variables += [variable] if variable else []
    return SandboxAccess(
        read=tuple(files), variables=tuple(variables), urls=tuple(reached), keys=tuple(keys)
    )


def _table(text: str) -> Mapping[str, Any]:
    """Read JSON with comments. Text that cannot be read may hide a key, so it is refused."""
    for pattern in (_COMMENT, _LAST_COMMA):
        text = pattern.sub(lambda found: found[1] or "", text)
    try:
        return dict(json.loads(text.lstrip("\ufeff").strip() or "{}"))
    except (ValueError, TypeError) as error:
        message = f"OpenCode's settings or its auth.json are not valid JSON: {error}."
        raise AgentError(message, FailureKind.REFUSED) from error

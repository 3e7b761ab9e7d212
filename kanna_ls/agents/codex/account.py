"""Which binary, login and settings Codex runs with."""

import base64
import json
import re
import time
import tomllib
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from kanna_ls.agents.endpoint import Endpoint, not_logged_in, read_json
from kanna_ls.agents.interface import AgentError, Environment, SessionConfig
from kanna_ls.config import ProviderSettings
from kanna_ls.model.workspace import Program
from kanna_ls.projects.files import text_of
from kanna_ls.projects.trust import codex_folder, project_folders

_OPENAI_URL = "https://api.openai.com/v1"
KEYS = ("CODEX_API_KEY", "OPENAI_API_KEY")
_RENEWAL_SECONDS = 24 * 3600
_RESTRICTIVE = re.compile(r"""decision\s*=\s*["'](forbidden|prompt)""")

READ_PROFILE = "kanna-read"

_ALWAYS = {
    # A command that the user's rules allow leaves the sandbox, unless some path is denied in it.
    f"permissions.{READ_PROFILE}.filesystem": {":root": "read", "/nonexistent/kanna-ls": "deny"},
    "default_permissions": READ_PROFILE,
    # Our tools take their place, and outlast the process.
    "features.goals": False,
    "features.sleep_tool": False,
    # No turn begins that the chat has not asked for.
    "features.wake_on_agent_messages": False,
    "features.default_mode_request_user_input": True,
    "features.unbounded_connection_retries": False,
    "suppress_unstable_features_warning": True,
    "thread_unload_delay_secs": 0,
}


def find_endpoint(name: str, settings: ProviderSettings, environment: Environment) -> Endpoint:
    """The endpoint, from our base URL or Codex's configuration. Blocks; raises `AgentError`."""
    if url := settings.base_url:
        url = url.rstrip("/")
        return Endpoint(name, url if urlsplit(url).path else f"{url}/v1", settings.key_env)
    user_config = read_config(environment)
    openai = openai_url(user_config, environment)
    if settings.key_env:
        return Endpoint(name, openai, settings.key_env)
    if (server := own_server(user_config)) is not None:
        return Endpoint(name, None, server.get("env_key"))
    # A look into the keyring may raise a dialog.
    in_keyring = user_config.get("cli_auth_credentials_store") in ("keyring", "auto")
    if in_keyring or (codex_folder(environment) / "auth.json").exists():
        return Endpoint(name, None, None)
    # The app server itself takes no key from the environment.
    if key_env := next((key for key in KEYS if environment.get(key, "").strip()), None):
        return Endpoint(name, openai, key_env)
    raise not_logged_in("Codex", name, "OPENAI_API_KEY")


def own_server(user_config: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """The table of the `model_provider` that the user has chosen instead of OpenAI."""
    if (chosen := user_config.get("model_provider", "openai")) == "openai":
        return None
    match user_config.get("model_providers"):
        case {**servers} if isinstance(server := servers.get(str(chosen)), Mapping):
            return server
    return {}


def credentials(settings: ProviderSettings, environment: Environment) -> list[object]:
    """The values that decide whose plan or key pays."""
    if settings.base_url or settings.key_env:
        return [settings.base_url, environment.get(settings.key_env or "")]
    return [codex_folder(environment), *(environment.get(key) for key in KEYS)]


def stored_login(environment: Environment) -> Mapping[str, Any]:
    return read_json(codex_folder(environment) / "auth.json")


def with_dotenv(environment: Environment) -> Environment:
    """The variables as Codex has them once it has read its `.env`, which cannot set its own."""
    from dotenv import dotenv_values

    try:
        found = dotenv_values(codex_folder(environment) / ".env")
    except (OSError, ValueError):
        return environment  # Codex passes over it too.
    own = {name: it for name, it in found.items() if it and not name.upper().startswith("CODEX_")}
    return {**environment, **own}


def openai_url(user_config: Mapping[str, Any], environment: Environment) -> str:
    return environment.get("OPENAI_BASE_URL") or user_config.get("openai_base_url") or _OPENAI_URL


def login_expires_soon(environment: Environment) -> bool:
    try:
        claims = stored_login(environment)["tokens"]["access_token"].split(".")[1]
        expires_at: float = json.loads(base64.urlsafe_b64decode(f"{claims}=="))["exp"]
    except (ValueError, LookupError, TypeError):
        return False  # A stored key never expires.
    return expires_at - time.time() < _RENEWAL_SECONDS


def read_config(environment: Environment) -> Mapping[str, Any]:
    path = codex_folder(environment) / "config.toml"
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise AgentError(f"Codex's configuration is unreadable. Fix {path}: {error}") from error


def has_rules_that_allow(config: SessionConfig) -> bool:
    """Whether the user has rules by which Codex runs commands without asking us. Blocks."""
    workspace = config.workspace
    projects = project_folders(workspace.folder, workspace.environment) if config.trusted else []
    for folder in (codex_folder(workspace.environment), *(each / ".codex" for each in projects)):
        for file in folder.glob("rules/*.rules"):
            text = text_of(file)
            # A rule with no decision allows.
            if text.count("prefix_rule") > len(_RESTRICTIVE.findall(text)):
                return True
    return False


def server_flags(endpoint: Endpoint) -> list[str]:
    if not endpoint.base_url:
        return []
    server = {"name": endpoint.provider, "base_url": endpoint.base_url}
    server |= {"env_key": endpoint.key_env} if endpoint.key_env else {}
    settings: dict[str, object] = {"model_provider": "kanna", "model_providers.kanna": server}
    if endpoint.base_url != _OPENAI_URL:
        # Other servers refuse a request that offers these kinds of tool.
        settings |= {"web_search": "disabled", "features.multi_agent": False}
    return flags(settings)


def flags(settings: Mapping[str, object]) -> list[str]:
    return [f"--config={name}={_toml(value)}" for name, value in settings.items()]


def app_server(
    program: list[str], config: SessionConfig, endpoint: Endpoint, window: int | None = None
) -> Program:
    """The program of an app server. Its settings are flags, so config.toml is never written."""
    level = "trusted" if config.trusted else "untrusted"
    folders = project_folders(config.workspace.folder, config.workspace.environment)
    settings: dict[str, object] = {
        **_ALWAYS,
        "projects": {str(folder): {"trust_level": level} for folder in folders},
    }
    if window and "model_context_window" not in read_config(config.workspace.environment):
        settings["model_context_window"] = window
    return Program((*program, "app-server", *flags(settings), *server_flags(endpoint)))


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{_toml(key)}={_toml(each)}" for key, each in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)

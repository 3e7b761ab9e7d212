"""Which binary, login and environment Claude Code runs with."""

import importlib.util
import json
import re
import shutil
import sys
import time
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from kanna_ls.agents.endpoint import Endpoint
from kanna_ls.agents.interface import AgentError, Environment
from kanna_ls.agents.models import ServedModel
from kanna_ls.model.workspace import SandboxAccess
from kanna_ls.projects.trust import claude_folder, home_folder

_NO_BINARY = (
    "Claude Code is not installed: claude-agent-sdk has no build of it for this machine, and "
    "there is no `claude` on PATH. Install it with `npm install -g @anthropic-ai/claude-code`."
)

# What Claude Code sets for its own children. Our client may be one of them.
_NESTING = re.compile(
    r"CLAUDECODE|CLAUDE_(PID|ENV_FILE|PROJECT_DIR|JOB_DIR|AGENT_SDK_\w+)|\w+_FILE_DESCRIPTOR"
    r"|CLAUDE_CODE_(ENTRYPOINT|EXECPATH|SSE_PORT|CHILD_SESSION|(SESSION|SDK|MESSAGING)_\w+)"
)
_CLOUDS = r"CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY|MANTLE|GATEWAY|ANTHROPIC_\w+)"
_CREDENTIAL = re.compile(
    rf"ANTHROPIC_(API_KEY|AUTH_TOKEN|PROFILE|FEDERATION_RULE_ID)|CLAUDE_CODE_OAUTH_\w+|{_CLOUDS}"
)
_ACCOUNT = re.compile(rf"ANTHROPIC_\w+|CLAUDE_CODE_(OAUTH_\w+|SUBAGENT_MODEL)|{_CLOUDS}")

# Told of a smaller window, the CLI would compact at every turn, or refuse prompts that fit.
_LEAST_WINDOW = 64_000
_ANTHROPIC_URL = "https://api.anthropic.com"
# They renew a login. A refresh token works once, so a renewal in a sandbox would log the user out.
_TOKEN_HOSTS = ("platform.claude.com", "console.anthropic.com")
_SETTINGS_VARIABLES = (
    *("ANTHROPIC_*", "CLAUDE_*", "DISABLE_*", "ENABLE_TOOL_SEARCH", "API_TIMEOUT_MS"),
    *("BASH_*_TIMEOUT_MS", "MCP_TIMEOUT", "MCP_TOOL_TIMEOUT", "MAX_THINKING_TOKENS"),
)
_SETTINGS_FILES = (
    *("settings.json", "CLAUDE.md", "rules", "skills", "commands", "agents", "plugins", "hooks"),
    "output-styles",
)


@cache
def _bundled_binary() -> Path | None:
    """The CLI inside claude-agent-sdk, which is installed for it and never imported."""
    spec = importlib.util.find_spec("claude_agent_sdk")
    return Path(spec.origin).parent / "_bundled/claude" if spec and spec.origin else None


def find_binary(environment: Environment) -> str:
    if (bundled := _bundled_binary()) and bundled.is_file():
        return str(bundled)
    if binary := shutil.which("claude", path=environment.get("PATH")):
        return binary
    raise AgentError(_NO_BINARY)


def credentials(environment: Environment) -> list[object]:
    """The values that decide whose plan or key pays."""
    named = sorted(each for each in environment.items() if _CREDENTIAL.fullmatch(each[0]))
    return [*named, environment.get("ANTHROPIC_BASE_URL"), claude_folder(environment)]


def may_be_logged_in(environment: Environment) -> bool:
    if _holds_credential(environment) or _stored_login(environment):
        return True
    folder = claude_folder(environment)
    for path in (folder / "settings.json", Path("/etc/claude-code/managed-settings.json")):
        settings = _read(path)
        if settings.get("apiKeyHelper") or _holds_credential(settings.get("env")):
            return True
    state = _read(_state_file(environment))
    # On macOS the login is in the keychain, where a look may raise a dialog. Logging in also
    # notes the account in this file, and logging out removes it.
    in_keychain = sys.platform == "darwin" and state.get("oauthAccount")
    return bool(in_keychain or state.get("primaryApiKey"))


def _state_file(environment: Environment) -> Path:
    return Path(environment.get("CLAUDE_CONFIG_DIR") or home_folder(environment)) / ".claude.json"


def _stored_login(environment: Environment) -> Mapping[str, Any]:
    login = _read(claude_folder(environment) / ".credentials.json").get("claudeAiOauth")
    return login if isinstance(login, Mapping) else {}


def access_token(environment: Environment) -> tuple[str, float] | None:
    """The stored login's token, unless a key beats it, and the seconds until it expires."""
    if _holds_credential(environment) or not (login := _stored_login(environment)):
        return None
    expires_at = (login.get("expiresAt") or sys.maxsize) / 1000
    return login.get("accessToken") or "", expires_at - time.time()


def _holds_credential(variables: object) -> bool:
    return isinstance(variables, Mapping) and any(
        value and _CREDENTIAL.fullmatch(name) for name, value in variables.items()
    )


def _read(path: Path) -> Mapping[str, Any]:
    try:
        content = json.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError):
        return {}  # Claude Code finds no login there either.
    return content if isinstance(content, dict) else {}


def inherited(environment: Environment, endpoint: Endpoint) -> dict[str, str]:
    """The user's variables that the CLI may see."""
    return {
        name: value
        for name, value in environment.items()
        if not _NESTING.fullmatch(name) and (endpoint.uses_login or not _ACCOUNT.fullmatch(name))
    }


def own_variables(
    environment: Environment, endpoint: Endpoint, model: str | None, served: ServedModel | None
) -> dict[str, str]:
    defaults = {"CLAUDE_CODE_MAX_RETRIES": "2"}  # Its own ten take three minutes.
    if endpoint.base_url:
        # OpenRouter refuses deferred tools for models that are not Anthropic's.
        defaults["ENABLE_TOOL_SEARCH"] = "false"
    if served and served.window and (served.window >= _LEAST_WINDOW or not served.is_llama_cpp):
        defaults["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] = str(served.window)
    if served and (limit := served.output_limit):
        # Some models state their whole window, which would leave no room for the prompt.
        limit = min(limit, served.window // 2) if served.window else limit
        defaults["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(limit)
    return {
        **{name: environment.get(name, value) for name, value in defaults.items()},
        "CLAUDE_CODE_DISABLE_CRON": "1",
        "CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS": "1",
        **({} if endpoint.uses_login else _server_variables(environment, endpoint, model)),
    }


def _server_variables(
    environment: Environment, endpoint: Endpoint, model: str | None
) -> dict[str, str]:
    # With this the CLI takes address and key from the environment alone: not from the `env` or
    # `apiKeyHelper` of any settings file, nor from a stored login.
    variables = {"CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST": "1"}
    key = endpoint.key(environment)
    if endpoint.base_url is None:
        if address := environment.get("ANTHROPIC_BASE_URL"):
            variables["ANTHROPIC_BASE_URL"] = address
        return variables | {"ANTHROPIC_API_KEY": key, "ANTHROPIC_AUTH_TOKEN": ""}
    if model:
        # Subagents and side requests would ask for models of Anthropic's, which may not be there.
        for family in ("HAIKU", "SONNET", "OPUS", "FABLE"):
            variables[f"ANTHROPIC_DEFAULT_{family}_MODEL"] = model
        variables["CLAUDE_CODE_SUBAGENT_MODEL"] = model
    return variables | {
        "ANTHROPIC_BASE_URL": endpoint.base_url,
        "ANTHROPIC_AUTH_TOKEN": key or "none",  # The CLI sends nothing without one.
        "ANTHROPIC_API_KEY": "",
    }


def sandbox_access(
    environment: Environment, endpoint: Endpoint, *, read_only: bool
) -> SandboxAccess:
    """What the CLI may reach from a sandbox. That leaves out the file of the login."""
    folder = claude_folder(environment)
    address = endpoint.base_url or environment.get("ANTHROPIC_BASE_URL")
    if endpoint.uses_login:
        match _read(folder / "settings.json"):
            case {"env": {"ANTHROPIC_BASE_URL": str(from_settings)}}:
                address = from_settings
    settings = (folder / name for name in _SETTINGS_FILES)
    return SandboxAccess(
        read=(*settings, _state_file(environment)),
        state=(folder,),
        variables=_SETTINGS_VARIABLES,
        urls=(address or _ANTHROPIC_URL,),
        barred=_TOKEN_HOSTS,
        read_only=read_only,
    )

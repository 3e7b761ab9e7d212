"""Which binary, login and environment Claude Code runs with."""

import importlib.util
import re
import shutil
import sys
import time
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from attrs import evolve

from kanna_ls.agents.endpoint import Endpoint, read_json
from kanna_ls.agents.interface import AgentError, Environment
from kanna_ls.agents.models import ServedModel
from kanna_ls.model.workspace import Workspace
from kanna_ls.projects.trust import claude_folder, claude_state_file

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
_MANAGED_SETTINGS = Path("/etc/claude-code/managed-settings.json")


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
    if _has_key(environment) or _stored_login(environment):
        return True
    state = read_json(claude_state_file(environment))
    # On macOS the login is in the keychain, where a look may raise a dialog. Logging in also
    # notes the account in this file, and logging out removes it.
    in_keychain = sys.platform == "darwin" and state.get("oauthAccount")
    return bool(in_keychain or state.get("primaryApiKey"))


def _stored_login(environment: Environment) -> Mapping[str, Any]:
    login = read_json(claude_folder(environment) / ".credentials.json").get("claudeAiOauth")
    return login if isinstance(login, Mapping) else {}


def access_token(environment: Environment) -> tuple[dict[str, str], float] | None:
    """The variables that lend the stored login, unless a key beats it, and its seconds left."""
    if _has_key(environment) or not (login := _stored_login(environment)):
        return None
    expires_at = (login.get("expiresAt") or sys.maxsize) / 1000
    variables = {
        "CLAUDE_CODE_OAUTH_TOKEN": login.get("accessToken"),
        # The plan decides the default model.
        "CLAUDE_CODE_SUBSCRIPTION_TYPE": login.get("subscriptionType"),
        "CLAUDE_CODE_RATE_LIMIT_TIER": login.get("rateLimitTier"),
    }
    return {name: str(each) for name, each in variables.items() if each}, expires_at - time.time()


def settings_files(environment: Environment) -> dict[Path, Mapping[str, Any]]:
    """The user's settings, and then the machine's, which beat them."""
    paths = (claude_folder(environment) / "settings.json", _MANAGED_SETTINGS)
    return {path: read_json(path) for path in paths}


def variables_in(settings: Mapping[str, Any]) -> dict[str, str]:
    variables = settings.get("env")
    return {k: str(v) for k, v in variables.items()} if isinstance(variables, Mapping) else {}


def _has_key(environment: Environment) -> bool:
    settings = settings_files(environment).values()
    return any(each.get("apiKeyHelper") for each in settings) or any(
        value and _CREDENTIAL.fullmatch(name)
        for variables in (environment, *map(variables_in, settings))
        for name, value in variables.items()
    )


def inherited(workspace: Workspace, endpoint: Endpoint) -> Workspace:
    """The workspace with only those of the user's variables that the CLI may see."""
    environment = {
        name: value
        for name, value in workspace.environment.items()
        if not _NESTING.fullmatch(name) and (endpoint.uses_login or not _ACCOUNT.fullmatch(name))
    }
    return evolve(workspace, environment=environment)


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

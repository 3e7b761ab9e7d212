"""Which binary, login and environment Claude Code runs with. Nothing here imports the SDK."""

import importlib.util
import json
import re
import shutil
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from kanna_ls.agents.endpoint import Endpoint
from kanna_ls.agents.interface import Environment

NO_BINARY = (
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


@cache
def _bundled_binary() -> Path | None:
    spec = importlib.util.find_spec("claude_agent_sdk")
    return Path(spec.origin).parent / "_bundled/claude" if spec and spec.origin else None


def find_binary(environment: Environment) -> str | None:
    if (bundled := _bundled_binary()) and bundled.is_file():
        return str(bundled)
    return shutil.which("claude", path=environment.get("PATH"))


def may_be_logged_in(environment: Environment) -> bool:
    if sys.platform == "darwin" or _holds_credential(environment):
        return True  # On macOS the login is in the keychain, where a look may raise a dialog.
    home = Path(environment.get("HOME") or Path.home())
    chosen = environment.get("CLAUDE_CONFIG_DIR")
    folder = Path(chosen) if chosen else home / ".claude"
    if _read(folder / ".credentials.json").get("claudeAiOauth"):
        return True
    for path in (folder / "settings.json", Path("/etc/claude-code/managed-settings.json")):
        settings = _read(path)
        if settings.get("apiKeyHelper") or _holds_credential(settings.get("env")):
            return True
    return bool(_read((folder if chosen else home) / ".claude.json").get("primaryApiKey"))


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


def cli_environment(
    environment: Environment, endpoint: Endpoint, model: str | None
) -> dict[str, str]:
    variables = {name: value for name, value in environment.items() if not _NESTING.fullmatch(name)}
    variables.setdefault("CLAUDE_CODE_MAX_RETRIES", "2")  # Its own ten take three minutes.
    variables["CLAUDE_CODE_DISABLE_CRON"] = "1"
    if endpoint.uses_login:
        return variables

    variables = {name: value for name, value in variables.items() if not _ACCOUNT.fullmatch(name)}
    # With this the CLI takes address and key from the environment alone: not from the `env` or
    # `apiKeyHelper` of any settings file, nor from a stored login.
    variables["CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST"] = "1"
    key = endpoint.key(environment)
    if endpoint.base_url is None:
        if address := environment.get("ANTHROPIC_BASE_URL"):
            variables["ANTHROPIC_BASE_URL"] = address
        return variables | {"ANTHROPIC_API_KEY": key, "ANTHROPIC_AUTH_TOKEN": ""}
    # OpenRouter refuses deferred tools for models that are not Anthropic's.
    variables.setdefault("ENABLE_TOOL_SEARCH", "false")
    if model:
        # Subagents and side requests would ask for models of Anthropic's, which may not be there.
        for family in ("HAIKU", "SONNET", "OPUS"):
            variables[f"ANTHROPIC_DEFAULT_{family}_MODEL"] = model
    return variables | {
        "ANTHROPIC_BASE_URL": endpoint.base_url,
        "ANTHROPIC_AUTH_TOKEN": key or "none",  # The CLI sends nothing without one.
        "ANTHROPIC_API_KEY": "",
    }

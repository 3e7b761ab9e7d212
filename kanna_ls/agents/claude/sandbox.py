"""What Claude Code is given in a sandbox, and which of its keys the host keeps."""

import asyncio
import json
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from kanna_ls.agents.claude import account
from kanna_ls.agents.endpoint import Endpoint, keys_in_headers, read_json
from kanna_ls.agents.interface import Environment
from kanna_ls.agents.key_helper import KeyHelper
from kanna_ls.model.workspace import ApiKey, SandboxAccess
from kanna_ls.network import CERTIFICATE_FILES, PROXY_VARIABLE
from kanna_ls.processes import ProcessRunner
from kanna_ls.projects.trust import claude_folder, claude_state_file

_ANTHROPIC_URL = "https://api.anthropic.com"
# They renew a login. A refresh token works once, so a renewal in a sandbox would log the user out.
_TOKEN_HOSTS = ("platform.claude.com", "console.anthropic.com")
_VARIABLES = (
    *("ANTHROPIC_*", "CLAUDE_*", "DISABLE_*", "ENABLE_TOOL_SEARCH", "API_TIMEOUT_MS"),
    *("BASH_*_TIMEOUT_MS", "MCP_TIMEOUT", "MCP_TOOL_TIMEOUT", "MAX_THINKING_TOKENS"),
)
_FILES = (
    *("settings.json", "CLAUDE.md", "rules", "skills", "commands", "agents", "plugins", "hooks"),
    "output-styles",
)
_KEY = re.compile(r"ANTHROPIC_(?:(\w+)_)??(?:API_KEY|AUTH_TOKEN|KEY)|AWS_BEARER_TOKEN_(BEDROCK)")
_LOGIN_TOKEN = "sk-ant-oat"
_HELPER_MILLISECONDS = 300_000


async def sandbox_access(
    environment: Environment, endpoint: Endpoint, processes: ProcessRunner, *, has_login: bool
) -> SandboxAccess:
    """Return what the CLI may reach, which leaves out the login's file. Raises `AgentError`.

    With `has_login` it is lent a login, so no key is sent and its requests are not opened.
    """
    folder, state_file = claude_folder(environment), claude_state_file(environment)
    state, settings = await asyncio.to_thread(
        lambda: (read_json(state_file), account.settings_files(environment))
    )
    own = [account.variables_in(each) for each in (state, *settings.values())]
    in_settings = {name: value for each in own for name, value in each.items()}
    variables = {**environment, **in_settings}
    chosen = variables if endpoint.uses_login else environment
    address = endpoint.base_url or chosen.get("ANTHROPIC_BASE_URL") or _ANTHROPIC_URL
    urls = (address,) if endpoint.uses_login and not has_login else ()

    keys = [ApiKey(endpoint.key(environment), (address,))]
    keys.append(ApiKey(str(state.get("primaryApiKey") or ""), urls))
    for each in (environment, *own):
        keys += _keys_in(each, variables, urls)
        lines = (
            line.partition(":") for line in each.get("ANTHROPIC_CUSTOM_HEADERS", "").split("\n")
        )
        keys += keys_in_headers({name: value for name, _, value in lines}, (address,))

    helper_key, named = None, tuple[Path, ...]()
    commands = [str(each["apiKeyHelper"]) for each in settings.values() if each.get("apiKeyHelper")]
    if commands and urls:
        lifetime = variables.get("CLAUDE_CODE_API_KEY_HELPER_TTL_MS", "")
        seconds = (int(lifetime) if lifetime.isdecimal() else _HELPER_MILLISECONDS) / 1000
        words = ("/bin/sh", "-c", commands[-1])
        helper = KeyHelper("apiKeyHelper", words, seconds, variables, processes)
        helper_key, named = await helper.key(urls), helper.files()
        keys.append(helper_key)
    files = {state_file: state, **settings}
    return SandboxAccess(
        read=(*(folder / name for name in _FILES), state_file),
        state=(folder,),
        variables=_VARIABLES,
        urls=(address,),
        barred=_TOKEN_HOSTS,
        keys=tuple(keys),
        key_files=(*settings, *named),
        rewritten={
            path: json.dumps(new)
            for path, old in files.items()
            # A file that cannot be read as JSON may hold a key all the same.
            if (new := _for_sandbox(old, helper_key)) != old or not old
        },
        network={name: value for name, value in in_settings.items() if _is_for_network(name)},
    )


def _keys_in(
    source: Environment, variables: Environment, urls: tuple[str, ...]
) -> Iterator[ApiKey]:
    for name, value in source.items():
        if (found := _KEY.fullmatch(name)) and not value.startswith(_LOGIN_TOKEN):
            cloud = found[1] or found[2]
            yield ApiKey(value.strip(), _urls_of(cloud, variables) if cloud else urls)


def _urls_of(cloud: str, variables: Environment) -> tuple[str, ...]:
    if url := variables.get(f"ANTHROPIC_{cloud}_BASE_URL"):
        return (url,)
    if cloud == "FOUNDRY" and (resource := variables.get("ANTHROPIC_FOUNDRY_RESOURCE")):
        return (f"https://{resource}.services.ai.azure.com",)
    region = variables.get("AWS_REGION") or "us-east-1"
    services = ("bedrock", "bedrock-runtime") if cloud == "BEDROCK" else ()
    return tuple(f"https://{service}.{region}.amazonaws.com" for service in services)


def _is_for_network(name: str) -> bool:
    return name in CERTIFICATE_FILES or PROXY_VARIABLE.fullmatch(name) is not None


def _for_sandbox(settings: Mapping[str, Any], helper_key: ApiKey | None) -> dict[str, Any]:
    """Return settings without what the host does in their place. They beat any variable."""
    new = dict(settings)
    new.pop("customApiKeyResponses", None)  # The ends of keys.
    if isinstance(variables := new.get("env"), dict):
        new["env"] = {name: each for name, each in variables.items() if not _is_for_network(name)}
    if new.pop("apiKeyHelper", None) and helper_key:
        new["apiKeyHelper"] = shlex.join(["echo", helper_key.value])
    return new

"""What Codex is given in a sandbox, and which of its keys the host keeps."""

import asyncio
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from attrs import evolve

from kanna_ls.agents.codex import account
from kanna_ls.agents.endpoint import Endpoint, keys_in_headers
from kanna_ls.agents.interface import Environment, SessionConfig
from kanna_ls.agents.key_helper import KeyHelper
from kanna_ls.model.workspace import ApiKey, Program, SandboxAccess
from kanna_ls.processes import ProcessRunner
from kanna_ls.projects.trust import claude_folder, codex_folder, home_folder

_CHATGPT_URL = "https://chatgpt.com"
# It renews a login. A refresh token works once, so a renewal in a sandbox would log the user out.
_TOKEN_HOST = "auth.openai.com"
_FILES = ("config.toml", "AGENTS.md", "rules", "prompts", "hooks.json", "agents")
_VARIABLES = ("CODEX_HOME", "OPENAI_BASE_URL", "CODEX_CA_CERTIFICATE", "CODEX_OSS_*")
# The providers that need no table.
_LOCAL_PORTS = {"ollama": 11434, "lmstudio": 1234}
_HELPER_MILLISECONDS = 300_000


async def sandboxed(
    program: Program, config: SessionConfig, endpoint: Endpoint, processes: ProcessRunner
) -> Program:
    """Return an app server's program with all that it needs there. Raises `AgentError`."""
    environment = await asyncio.to_thread(account.with_dotenv, config.workspace.environment)
    user_config = await asyncio.to_thread(account.read_config, environment)
    access = await asyncio.to_thread(_access, environment, user_config, endpoint)
    # Those of `.env`, which stays hidden since it may hold other secrets.
    variables = {name: environment[name] for name in access.variables if name in environment}
    words, auth = program.words, (account.own_server(user_config) or {}).get("auth")
    if isinstance(auth, Mapping) and auth.get("command") and not endpoint.base_url:
        table = f"model_providers.{user_config['model_provider']}.auth"
        command = (auth["command"], *auth.get("args", ()))
        seconds = (auth.get("refresh_interval_ms") or _HELPER_MILLISECONDS) / 1000
        folder = _path(auth["cwd"], environment) if auth.get("cwd") else None
        helper = KeyHelper(table, command, seconds, environment, processes, folder)
        key = await helper.key(access.urls)
        access = evolve(access, keys=(*access.keys, key), key_files=helper.files())
        echo = {"command": "echo", "args": [key.value], "cwd": "/"}
        words += tuple(account.flags({f"{table}.{name}": each for name, each in echo.items()}))
    return Program(words, variables, evolve(access, read_only=config.read_only))


def _access(
    environment: Environment, user_config: Mapping[str, Any], endpoint: Endpoint
) -> SandboxAccess:
    folder, server = codex_folder(environment), account.own_server(user_config) or {}
    address = endpoint.base_url or server.get("base_url") or _local_url(user_config, environment)
    api = address or account.openai_url(user_config, environment)
    # Codex writes its built-in skills beside the user's.
    skills = [*folder.glob("skills/[!.]*"), home_folder(environment) / ".agents/skills"]
    # The roster names Claude Code's skills by their files.
    skills += [claude_folder(environment) / name for name in ("skills", "commands", "plugins")]
    names = (*_FILES, "auth.json") if endpoint.uses_login else _FILES
    named = map(user_config.get, ("model_instructions_file", "model_catalog_json"))
    certificates = environment.get("CODEX_CA_CERTIFICATE")
    login = account.stored_login(environment)
    is_key = not login.get("tokens") or login.get("auth_mode") == "apikey"
    keys = [
        ApiKey(endpoint.key(environment), (api,)),
        ApiKey(str(login.get("OPENAI_API_KEY") or ""), (api,) if is_key else ()),
        *(ApiKey(environment.get(name, "").strip()) for name in account.KEYS),
    ]
    for each in user_config.get("model_providers", {}).values():
        keys += _keys_of(
            each, environment, (api,) if each is server and not endpoint.base_url else ()
        )
    key_names = (endpoint.key_env, *server.get("env_http_headers", {}).values())
    return SandboxAccess(
        read=(
            *(*skills, *(folder / name for name in names)),
            *(_path(each, environment) for each in (*named, certificates) if each),
        ),
        state=(folder,),
        variables=(*_VARIABLES, *filter(None, key_names)),
        urls=(api,) if address else (api, user_config.get("chatgpt_base_url") or _CHATGPT_URL),
        barred=(_TOKEN_HOST,),
        keys=tuple(keys),
    )


def _keys_of(
    server: Mapping[str, Any], environment: Environment, urls: tuple[str, ...]
) -> Iterator[ApiKey]:
    yield ApiKey(server.get("experimental_bearer_token", ""), urls)
    yield ApiKey(environment.get(server.get("env_key", ""), "").strip(), urls)
    named = server.get("env_http_headers", {})
    yield from keys_in_headers({name: environment.get(named[name], "") for name in named}, urls)
    yield from keys_in_headers(server.get("http_headers", {}), urls)
    yield from keys_in_headers(server.get("query_params", {}), urls)


def _local_url(user_config: Mapping[str, Any], environment: Environment) -> str | None:
    if (port := _LOCAL_PORTS.get(user_config.get("model_provider", ""))) is None:
        return None
    default = f"http://localhost:{environment.get('CODEX_OSS_PORT') or port}/v1"
    return environment.get("CODEX_OSS_BASE_URL") or default


def _path(setting: str, environment: Environment) -> Path:
    if setting.startswith("~/"):
        return home_folder(environment) / setting[2:]
    return codex_folder(environment) / setting

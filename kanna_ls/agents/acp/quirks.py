"""What the protocol does not say about particular agents. All functions here may block."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from attrs import evolve

from kanna_ls.agents.acp import opencode_keys
from kanna_ls.agents.interface import AgentError, Environment, SessionConfig
from kanna_ls.model.turn import FailureKind
from kanna_ls.model.workspace import ApiKey, SandboxAccess
from kanna_ls.projects.files import text_of
from kanna_ls.projects.trust import home_folder, project_folders, xdg_folder

# Offered with no configuration, where the program is on PATH.
COMMANDS = {
    "opencode": ("opencode", "acp"),
    "copilot": ("copilot", "--acp"),
    "gemini": ("gemini", "--acp"),
}


class Quirks:
    """The defaults, for an agent that we know nothing about."""

    # Its API's errors fail the prompt, and do not come as the text of an answer.
    tells_errors = False
    # A prompt's `usage` is the session's so far.
    counts_running_total = False
    # Arguments of its own program, where it has them.
    login: tuple[str, ...] | None = None
    resume: tuple[str, ...] | None = None
    delete: tuple[str, ...] | None = None
    export: tuple[str, ...] = ()
    # Variables under which it keeps no session.
    saving_nothing: Mapping[str, str] = {}

    def __init__(self, name: str) -> None:
        self.name = name

    def variables(self, config: SessionConfig) -> dict[str, str]:
        if not config.trusted:
            raise AgentError(
                f"kanna-ls cannot keep {self.name} from loading this project's own agent settings. "
                "Trust the project, or use another provider.",
                FailureKind.REFUSED,
            )
        return {}

    def sandbox_access(self, environment: Environment) -> SandboxAccess:
        return SandboxAccess(state=(home_folder(environment),))  # Its sessions may be anywhere.

    def session_folders(self, environment: Environment) -> list[Path]:
        return []

    def count_prompts(self, exported: bytes) -> int:
        """Return how many prompts a session has had, from what `export` has printed."""
        raise NotImplementedError


class OpenCode(Quirks):
    tells_errors = True
    login = ("auth", "login")
    resume = ("--session",)
    delete = ("session", "delete")
    export = ("export",)
    saving_nothing: Mapping[str, str] = {"OPENCODE_DB": ":memory:"}

    _SETTINGS = ("opencode.json", "opencode.jsonc", "config.json")
    _EXTENSIONS = ("agent", "command", "plugin", "skill", "tool")

    def variables(self, config: SessionConfig) -> dict[str, str]:
        """The variables that make it ask before it acts, which by default it never does.

        That setting would replace the user's rules for the same tool, those that deny included.
        So it is left out for a tool that their settings mention.
        """
        environment = config.workspace.environment
        variables = {} if config.trusted else {"OPENCODE_DISABLE_PROJECT_CONFIG": "1"}
        folders = project_folders(config.workspace.folder, environment) if config.trusted else []
        projects = (
            text_of(folder / within / name)
            for folder in folders
            for within in ("", ".opencode")
            for name in self._SETTINGS[:2]
        )
        settings = "".join([*self._settings_texts(environment), *projects])
        denies_all = re.search(r'"(permission|\*)"\s*:\s*"deny"', settings)
        if denies_all or "OPENCODE_PERMISSION" in environment:
            return variables
        tools = (tool for tool in ("bash", "edit", "webfetch") if f'"{tool}"' not in settings)
        return variables | {"OPENCODE_PERMISSION": json.dumps(dict.fromkeys(tools, "ask"))}

    def sandbox_access(self, environment: Environment) -> SandboxAccess:
        config, data = _xdg(environment, "CONFIG"), _xdg(environment, "DATA")
        # Never from the project's settings, which a run can write.
        found = opencode_keys.find(environment, self._settings_texts(environment), data, config)
        names = (
            *(*self._SETTINGS, "AGENTS.md", "package.json", "node_modules"),
            *(name + ending for name in self._EXTENSIONS for ending in ("", "s")),
        )
        files = (data / "auth.json", *_custom(environment), *found.read)
        return evolve(
            found,
            read=(*(config / name for name in names), *files),
            state=(config, data, _xdg(environment, "STATE")),
            variables=(
                *("OPENCODE_*", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"),
                *found.variables,
            ),
        )

    def session_folders(self, environment: Environment) -> list[Path]:
        return [_xdg(environment, "DATA")]

    def count_prompts(self, exported: bytes) -> int:
        # Its own messages, as around a compaction, have no text or a synthetic one.
        return sum(
            any(part["type"] == "text" and not part.get("synthetic") for part in each["parts"])
            for each in json.loads(exported)["messages"]
            if each["info"]["role"] == "user"
        )

    def _settings_texts(self, environment: Environment) -> list[str]:
        """The user's settings, of which a later one wins. They may hold comments."""
        config = _xdg(environment, "CONFIG")
        files = (*(config / name for name in self._SETTINGS), *_custom(environment))
        return [*map(text_of, files), environment.get("OPENCODE_CONFIG_CONTENT", "")]


class Copilot(Quirks):
    counts_running_total = True
    login = ("login",)

    # Each plan has a host of its own, which api.github.com names.
    _SERVICE = (
        "https://api.github.com",
        *(
            f"https://api.{plan}githubcopilot.com"
            for plan in ("", "individual.", "business.", "enterprise.")
        ),
    )

    def sandbox_access(self, environment: Environment) -> SandboxAccess:
        folder = Path(environment.get("COPILOT_HOME") or home_folder(environment) / ".copilot")
        access = _in_one_folder(folder, "config.json", "settings.json", "mcp-config.json")
        own = _urls_in(environment, "COPILOT_PROVIDER_BASE_URL")
        keys = _keys_in(
            environment, own, "COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN"
        )
        return evolve(access, variables=("COPILOT_*",), urls=own or self._SERVICE, keys=keys)


class Gemini(Quirks):
    # It asks how to sign in when it starts with no arguments.
    login = ()

    def variables(self, config: SessionConfig) -> dict[str, str]:
        # The user has trusted the project. In any other it starts no MCP server, not even ours.
        trust = config.workspace.environment.get("GEMINI_CLI_TRUST_WORKSPACE", "true")
        return super().variables(config) | {"GEMINI_CLI_TRUST_WORKSPACE": trust}

    def sandbox_access(self, environment: Environment) -> SandboxAccess:
        access = _in_one_folder(home_folder(environment) / ".gemini", "settings.json", "GEMINI.md")
        urls = _urls_in(environment, "GOOGLE_GEMINI_BASE_URL") or (opencode_keys.GEMINI_URL,)
        return evolve(
            access,
            variables=("GEMINI_*", "GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
            urls=urls,
            keys=_keys_in(environment, urls, "GEMINI_API_KEY", "GOOGLE_API_KEY"),
        )


def quirks_for(provider: str, program: str) -> Quirks:
    match Path(program).stem:
        case "opencode":
            return OpenCode("OpenCode")
        case "copilot":
            return Copilot("Copilot CLI")
        case "gemini":
            return Gemini("Gemini CLI")
    return Quirks(provider)


def _in_one_folder(folder: Path, *settings: str) -> SandboxAccess:
    return SandboxAccess(read=tuple(folder / name for name in settings), state=(folder,))


def _xdg(environment: Environment, kind: str) -> Path:
    return xdg_folder(environment, kind) / "opencode"


def _custom(environment: Environment) -> list[Path]:
    path = environment.get("OPENCODE_CONFIG", "")
    return [Path(path)] if os.path.isabs(path) else []


def _urls_in(environment: Environment, *names: str) -> tuple[str, ...]:
    return tuple(filter(None, map(environment.get, names)))


def _keys_in(environment: Environment, urls: tuple[str, ...], *names: str) -> tuple[ApiKey, ...]:
    return tuple(ApiKey(environment.get(name, "").strip(), urls) for name in names)

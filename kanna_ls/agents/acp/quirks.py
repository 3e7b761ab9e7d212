"""What the protocol does not say about particular agents. All functions here may block."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from kanna_ls.agents.interface import AgentError, Environment, SessionConfig
from kanna_ls.model.turn import FailureKind
from kanna_ls.model.workspace import SandboxAccess
from kanna_ls.projects.trust import home_folder, project_folders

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
    # By its name for each: the variable that holds the key, and the API.
    _SERVICES: Mapping[str, tuple[str, str]] = {
        "anthropic": ("ANTHROPIC_API_KEY", "https://api.anthropic.com"),
        "openai": ("OPENAI_API_KEY", "https://api.openai.com"),
        "openrouter": ("OPENROUTER_API_KEY", "https://openrouter.ai"),
        "google": ("GEMINI_API_KEY", "https://generativelanguage.googleapis.com"),
        "opencode": ("OPENCODE_API_KEY", "https://opencode.ai"),
    }

    def variables(self, config: SessionConfig) -> dict[str, str]:
        """The variables that make it ask before it acts, which by default it never does.

        That setting would replace the user's rules for the same tool, those that deny included.
        So it is left out for a tool that their settings mention.
        """
        environment = config.workspace.environment
        variables = {} if config.trusted else {"OPENCODE_DISABLE_PROJECT_CONFIG": "1"}
        folders = project_folders(config.workspace.folder, environment) if config.trusted else []
        settings = self._settings(environment) + _text_of(
            *(
                folder / within / name
                for folder in folders
                for within in ("", ".opencode")
                for name in self._SETTINGS[:2]
            )
        )
        denies_all = re.search(r'"(permission|\*)"\s*:\s*"deny"', settings)
        if denies_all or "OPENCODE_PERMISSION" in environment:
            return variables
        tools = (tool for tool in ("bash", "edit", "webfetch") if f'"{tool}"' not in settings)
        return variables | {"OPENCODE_PERMISSION": json.dumps(dict.fromkeys(tools, "ask"))}

    def sandbox_access(self, environment: Environment) -> SandboxAccess:
        config, data = _xdg(environment, "CONFIG", ".config"), self._data(environment)
        logins = _text_of(data / "auth.json")
        services = [
            (key, url)
            for name, (key, url) in self._SERVICES.items()
            if environment.get(key) or f'"{name}"' in logins
        ]
        names = (
            *(*self._SETTINGS, "AGENTS.md", "package.json", "node_modules"),
            *(name + ending for name in self._EXTENSIONS for ending in ("", "s")),
        )
        # Never from the project's settings, which a run can write.
        own_urls = re.findall(r'"baseURL"\s*:\s*"(https?://[^"{]+)"', self._settings(environment))
        return SandboxAccess(
            read=(*(config / name for name in names), data / "auth.json", *_custom(environment)),
            state=(config, data, _xdg(environment, "STATE", ".local/state")),
            variables=(
                *("OPENCODE_*", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"),
                *("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", *(key for key, _ in services)),
            ),
            urls=(
                *own_urls,
                *_urls_in(environment, "ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"),
                *(url for _, url in services),
            ),
        )

    def count_prompts(self, exported: bytes) -> int:
        # Its own messages, as around a compaction, have no text or a synthetic one.
        return sum(
            any(part["type"] == "text" and not part.get("synthetic") for part in each["parts"])
            for each in json.loads(exported)["messages"]
            if each["info"]["role"] == "user"
        )

    def session_folders(self, environment: Environment) -> list[Path]:
        return [self._data(environment)]

    def _data(self, environment: Environment) -> Path:
        return _xdg(environment, "DATA", ".local/share")

    def _settings(self, environment: Environment) -> str:
        """The user's settings as text. They may hold comments, which `json` would refuse."""
        config = _xdg(environment, "CONFIG", ".config")
        files = (*(config / name for name in self._SETTINGS), *_custom(environment))
        return environment.get("OPENCODE_CONFIG_CONTENT", "") + _text_of(*files)


class Copilot(Quirks):
    counts_running_total = True
    login = ("login",)

    def sandbox_access(self, environment: Environment) -> SandboxAccess:
        folder = Path(environment.get("COPILOT_HOME") or home_folder(environment) / ".copilot")
        access = _in_one_folder(folder, "config.json", "settings.json", "mcp-config.json")
        own = _urls_in(environment, "COPILOT_PROVIDER_BASE_URL")
        return evolve(
            access, variables=("COPILOT_*",), urls=own or ("https://api.githubcopilot.com",)
        )


class Gemini(Quirks):
    # It asks how to sign in when it starts with no arguments.
    login = ()

    def sandbox_access(self, environment: Environment) -> SandboxAccess:
        access = _in_one_folder(home_folder(environment) / ".gemini", "settings.json", "GEMINI.md")
        own = _urls_in(environment, "GOOGLE_GEMINI_BASE_URL")
        return evolve(
            access,
            variables=("GEMINI_*", "GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
            urls=own or ("https://generativelanguage.googleapis.com",),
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


def _xdg(environment: Environment, kind: str, default: str) -> Path:
    base = environment.get(f"XDG_{kind}_HOME") or home_folder(environment) / default
    return Path(base, "opencode")


def _custom(environment: Environment) -> list[Path]:
    path = environment.get("OPENCODE_CONFIG", "")
    return [Path(path)] if os.path.isabs(path) else []


def _urls_in(environment: Environment, *names: str) -> tuple[str, ...]:
    return tuple(filter(None, map(environment.get, names)))


def _text_of(*files: Path) -> str:
    text = ""
    for file in filter(os.path.isfile, files):
        with suppress(OSError):  # The agent cannot read it either.
            text += file.read_text("utf-8", errors="replace")
    return text

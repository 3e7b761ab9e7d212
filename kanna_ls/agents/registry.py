"""The providers by name: three built in, those of config.toml, and ACP agents on PATH."""

import os
import shutil
from collections.abc import Callable

from kanna_ls.agents.acp.provider import AcpProvider
from kanna_ls.agents.acp.quirks import COMMANDS
from kanna_ls.agents.claude.provider import ClaudeProvider
from kanna_ls.agents.codex.provider import CodexProvider
from kanna_ls.agents.interface import Environment
from kanna_ls.agents.provider import Provider
from kanna_ls.config import Config, ProviderSettings
from kanna_ls.model.errors import UserError
from kanna_ls.processes import ProcessRunner

_BUILT_IN = {
    "claude": ProviderSettings("claude"),
    "openrouter": ProviderSettings("openrouter"),
    "codex": ProviderSettings("codex"),
}
_IF_INSTALLED = {name: ProviderSettings("acp", command=words) for name, words in COMMANDS.items()}
_KINDS: dict[str, Callable[[str, ProviderSettings, ProcessRunner], Provider]] = {
    "claude": ClaudeProvider,
    "openrouter": ClaudeProvider,
    "codex": CodexProvider,
    "acp": AcpProvider,
}


class Providers:
    def __init__(self, config: Config, processes: ProcessRunner) -> None:
        self._config = config
        self._processes = processes
        self._made: dict[str, tuple[ProviderSettings, Provider]] = {}
        self._installed: set[str] = set()
        self.look_on_path(os.environ)

    def look_on_path(self, environment: Environment) -> None:
        """Add the ACP agents on that `PATH` to the names."""
        self._installed.update(_on_path(environment))

    def names(self) -> list[str]:
        """The names of the providers that can be chosen."""
        return list(dict.fromkeys([*self._settings(), *sorted(self._installed)]))

    def offered(self, environment: Environment) -> list[str]:
        """The names to list for a client with that environment."""
        self.look_on_path(environment)
        return list(dict.fromkeys([*self._settings(), *_on_path(environment)]))

    def knows(self, name: str) -> bool:
        return name in self._settings() or name in _IF_INSTALLED

    def choose(self, name: str) -> Provider:
        """The provider for a name that the user has just given."""
        if name not in self.names():
            raise self._unknown(name)
        return self.get(name)

    def get(self, name: str) -> Provider:
        """The provider of a name, which is the same object until its settings change.

        A stored chat or job may name an ACP agent that no client's `PATH` has shown yet.
        """
        if (settings := self._settings().get(name) or _IF_INSTALLED.get(name)) is None:
            raise self._unknown(name)
        if name not in self._made or self._made[name][0] != settings:
            self._made[name] = settings, _KINDS[settings.kind](name, settings, self._processes)
        return self._made[name][1]

    async def first_ready(self, environment: Environment) -> str | None:
        """The first ready provider. An ACP agent that is merely installed never counts."""
        for name in self._settings():
            if await self.get(name).missing(environment) is None:
                return name
        return None

    def _settings(self) -> dict[str, ProviderSettings]:
        return _BUILT_IN | self._config.settings.providers

    def _unknown(self, name: str) -> UserError:
        return UserError(
            "notFound",
            f"There is no provider `{name}`. Use one of {', '.join(self.names())}, "
            f"or add [providers.{name}] to {self._config.path}.",
            field="provider",
        )


def _on_path(environment: Environment) -> list[str]:
    path = environment.get("PATH")
    return [name for name, (program, *_) in COMMANDS.items() if shutil.which(program, path=path)]

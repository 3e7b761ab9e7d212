"""The providers by name: three built in, those of config.toml, and ACP agents on PATH."""

import shutil
from collections.abc import Callable

from kanna_ls.agents.acp.known import COMMANDS
from kanna_ls.agents.acp.provider import AcpProvider
from kanna_ls.agents.claude.provider import ClaudeProvider
from kanna_ls.agents.codex.provider import CodexProvider
from kanna_ls.agents.interface import Environment, Provider
from kanna_ls.config import Config, ProviderSettings
from kanna_ls.model.errors import Refusal
from kanna_ls.processes import Children

_BUILT_IN = {
    "claude": ProviderSettings("claude"),
    "openrouter": ProviderSettings("openrouter"),
    "codex": ProviderSettings("codex"),
}
_IF_INSTALLED = {name: ProviderSettings("acp", command=words) for name, words in COMMANDS.items()}
_KINDS: dict[str, Callable[[str, ProviderSettings, Children], Provider]] = {
    "claude": ClaudeProvider,
    "openrouter": ClaudeProvider,
    "codex": CodexProvider,
    "acp": AcpProvider,
}


class Providers:
    def __init__(self, config: Config, children: Children) -> None:
        self._config = config
        self._children = children
        self._made: dict[str, tuple[ProviderSettings, Provider]] = {}

    def names(self) -> list[str]:
        """Those that can be the default."""
        return list(self._settings())

    def offered(self, environment: Environment) -> list[str]:
        """Also the ACP agents on that `PATH`."""
        path = environment.get("PATH")
        installed = (
            name for name, (program, *_) in COMMANDS.items() if shutil.which(program, path=path)
        )
        return list(dict.fromkeys([*self.names(), *installed]))

    def knows(self, name: str) -> bool:
        return name in self._settings() or name in _IF_INSTALLED

    def get(self, name: str) -> Provider:
        """The same object, until that provider's settings change."""
        known = self._settings()
        if (settings := known.get(name) or _IF_INSTALLED.get(name)) is None:
            raise Refusal(
                "notFound",
                f"There is no provider `{name}`. Use one of {', '.join(known)}, "
                f"or add [providers.{name}] to {self._config.path}.",
                field="provider",
            )
        if name not in self._made or self._made[name][0] != settings:
            self._made[name] = settings, _KINDS[settings.kind](name, settings, self._children)
        return self._made[name][1]

    async def first_ready(self, environment: Environment) -> str | None:
        for name in self.names():
            if await self.get(name).missing(environment) is None:
                return name
        return None

    def _settings(self) -> dict[str, ProviderSettings]:
        return _BUILT_IN | self._config.settings.providers

"""The providers by name: three that are built in, and those of config.toml."""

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


class Providers:
    def __init__(self, config: Config, children: Children) -> None:
        self._config = config
        self._children = children
        self._made: dict[str, tuple[ProviderSettings, Provider]] = {}

    def names(self) -> list[str]:
        return list(self._settings())

    def get(self, name: str) -> Provider:
        """The same object, until that provider's settings change."""
        known = self._settings()
        if (settings := known.get(name)) is None:
            raise Refusal(
                "notFound",
                f"There is no provider `{name}`. Use one of {', '.join(known)}, "
                f"or add [providers.{name}] to {self._config.path}.",
                field="provider",
            )
        if name not in self._made or self._made[name][0] != settings:
            make = CodexProvider if settings.kind == "codex" else ClaudeProvider
            self._made[name] = settings, make(name, settings, self._children)
        return self._made[name][1]

    async def first_ready(self, environment: Environment) -> str | None:
        for name in self.names():
            if await self.get(name).missing(environment) is None:
                return name
        return None

    def _settings(self) -> dict[str, ProviderSettings]:
        return _BUILT_IN | self._config.settings.providers

"""The providers of kind `acp`."""

import asyncio
import tempfile
from collections.abc import Sequence
from contextlib import aclosing
from importlib import import_module
from pathlib import Path

from attrs import evolve

from kanna_ls.agents.acp.quirks import quirks_for
from kanna_ls.agents.acp.resume_token import ResumeToken
from kanna_ls.agents.endpoint import Endpoint, shell_line
from kanna_ls.agents.interface import (
    AgentError,
    Capabilities,
    Environment,
    Model,
    SessionConfig,
    SessionOwner,
)
from kanna_ls.agents.models import with_configured
from kanna_ls.agents.process import delete_sessions
from kanna_ls.agents.provider import Provider
from kanna_ls.agents.session import Session
from kanna_ls.config import ProviderSettings
from kanna_ls.model.workspace import Program, Workspace
from kanna_ls.processes import ProcessRunner


class AcpProvider(Provider):
    def __init__(self, name: str, settings: ProviderSettings, processes: ProcessRunner) -> None:
        super().__init__(name, settings, processes)
        self._quirks = quirks_for(name, settings.command[0] if settings.command else "")
        self.capabilities = Capabilities(
            self._quirks.name,
            steers=False,
            enforces_read=False,
            tells_errors=self._quirks.tells_errors,
        )

    def _default_program(self, environment: Environment) -> str:
        example = 'command = ["opencode", "acp"]'
        raise AgentError(f"[providers.{self.name}] needs a command, as in {example}.")

    def account(self, environment: Environment) -> str:
        return f"acp:{self.name}"

    async def models(self, environment: Environment) -> list[Model]:
        words = await asyncio.to_thread(self._require_ready, environment)
        await _import_acp()
        from kanna_ls.agents.acp.process import AcpProcess

        process = AcpProcess(self._quirks, self._settings, self._processes, None)
        # Empty, since it loads whatever settings it finds in its folder.
        with tempfile.TemporaryDirectory(prefix="kanna-ls-") as folder:
            workspace = Workspace(Path(folder), {**environment, **self._quirks.saving_nothing})
            async with aclosing(process):
                await process.initialize(words, SessionConfig(workspace, trusted=True), None)
                offered = await process.new_session(workspace.folder, ())
        return with_configured(process.models_in(offered), self._settings)

    def login_command(self, environment: Environment) -> list[str]:
        if self._quirks.login is None:
            raise AgentError(f"Log in to {self._quirks.name} with its own command.")
        return [self.program(environment)[0], *self._quirks.login]

    async def _new_session(self, config: SessionConfig, owner: SessionOwner) -> Session:
        words = await asyncio.to_thread(self._require_ready, config.workspace.environment)
        await _import_acp()
        from kanna_ls.agents.acp.session import AcpSession

        return AcpSession(self._quirks, self._settings, words, config, self._processes, owner)

    def resume_command(self, token: str, environment: Environment) -> str | None:
        if not (self._quirks.resume and (session := _read(token).session)):
            return None
        return shell_line([self._settings.command[0], *self._quirks.resume, session])

    def session_folders(self, environment: Environment) -> list[Path]:
        return self._quirks.session_folders(environment)

    async def forget(self, tokens: Sequence[str], workspace: Workspace) -> None:
        if (delete := self._quirks.delete) is None:
            return
        program = (await asyncio.to_thread(self.program, workspace.environment))[0]
        variables = await asyncio.to_thread(self._quirks.variables, SessionConfig(workspace))
        access = await asyncio.to_thread(self._quirks.sandbox_access, workspace.environment)
        own = Program([program], variables, evolve(access, urls=()))
        for token in map(_read, tokens):
            counts = [await self._count_prompts(own, each, workspace) for each in token.sessions]
            for session in token.sessions if sum(counts) <= token.prompts else ():
                deleting = evolve(own, words=[program, *delete, session])
                await delete_sessions(self._quirks.name, deleting, workspace, self._processes)

    async def _count_prompts(self, own: Program, session: str, workspace: Workspace) -> int:
        exporting = evolve(own, words=[*own.words, *self._quirks.export, session])
        try:
            output = await self._processes.run(exporting, workspace)
            # It fails for a session that is gone, and so does the deletion.
            return 0 if output.exit_code else self._quirks.count_prompts(output.stdout)
        except (OSError, ValueError, KeyError) as error:
            raise AgentError(f"Could not read {self._quirks.name}'s session: {error!r}") from error

    def _require_ready(self, environment: Environment) -> list[str]:
        """The agent's command line. Whether it is logged in shows only once it has started."""
        words = self.program(environment)
        Endpoint(self.name, None, self._settings.key_env).require_key(environment)
        return words


async def _import_acp() -> None:
    """Import the ACP package in a thread. It takes seconds and 30 MB, so only on demand."""
    await asyncio.to_thread(import_module, "acp")


def _read(token: str) -> ResumeToken:
    try:
        return ResumeToken.of(token)
    except AgentError:
        return ResumeToken()

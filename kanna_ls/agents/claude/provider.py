"""The providers of kind `claude` and `openrouter`."""

import asyncio
import shlex
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path

from attrs import evolve

from kanna_ls.agents.claude import account
from kanna_ls.agents.claude.cli import NAME, Cli, delete_files, flags_for, with_flags
from kanna_ls.agents.claude.sandbox import sandbox_access
from kanna_ls.agents.claude.session import ClaudeSession
from kanna_ls.agents.endpoint import Endpoint, account_name, not_logged_in, shell_line
from kanna_ls.agents.interface import (
    AgentError,
    Capabilities,
    Environment,
    Model,
    SessionConfig,
    SessionOwner,
)
from kanna_ls.agents.models import ServedLimits, ServedModel, models_at, with_configured
from kanna_ls.agents.provider import Provider, anywhere
from kanna_ls.agents.quota_warnings import QuotaWarner
from kanna_ls.agents.session import Session
from kanna_ls.config import ProviderSettings
from kanna_ls.model.turn import FailureKind
from kanna_ls.model.workspace import Program, Workspace
from kanna_ls.processes import ProcessRunner
from kanna_ls.projects.trust import claude_folder

_OPENROUTER_URL = "https://openrouter.ai/api"
# The CLI renews a login that has less time left than this.
_RENEWAL_SECONDS = 300


class ClaudeProvider(Provider):
    capabilities = Capabilities(NAME, efforts=("low", "medium", "high", "xhigh", "max"))

    def __init__(self, name: str, settings: ProviderSettings, processes: ProcessRunner) -> None:
        super().__init__(name, settings, processes)
        self._quota = QuotaWarner(name)
        self._limits = ServedLimits("/v1/models")

    def _default_program(self, environment: Environment) -> str:
        return account.find_binary(environment)

    def account(self, environment: Environment) -> str:
        endpoint = self._endpoint(environment)
        if endpoint.uses_login:
            return account_name(self.name, account.credentials(environment))
        return account_name(self.name, (endpoint.base_url, endpoint.key(environment)))

    def _require_ready(self, environment: Environment) -> None:
        self.program(environment)
        (endpoint := self._endpoint(environment)).require_key(environment)
        if endpoint.uses_login and not account.may_be_logged_in(environment):
            raise not_logged_in(NAME, self.name, "ANTHROPIC_API_KEY")

    async def models(self, environment: Environment) -> list[Model]:
        endpoint = self._endpoint(environment)
        if endpoint.base_url:
            return await models_at(endpoint, "/v1/models", environment, self._settings)
        async with self._bare_cli(environment) as cli:
            listed = (await cli.initialize()).get("models", [])
        models = (
            Model(each["value"], each["displayName"], each["value"] == "default") for each in listed
        )
        return with_configured(models, self._settings)

    def login_command(self, environment: Environment) -> list[str]:
        self._endpoint(environment).require_login()
        return [*self.program(environment), "auth", "login"]

    async def _new_session(self, config: SessionConfig, owner: SessionOwner) -> Session:
        environment = config.workspace.environment
        endpoint = self._endpoint(environment)
        endpoint.require_key(environment)
        served = (
            await self._limits.of(config.model, endpoint, environment) if config.model else None
        )
        program = self._cli_program(config, served)
        if config.workspace.sandbox:
            program = await self._sandboxed(program, config, endpoint)
        config = evolve(config, workspace=account.inherited(config.workspace, endpoint))
        return ClaudeSession(config, program, endpoint, self._quota, self._processes, owner)

    def resume_command(self, token: str, environment: Environment) -> str | None:
        program = self._settings.command or ["claude"]
        if not (self._settings.command or shutil.which("claude", path=environment.get("PATH"))):
            with suppress(AgentError):
                program = self.program(environment)
        line = shell_line([*program, "--resume", token.partition(" ")[0]])
        endpoint = self._endpoint(environment)
        if endpoint.base_url:
            key = f'"${endpoint.key_env}"' if endpoint.key_env else "none"
            address = f"ANTHROPIC_BASE_URL={shlex.quote(endpoint.base_url)}"
            line = f"{address} ANTHROPIC_AUTH_TOKEN={key} ANTHROPIC_API_KEY= {line}"
        return line

    def session_folders(self, environment: Environment) -> list[Path]:
        return [claude_folder(environment) / "projects"]

    async def forget(self, tokens: Sequence[str], workspace: Workspace) -> None:
        await delete_files(tokens, workspace, self._processes)

    def _endpoint(self, environment: Environment) -> Endpoint:
        base_url, key_env = self._settings.base_url, self._settings.key_env
        if self.kind == "openrouter":
            base_url = base_url or environment.get("OPENROUTER_BASE_URL") or _OPENROUTER_URL
            key_env = key_env or (None if self._settings.base_url else "OPENROUTER_API_KEY")
        # Servers state their address with `/v1`, which the CLI adds itself.
        return Endpoint(self.name, base_url and base_url.rstrip("/").removesuffix("/v1"), key_env)

    def _cli_program(self, config: SessionConfig, served: ServedModel | None = None) -> Program:
        environment = config.workspace.environment
        endpoint = self._endpoint(environment)
        flags, variables = flags_for(config)
        variables |= account.own_variables(environment, endpoint, config.model, served)
        variables["PWD"] = str(config.workspace.folder)
        return Program((*self.program(environment), *flags), variables)

    async def _sandboxed(
        self, program: Program, config: SessionConfig, endpoint: Endpoint
    ) -> Program:
        """The program for a sandbox, which gets a login's access token but no refresh token."""
        environment = config.workspace.environment
        variables = {**program.variables, "CLAUDE_CODE_OAUTH_REFRESH_TOKEN": ""}
        login = await self._good_access_token(environment) if endpoint.uses_login else {}
        access = await sandbox_access(environment, endpoint, self._processes, has_login=bool(login))
        return Program(program.words, variables | login, evolve(access, read_only=config.read_only))

    async def _good_access_token(self, environment: Environment) -> dict[str, str]:
        found = await asyncio.to_thread(account.access_token, environment)
        if found and found[1] < _RENEWAL_SECONDS:
            async with self._bare_cli(environment) as cli:
                await cli.initialize()
                with suppress(AgentError):  # The second look tells whether it was renewed.
                    await cli.call("get_usage")  # It needs the login, and no model.
            found = await asyncio.to_thread(account.access_token, environment)
        if found and found[1] <= 0:
            raise AgentError(
                f"The login of {NAME} has expired, and a sandbox may not renew it. Run `kanna-ls "
                f"login {self.name}`, or set CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`.",
                FailureKind.AUTH,
            )
        return found[0] if found else {}

    @asynccontextmanager
    async def _bare_cli(self, environment: Environment) -> AsyncIterator[Cli]:
        """A CLI with none of the user's hooks or servers."""
        workspace = anywhere(environment)
        flags = ("--strict-mcp-config", '--settings={"disableAllHooks": true}')
        program = with_flags(self._cli_program(SessionConfig(workspace)), *flags)
        async with aclosing(Cli(self._processes)) as cli:
            await cli.start(program, account.inherited(workspace, self._endpoint(environment)))
            yield cli

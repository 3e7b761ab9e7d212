"""One Claude Code process. Only this module reaches below the SDK's public surface."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from typing import Any

import claude_agent_sdk as sdk

from kanna_ls.agents.claude import account
from kanna_ls.agents.claude.guard import Guard
from kanna_ls.agents.endpoint import MESSAGE_BYTES, Endpoint, stopped
from kanna_ls.agents.interface import AgentError, Launch, SessionLost
from kanna_ls.processes import Family

Frame = Mapping[str, Any]

_TOOLS_OFF = [
    # Ours take their place, and outlast the process.
    *("CronCreate", "CronDelete", "CronList", "ScheduleWakeup", "Monitor"),
    # Plan mode would hand approvals to the CLI's classifier, whatever the chat's level.
    *("EnterPlanMode", "ExitPlanMode"),
]
_EXIT_SECONDS = 2


class Cli:
    def __init__(self, launch: Launch, endpoint: Endpoint, family: Family) -> None:
        if (binary := account.find_binary(launch.environment)) is None:
            raise AgentError(account.NO_BINARY)
        self.info: Mapping[str, Any] = {}
        self._family = family
        self._last_words: deque[str] = deque(maxlen=3)
        self._client = sdk.ClaudeSDKClient()
        environment = account.cli_environment(launch.environment, endpoint, launch.model)
        self._options = sdk.ClaudeAgentOptions(
            cli_path=binary,
            cwd=launch.project,
            env=environment | family.environment,
            model=launch.model,
            system_prompt={"type": "preset", "preset": "claude_code", "snapshot": False},
            setting_sources=["user", "project", "local"] if launch.trusted else ["user"],
            # Whatever `defaultMode` says. Every wider level is granted call by call.
            permission_mode="default",
            disallowed_tools=_TOOLS_OFF,
            include_partial_messages=True,
            max_buffer_size=MESSAGE_BYTES,
            stderr=self._last_words.append,
        )

    async def start(self, guard: Guard, resume: str | None, *, as_copy: bool = False) -> None:
        options = guard.install(replace(self._options, resume=resume))
        if as_copy:
            options.fork_session = True
            options.extra_args = {"no-session-persistence": None}
        await self._connect(options)

    async def start_bare(self) -> None:
        """Enough to fill `info`, with none of the user's hooks or servers."""
        settings = '{"disableAllHooks": true}'
        await self._connect(replace(self._options, strict_mcp_config=True, settings=settings))

    async def _connect(self, options: sdk.ClaudeAgentOptions) -> None:
        self._client.options = options
        try:
            await self._client.connect()
            self.info = await self._client.get_server_info() or {}
        except BaseException as error:
            await self._family.end()
            if isinstance(error, sdk.ResultError) and options.resume:
                cause = "; ".join(error.errors)
                raise SessionLost(f"Claude Code cannot resume its session: {cause}") from error
            if isinstance(error, Exception):
                cause = " ".join(self._last_words) or str(error)
                raise AgentError(f"Claude Code did not start: {cause}") from error
            raise

    async def frames(self) -> AsyncIterator[Frame]:
        """All that the CLI prints. Raises `AgentError` when it has ended.

        The SDK's own messages leave out a turn's usage by model, and when the CLI is idle.
        """
        query, exit_code = self._client._query, None
        try:
            while query and (frame := await query.receive_frame()) is not None:
                yield frame
        except sdk.ProcessError as error:
            exit_code = error.exit_code
        except sdk.ClaudeSDKError as error:
            self._last_words.append(f"Its output was unreadable ({type(error).__name__}).")
        raise AgentError(stopped("Claude Code", exit_code, self._last_words))

    async def send(self, text: str, uuid: str, **marks: bool) -> None:
        async def one() -> AsyncIterator[dict[str, Any]]:
            message = {"role": "user", "content": text}
            yield {"type": "user", "uuid": uuid, "message": message, **marks}

        try:
            await self._client.query(one())
        except sdk.ClaudeSDKError as error:
            raise AgentError(stopped("Claude Code", None, self._last_words)) from error

    async def control(self, subtype: str, **fields: object) -> Mapping[str, Any]:
        """A request for which the SDK has no method, or none with these fields."""
        if (query := self._client._query) is None:
            raise AgentError(stopped("Claude Code", None, self._last_words))
        try:
            answer: Mapping[str, Any] = await query._send_control_request(
                {"subtype": subtype, **fields}
            )
        except Exception as error:  # The SDK raises no narrower kind.
            raise AgentError(f"Claude Code refused `{subtype}`: {error}") from error
        return answer

    async def kill(self) -> None:
        await self._family.end()

    async def close(self) -> None:
        """An idle CLI leaves by itself, and writes out its session first."""
        leaving = asyncio.create_task(self._client.disconnect())
        try:
            await asyncio.wait([leaving], timeout=_EXIT_SECONDS)
        finally:
            await self._family.end()
        await leaving

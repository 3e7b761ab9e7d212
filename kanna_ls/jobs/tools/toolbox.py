"""Hands a tool call to its tool."""

from collections.abc import Mapping
from typing import Any

from kanna_ls.agents.interface import ToolResult, ToolSpec
from kanna_ls.chats.live_turn import Approve, LiveTurn, TurnRequest
from kanna_ls.config import Config
from kanna_ls.jobs.runs.commands import JobCommands
from kanna_ls.jobs.runs.dispatcher import RunDispatcher
from kanna_ls.jobs.service import Jobs
from kanna_ls.jobs.tools import cron, loop, monitor, report
from kanna_ls.jobs.tools.call import Call
from kanna_ls.model.errors import UserError
from kanna_ls.store.store import Store


class JobTools:
    def __init__(
        self,
        store: Store,
        config: Config,
        cron_tool: cron.CronTool,
        jobs: Jobs,
        dispatcher: RunDispatcher,
        commands: JobCommands,
    ) -> None:
        self._store = store
        self._config = config
        self._cron = cron_tool
        self._jobs = jobs
        self._dispatcher = dispatcher
        self._commands = commands

    def specs(self, request: TurnRequest) -> tuple[ToolSpec, ...]:
        return (cron.SPEC, monitor.SPEC, loop.SPEC, report.SPEC)

    async def call(
        self, turn: LiveTurn, approve: Approve, name: str, arguments: Mapping[str, Any]
    ) -> ToolResult:
        try:
            return ToolResult(await self._answer(Call(self._store, turn, approve, name, arguments)))
        except UserError as error:
            fix = f"\nThe fix, as a typed line: {error.fix}" if error.fix else ""
            return ToolResult(error.message + fix, failed=True)

    async def _answer(self, call: Call) -> str:
        match call.name:
            case cron.SPEC.name:
                return await self._cron.call(call)
            case monitor.SPEC.name:
                return await monitor.call_monitor(call, self._jobs)
            case loop.SPEC.name:
                settings = self._config.settings.jobs
                return await loop.call_setup_loop(call, self._jobs, self._commands, settings)
            case report.SPEC.name:
                return report.call_report(call, self._dispatcher)
        raise UserError("notFound", f"There is no tool {call.name}.")

"""Hands a tool call to its tool."""

from collections.abc import Mapping
from typing import Any

from kanna_ls.agents.interface import ToolResult, ToolSpec
from kanna_ls.chats.turn import Approve, Turn, TurnRequest
from kanna_ls.jobs.jobs import Jobs
from kanna_ls.jobs.machinery import Machinery
from kanna_ls.jobs.runner import Runner
from kanna_ls.jobs.tools import cron, loop, monitor, report
from kanna_ls.jobs.tools.call import Call
from kanna_ls.model.errors import Refusal


class JobTools:
    def __init__(self, machinery: Machinery, jobs: Jobs, runner: Runner) -> None:
        self._machinery = machinery
        self._jobs = jobs
        self._runner = runner

    def specs(self, request: TurnRequest) -> tuple[ToolSpec, ...]:
        # Other tools mean a new agent, which only a fresh turn gets anyway.
        reporting = report.SPEC_IN_RUN if request.fresh else report.SPEC
        return (cron.SPEC, monitor.SPEC, loop.SPEC, reporting)

    async def call(
        self, turn: Turn, approve: Approve, name: str, arguments: Mapping[str, Any]
    ) -> ToolResult:
        try:
            call = Call(self._machinery, self._jobs, turn, approve, name, arguments)
            return ToolResult(await self._answer(call))
        except Refusal as refusal:
            fix = f"\nThe fix, as a typed line: {refusal.fix}" if refusal.fix else ""
            return ToolResult(refusal.message + fix, failed=True)

    async def _answer(self, call: Call) -> str:
        match call.name:
            case cron.SPEC.name:
                return await cron.call_cron(call)
            case monitor.SPEC.name:
                return await monitor.call_monitor(call)
            case loop.SPEC.name:
                return await loop.call_setup_loop(call)
            case report.SPEC.name:
                return report.call_report(call, self._runner)
        raise Refusal("notFound", f"There is no tool {call.name}.")

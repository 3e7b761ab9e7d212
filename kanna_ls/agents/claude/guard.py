"""Answers Claude Code when it wants to use a tool, by the permissions of the current turn."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, cast

import claude_agent_sdk as sdk
from attrs import evolve

from kanna_ls.agents.claude import tools
from kanna_ls.agents.claude.decoder import Decoder
from kanna_ls.agents.interface import Launch, ToolSpec
from kanna_ls.agents.permissions import READ_ONLY, are_project_files, only_reads
from kanna_ls.agents.turn import Turn
from kanna_ls.model.turn import Choice, Permissions, QuestionItem

# A subagent's or a skill's own calls come through the same hook.
_CHANGE_NOTHING = {
    *("Read", "Glob", "Grep", "LSP", "WebFetch", "WebSearch", "ToolSearch", "AskUserQuestion"),
    *("Agent", "Task", "Skill", "ListAgents", "ReportFindings", "SubagentHandback", "TodoWrite"),
    *("TaskCreate", "TaskGet", "TaskList", "TaskOutput", "TaskUpdate"),
    *("ListMcpResourcesTool", "ReadMcpResourceTool"),
}


class Guard:
    def __init__(self, launch: Launch, decoder: Decoder, turn: Callable[[], Turn]) -> None:
        self._launch = launch
        self._decoder = decoder
        self._turn = turn
        self._ours = {tools.OURS + spec.name for spec in launch.tools}

    def install(self, options: sdk.ClaudeAgentOptions) -> sdk.ClaudeAgentOptions:
        hook = sdk.HookMatcher(hooks=[self._before_tool], on_failure="block")
        options = replace(options, can_use_tool=self._can_use_tool, hooks={"PreToolUse": [hook]})
        if self._launch.tools:
            ours = [self._offer(spec) for spec in self._launch.tools]
            # Without `alwaysLoad` the model would have to search for them.
            server = {**sdk.create_sdk_mcp_server("kanna", tools=ours), "alwaysLoad": True}
            options.mcp_servers = {"kanna": cast(sdk.McpSdkServerConfig, server)}
        return options

    def _offer(self, spec: ToolSpec) -> sdk.SdkMcpTool[Any]:
        async def call(arguments: dict[str, Any]) -> dict[str, Any]:
            result = await self._turn().call_tool(spec.name, arguments)
            return {"content": [{"type": "text", "text": result.text}], "is_error": result.failed}

        schema = {"type": "object", "properties": {}, **spec.schema}
        return sdk.SdkMcpTool(spec.name, spec.description, schema, call)

    async def _before_tool(
        self, event: sdk.HookInput, item: str | None, _: sdk.HookContext
    ) -> sdk.HookJSONOutput:
        """Unlike `can_use_tool`, this also sees the calls that the user's own rules allow."""
        call = cast(sdk.PreToolUseHookInput, event)
        if item and "agent_id" not in call:
            await self._decoder.reach(item)
        turn, name = self._turn(), call["tool_name"]
        if turn.permissions is not Permissions.READ or self._reads(name, call["tool_input"]):
            return {}
        turn.deny(tools.plain_name(name))
        return {
            "hookSpecificOutput": {
                "hookEventName": "PreToolUse",
                "permissionDecision": "deny",
                "permissionDecisionReason": READ_ONLY,
            }
        }

    def _reads(self, name: str, arguments: Mapping[str, Any]) -> bool:
        if name == "Bash":
            return only_reads(str(arguments.get("command", "")))
        if arguments.get("isolation") and name not in self._ours:
            return False  # A subagent in a worktree of its own.
        return name in _CHANGE_NOTHING or name in self._ours

    async def _can_use_tool(
        self, name: str, arguments: dict[str, Any], context: sdk.ToolPermissionContext
    ) -> sdk.PermissionResult:
        turn = self._turn()
        if name == "AskUserQuestion":
            return await _ask(turn, arguments)
        if name in self._ours or await self._approve(turn, name, arguments, context):
            return sdk.PermissionResultAllow()
        turn.deny(tools.plain_name(name))
        reason = READ_ONLY if turn.permissions is Permissions.READ else "The user said no."
        return sdk.PermissionResultDeny(message=reason)

    async def _approve(
        self, turn: Turn, name: str, arguments: dict[str, Any], context: sdk.ToolPermissionContext
    ) -> bool:
        project = self._launch.project
        tool = tools.describe(name, arguments, project)
        if name in tools.EDITORS and turn.permissions in (Permissions.ASK, Permissions.EDIT):
            # The CLI gives a reason when it holds the file to be sensitive.
            ordinary = not context.decision_reason and are_project_files(tool.paths, project)
            if ordinary and turn.permissions is Permissions.EDIT:
                return True
            diff = await asyncio.to_thread(tools.proposed_diff, tool, arguments, project)
            tool = evolve(tool, diff=diff)
        return await turn.approve(tool)


async def _ask(turn: Turn, arguments: dict[str, Any]) -> sdk.PermissionResult:
    items = tuple(
        QuestionItem(
            id=str(number),
            text=question["question"],
            choices=tuple(
                Choice(option["label"], option.get("description", ""))
                for option in question.get("options", [])
            ),
            header=question.get("header", ""),
            multi_select=question.get("multiSelect", False),
            free_text=True,
        )
        for number, question in enumerate(arguments["questions"], 1)
    )
    given = await turn.ask(items)
    answers = {item.text: ", ".join(given[item.id]) for item in items if given.get(item.id)}
    return sdk.PermissionResultAllow(updated_input={**arguments, "answers": answers})

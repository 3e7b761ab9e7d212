"""Answers Claude Code when it wants to use a tool, by the permissions of the current turn."""

import asyncio

from attrs import evolve

from kanna_ls.agents.claude import tools
from kanna_ls.agents.interface import SessionConfig
from kanna_ls.agents.mcp import serve_tools
from kanna_ls.agents.permissions import READ_ONLY, are_project_files, only_reads
from kanna_ls.agents.turn_state import TurnState
from kanna_ls.jsonrpc import Json
from kanna_ls.model.turn import ApprovalAnswer, Choice, Grant, Permissions, QuestionItem

# A subagent's or a skill's own calls come through the same hook.
_CHANGE_NOTHING = {
    *("Read", "Glob", "Grep", "LSP", "WebFetch", "WebSearch", "ToolSearch", "AskUserQuestion"),
    *("Agent", "Task", "Skill", "ListAgents", "ReportFindings", "SubagentHandback", "TodoWrite"),
    *("TaskCreate", "TaskGet", "TaskList", "TaskOutput", "TaskUpdate"),
    *("ListMcpResourcesTool", "ReadMcpResourceTool"),
}


class ApprovalHandler:
    def __init__(self, config: SessionConfig) -> None:
        self._folder = config.workspace.folder
        self._specs = config.tools
        self._ours = {tools.OURS + spec.name for spec in config.tools}

    async def answer(self, turn: TurnState, request: Json) -> Json | None:
        match request:
            case {"subtype": "hook_callback", "input": call}:
                return self._before_tool(turn, call["tool_name"], call["tool_input"])
            case {"subtype": "can_use_tool", "tool_name": "AskUserQuestion", "input": arguments}:
                return await _ask(turn, arguments)
            case {"subtype": "can_use_tool", "input": arguments}:
                decision = await self._approve(turn, request)
                if decision.allowed:
                    return {"behavior": "allow", "updatedInput": arguments}
                return {"behavior": "deny", "message": decision.reason or "The user said no."}
            case {"subtype": "mcp_message", "message": {"id": _} as message}:
                return {"mcp_response": await serve_tools(message, self._specs, turn.call_tool)}
            case {"subtype": "mcp_message"}:  # The CLI waits for an answer to a notification too.
                return {"mcp_response": {"jsonrpc": "2.0", "result": {}}}
        return None

    def _before_tool(self, turn: TurnState, name: str, arguments: Json) -> Json:
        """Answer the hook, which unlike `can_use_tool` also sees what the user's rules allow."""
        if turn.over or turn.stop.is_set():
            reason = "The turn was stopped."
        elif turn.permissions is Permissions.READ and not self._reads(name, arguments):
            reason = READ_ONLY
            turn.deny(tools.plain_name(name))
        else:
            return {}
        return {
            "hookSpecificOutput": {
                "hookEventName": "PreToolUse",
                "permissionDecision": "deny",
                "permissionDecisionReason": reason,
            }
        }

    def _reads(self, name: str, arguments: Json) -> bool:
        if name == "Bash":
            return only_reads(str(arguments.get("command", "")))
        if arguments.get("isolation") and name not in self._ours:
            return False  # A subagent in a worktree of its own.
        return name in _CHANGE_NOTHING or name in self._ours

    async def _approve(self, turn: TurnState, request: Json) -> ApprovalAnswer:
        name, arguments = request["tool_name"], request["input"]
        if name in self._ours:
            return ApprovalAnswer(True)
        tool = tools.describe(name, arguments, self._folder)
        grant = Grant("command", tool.input) if name == "Bash" else None
        if name in tools.EDITORS and turn.permissions is not Permissions.AUTO:
            # The CLI gives a reason when it holds the file to be sensitive.
            if not request.get("decision_reason") and are_project_files(tool.paths, self._folder):
                if turn.permissions is Permissions.EDIT:
                    return ApprovalAnswer(True)
                grant = Grant("edits")
            diff = await asyncio.to_thread(tools.proposed_diff, tool, arguments, self._folder)
            tool = evolve(tool, diff=diff)
        return await turn.approve(tool, grant)


async def _ask(turn: TurnState, arguments: Json) -> Json:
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
    return {"behavior": "allow", "updatedInput": {**arguments, "answers": answers}}

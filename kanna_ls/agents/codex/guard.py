"""Answers Codex's requests, by the permissions of the current turn."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from attrs import evolve

from kanna_ls.agents import display
from kanna_ls.agents.codex import tools
from kanna_ls.agents.codex.account import READ_PROFILE
from kanna_ls.agents.interface import Remark
from kanna_ls.agents.permissions import are_project_files, only_reads
from kanna_ls.agents.turn import Turn
from kanna_ls.model.chat import ToolUse
from kanna_ls.model.turn import Choice, Permissions, QuestionItem

Json = Mapping[str, Any]


def policy(permissions: Permissions) -> Json:
    """For `turn/start`. On `thread/start`, a wider sandbox would trust the project for good.

    Under `untrusted` every command and edit comes to us. Above `read` there is no sandbox,
    which would cut what is approved off from the network and from `.git`.
    """
    approvals = {
        "approvalPolicy": "on-request" if permissions is Permissions.AUTO else "untrusted",
        "approvalsReviewer": "user",
    }
    if permissions is Permissions.READ:
        return {**approvals, "permissions": READ_PROFILE}
    return {**approvals, "sandboxPolicy": {"type": "dangerFullAccess"}}


async def answer(turn: Turn, project: Path, method: str, params: Json) -> Json | None:
    match method:
        case "item/commandExecution/requestApproval":
            return _decision(await _may_run(turn, project, params))
        case "item/fileChange/requestApproval":
            return _decision(await _may_edit(turn, project, params))
        case "item/permissions/requestApproval":
            wanted = params["permissions"]
            allowed = await _approve(turn, display.call("Permissions", wanted))
            return {"permissions": wanted if allowed else {}}
        case "mcpServer/elicitation/request":
            return {"action": "accept" if await _may_call(turn, params) else "decline"}
        case "item/tool/requestUserInput":
            given = await turn.ask(tuple(map(_question, params["questions"])))
            return {"answers": {item: {"answers": words} for item, words in given.items()}}
        case "item/tool/call":
            arguments = params["arguments"] if isinstance(params["arguments"], Mapping) else {}
            result = await turn.call_tool(params["tool"], arguments)
            content = [{"type": "inputText", "text": result.text}]
            return {"success": not result.failed, "contentItems": content}
    return None


def _decision(allowed: bool) -> Json:
    return {"decision": "accept" if allowed else "decline"}


async def _approve(turn: Turn, tool: ToolUse) -> bool:
    if not (allowed := await turn.approve(tool)):
        turn.deny(tool.name)
    return allowed


async def _may_run(turn: Turn, project: Path, request: Json) -> bool:
    command, folder = request.get("command") or "", request.get("cwd") or str(project)
    in_root = folder == str(project)
    # There is a reason when the user's own rules want a question, or to leave the sandbox.
    ordinary = request.get("kind", "command") == "command" and not request.get("reason")
    if ordinary and only_reads(tools.script_of(command), in_project_root=in_root):
        return True
    tool = tools.shell(command or request.get("reason") or "")
    if not in_root:
        tool = evolve(tool, title=f"{tool.title} (in {display.short(folder, project)})")
    return await _approve(turn, tool)


async def _may_edit(turn: Turn, project: Path, request: Json) -> bool:
    tool = turn.running_tools.get(request["itemId"], ToolUse("Edit", "Edit"))
    if turn.permissions is Permissions.EDIT and await asyncio.to_thread(
        are_project_files, tool.paths, project
    ):
        return True
    return await _approve(turn, tool)


async def _may_call(turn: Turn, request: Json) -> bool:
    """Codex asks for the use of an MCP tool in the way that a server asks for a form."""
    server, meta = request["serverName"], request.get("_meta") or {}
    if meta.get("codex_approval_kind") != "mcp_tool_call":
        turn.emit(Remark(f"The MCP server {server} asked for input that kanna-ls cannot give."))
        return False
    calls = [each for each in turn.running_tools.values() if f"mcp__{server}__" in each.name]
    name = calls[0].name if len(calls) == 1 else f"mcp__{server}"
    tool = display.call(name, meta.get("tool_params"))
    return await _approve(turn, evolve(tool, title=display.title(name, request["message"])))


def _question(question: Json) -> QuestionItem:
    choices = (Choice(each["label"], each["description"]) for each in question["options"] or [])
    return QuestionItem(
        question["id"], question["question"], tuple(choices), question["header"], free_text=True
    )

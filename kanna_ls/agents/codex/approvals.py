"""Answers Codex's requests, by the permissions of the current turn."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from kanna_ls.agents import display
from kanna_ls.agents.codex import tools
from kanna_ls.agents.codex.account import READ_PROFILE
from kanna_ls.agents.codex.server import AppServer
from kanna_ls.agents.interface import AgentError, Notice
from kanna_ls.agents.permissions import are_project_files, only_reads
from kanna_ls.agents.turn_state import TurnState
from kanna_ls.jsonrpc import Json
from kanna_ls.model.chat import ToolUse
from kanna_ls.model.turn import ApprovalAnswer, Choice, Grant, Permissions, QuestionItem
from kanna_ls.model.workspace import Workspace


def policy(permissions: Permissions, workspace: Workspace) -> Json:
    """The policy for `turn/start`. On `thread/start`, it could trust the project for good.

    Under `untrusted` every command and edit comes to us, also at `auto`, so that a lower level
    counts at once. Above `read` there is no sandbox, which would cut what is approved off from
    the network and from `.git`.
    """
    approvals = {"approvalPolicy": "untrusted", "approvalsReviewer": "user"}
    if workspace.sandbox:  # Codex's own sandbox cannot start inside ours.
        ours = {"type": "externalSandbox", "networkAccess": "enabled"}
        return {**approvals, "sandboxPolicy": ours}
    if permissions is Permissions.READ:
        return {**approvals, "permissions": READ_PROFILE}
    return {**approvals, "sandboxPolicy": {"type": "dangerFullAccess"}}


async def answer(server: AppServer, project: Path, method: str, params: Json) -> Json | None:
    turn = server.decoder.turn

    async def allowed(
        deciding: Callable[[TurnState, Path, Json], Awaitable[ApprovalAnswer]],
    ) -> bool:
        if not await turn.may_begin_tool():
            return False
        decision = await deciding(turn, project, params)
        if decision.reason and not turn.over:  # A refusal has no field for it.
            with suppress(AgentError):
                await server.add_message(params["threadId"], "developer", decision.reason)
        return decision.allowed

    match method:
        case "item/commandExecution/requestApproval":
            return {"decision": "accept" if await allowed(_may_run) else "decline"}
        case "item/fileChange/requestApproval":
            return {"decision": "accept" if await allowed(_may_edit) else "decline"}
        case "item/permissions/requestApproval":
            return {"permissions": params["permissions"] if await allowed(_may_widen) else {}}
        case "mcpServer/elicitation/request":
            return {"action": "accept" if await allowed(_may_call) else "decline"}
        case "item/tool/requestUserInput":
            given = await turn.ask(tuple(map(_question, params["questions"])))
            return {"answers": {item: {"answers": words} for item, words in given.items()}}
        case "item/tool/call":
            arguments = params["arguments"] if isinstance(params["arguments"], Mapping) else {}
            result = await turn.call_tool(params["tool"], arguments)
            content = [{"type": "inputText", "text": result.text}]
            return {"success": not result.failed, "contentItems": content}
    return None


async def _may_widen(turn: TurnState, project: Path, request: Json) -> ApprovalAnswer:
    return await turn.approve(display.call("Permissions", request["permissions"]))


async def _may_run(turn: TurnState, project: Path, request: Json) -> ApprovalAnswer:
    command, folder = request.get("command") or "", request.get("cwd") or str(project)
    in_root = folder == str(project)
    # There is a reason when the user's own rules want a question, or to leave the sandbox.
    ordinary = request.get("kind", "command") == "command" and not request.get("reason")
    if ordinary and only_reads(tools.script_of(command), in_project_root=in_root):
        return ApprovalAnswer(True)
    tool = display.in_folder(tools.shell(command or request.get("reason") or ""), folder, project)
    return await turn.approve(tool, Grant("command", tool.input) if ordinary and in_root else None)


async def _may_edit(turn: TurnState, project: Path, request: Json) -> ApprovalAnswer:
    tool = turn.running_tools.get(request["itemId"], ToolUse("Edit", "Edit"))
    if not await asyncio.to_thread(are_project_files, tool.paths, project):
        return await turn.approve(tool)
    if turn.permissions is Permissions.EDIT:
        return ApprovalAnswer(True)
    return await turn.approve(tool, Grant("edits"))


async def _may_call(turn: TurnState, project: Path, request: Json) -> ApprovalAnswer:
    """Decide on an MCP tool call, which Codex asks about as a server asks for a form."""
    server, meta = request["serverName"], request.get("_meta") or {}
    if meta.get("codex_approval_kind") != "mcp_tool_call":
        turn.emit(Notice(f"The MCP server {server} asked for input that kanna-ls cannot give."))
        return ApprovalAnswer(False)
    calls = [each for each in turn.running_tools.values() if f"mcp__{server}__" in each.name]
    name = calls[0].name if len(calls) == 1 else f"mcp__{server}"
    tool = display.call(name, meta.get("tool_params"))
    return await turn.approve(evolve(tool, title=display.title(name, request["message"])))


def _question(question: Json) -> QuestionItem:
    choices = (Choice(each["label"], each["description"]) for each in question["options"] or [])
    return QuestionItem(
        question["id"], question["question"], tuple(choices), question["header"], free_text=True
    )

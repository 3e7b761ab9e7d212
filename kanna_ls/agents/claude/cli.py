"""One Claude Code process, the stream-json that it speaks, and the files that it keeps."""

import asyncio
import json
import os
import re
from collections.abc import AsyncIterator, Sequence
from uuid import uuid4

from attrs import evolve

from kanna_ls.agents.interface import AgentError, SessionConfig, SessionLost
from kanna_ls.agents.mcp import OUR_SERVER
from kanna_ls.agents.process import RpcProcess, delete_sessions, no_requests
from kanna_ls.jsonrpc import INTERNAL_ERROR, Handler, Json
from kanna_ls.model.turn import McpServer
from kanna_ls.model.workspace import Program, SandboxAccess, Workspace
from kanna_ls.processes import ProcessRunner
from kanna_ls.projects.trust import claude_folder

NAME = "Claude Code"


_TOOLS_OFF = (
    # Ours take their place, and outlast the process.
    *("CronCreate", "CronDelete", "CronList", "ScheduleWakeup", "Monitor"),
    # Plan mode would hand approvals to the CLI's classifier, whatever the chat's level.
    *("EnterPlanMode", "ExitPlanMode"),
)
_FLAGS = (
    *("--input-format=stream-json", "--output-format=stream-json", "--verbose"),
    *("--include-partial-messages", "--thinking-display=summarized"),
    # Whatever `defaultMode` says. Every wider level is granted call by call.
    *("--permission-prompt-tool=stdio", "--permission-mode=default"),
    f"--disallowedTools={','.join(_TOOLS_OFF)}",
)
_BEFORE_TOOL = {"hookCallbackIds": ["before-tool"], "timeout": 600, "onFailure": "block"}
_SESSION_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# The start of our prompts' ids, by which a session's file shows whether anybody else has sent one.
_OUR_PROMPT = "6b616e6e"
# By a shell, because a sandboxed run's files must be deleted from inside its sandbox.
_DELETE = r"""
home=$1 temp=$2 ours=$3; shift 3
for id; do
    for file in "$home"/projects/*/"$id".jsonl; do
        grep -sF '"entrypoint":"' "$file" | grep -qvF '"entrypoint":"sdk-' && continue 2
        grep -sF '"promptSource":"sdk"' "$file" | grep -qvF "\"uuid\":\"$ours-" && continue 2
    done
    rm -rf -- "$home"/projects/*/"$id".jsonl "$home"/projects/*/"$id" "$temp"/*/"$id" \
        "$home/session-env/$id" "$home/file-history/$id" "$home/tasks/$id" || exit
done"""


def with_flags(program: Program, *flags: str) -> Program:
    return evolve(program, words=(*program.words, *flags))


def flags_for(config: SessionConfig) -> tuple[list[str], dict[str, str]]:
    """The CLI's arguments, and the variables that they refer to."""
    flags = [*_FLAGS, f"--setting-sources={'user,project,local' if config.trusted else 'user'}"]
    flags += [f"--model={config.model}"] if config.model else []
    flags += [f"--effort={config.effort}"] if config.effort else []
    if config.workspace.sandbox:
        # The user's own sandbox cannot start inside ours.
        flags.append('--settings={"sandbox": {"enabled": false}}')
    variables: dict[str, str] = {}
    servers = {each.name: _server(each, variables) for each in config.mcp_servers}
    if config.tools:
        # Without `alwaysLoad` the model would have to search for them.
        servers[OUR_SERVER] = {"type": "sdk", "name": OUR_SERVER, "alwaysLoad": True}
    flags += [f"--mcp-config={json.dumps({'mcpServers': servers})}"] if servers else []
    return flags, variables


def _server(server: McpServer, variables: dict[str, str]) -> Json:
    """A server's settings. Anybody can read a command line, so secrets go into `variables`."""

    def hidden(value: str) -> str:
        name = f"KANNA_MCP_VALUE_{len(variables)}"
        variables[name] = value
        return f"${{{name}}}"

    if server.url:
        headers = {name: hidden(value) for name, value in server.headers}
        return {"type": "http", "url": hidden(server.url), "headers": headers}
    environment = {name: hidden(value) for name, value in server.environment}
    return {"command": server.command[0], "args": server.command[1:], "env": environment}


class Cli(RpcProcess):
    """Claude Code's process. Its control frames are translated to and from JSON-RPC."""

    def __init__(self, processes: ProcessRunner, handler: Handler = no_requests) -> None:
        super().__init__(NAME, processes, handler)
        # None follows the last frame.
        self._frames: asyncio.Queue[Json | None] = asyncio.Queue()
        self._session_missing = False

    async def initialize(self) -> Json:
        """Greet the CLI. `frames` must be read meanwhile: it asks for our tools first."""
        hooks = {"PreToolUse": [_BEFORE_TOOL]} if self._handler is not no_requests else {}
        try:
            # With a snapshot, a resumed session would keep its old system prompt.
            return await self.call("initialize", hooks=hooks, systemPromptSnapshot=False)
        except AgentError as error:
            if self._session_missing:
                raise SessionLost(f"{NAME} cannot resume its session.") from error
            raise

    def send(self, content: Sequence[Json], marks: Json) -> str:
        """Send a message, and return its id."""
        uuid = _OUR_PROMPT + str(uuid4())[len(_OUR_PROMPT) :]
        only_text = content[0].get("text") if len(content) == 1 else None
        message = {"role": "user", "content": only_text or content}
        self.write({"type": "user", "uuid": uuid, "message": message, **marks})
        return uuid

    async def frames(self) -> AsyncIterator[Json]:
        """All that the CLI reports, until it has ended.

        Its requests wait in the same line, so none is served before the call that it is about.
        """
        while (frame := await self._frames.get()) is not None:
            match frame:
                case {"type": "control_request", "request_id": key, "request": request}:
                    if not self.exit_reason:
                        self._serve({"id": key, "method": request["subtype"], "params": request})
                case {"type": "control_cancel_request", "request_id": key}:
                    self._withdraw(key)
                case _:
                    yield frame

    def _send(self, message: Json) -> None:
        key = {"request_id": str(message["id"])}
        if "method" in message:
            request = {"subtype": message["method"], **message["params"]}
            self.write({"type": "control_request", **key, "request": request})
            return
        reply = {"subtype": "success", "response": message.get("result")}
        if error := message.get("error"):
            reply = {"subtype": "error", "error": error["message"]}
        self.write({"type": "control_response", "response": key | reply})

    def _receive(self, message: Json) -> None:
        match message:
            case {"type": "control_response", "response": {"subtype": "error"} as reply}:
                error = {"code": INTERNAL_ERROR, "message": reply.get("error")}
                self._peer.receive({"id": int(reply["request_id"]), "error": error})
            case {"type": "control_response", "response": reply}:
                self._peer.receive(
                    {"id": int(reply["request_id"]), "result": reply.get("response")}
                )
            case {"startup_failure_reason": reason}:
                self._session_missing = reason.startswith("resume")
            case _:
                self._frames.put_nowait(message)

    def _logged(self, line: str) -> None:
        # An older CLI gives the reason only here.
        self._session_missing |= line.startswith("No conversation found")

    def _lost(self, exit_reason: str) -> None:
        super()._lost(exit_reason)
        self._frames.put_nowait(None)


async def delete_files(
    tokens: Sequence[str], workspace: Workspace, processes: ProcessRunner
) -> None:
    """Delete what Claude Code keeps for these sessions, unless one was also used elsewhere.

    Raises `AgentError`.
    """
    ids = [each for token in tokens if _SESSION_ID.fullmatch(each := token.partition(" ")[0])]
    home = claude_folder(workspace.environment)
    temp = f"{workspace.environment.get('CLAUDE_CODE_TMPDIR', '/tmp')}/claude-{os.getuid()}"
    words = ("/bin/sh", "-c", _DELETE, "sh", str(home), temp, _OUR_PROMPT, *ids)
    deleting = Program(words, access=SandboxAccess(state=(home,)))
    await delete_sessions(NAME, deleting, workspace, processes)

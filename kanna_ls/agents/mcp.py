"""Our own tools as an MCP server, for any transport."""

from collections.abc import Awaitable, Callable, Sequence

from kanna_ls import __version__
from kanna_ls.agents.interface import ToolResult, ToolSpec
from kanna_ls.jsonrpc import INVALID_PARAMS, Json, RpcError, respond

OUR_SERVER = "kanna"
CallTool = Callable[[str, Json], Awaitable[ToolResult]]


async def serve_tools(request: Json, specs: Sequence[ToolSpec], call_tool: CallTool) -> Json:
    """The JSON-RPC response to an MCP request."""

    async def handle(method: str, params: Json) -> Json | None:
        match method, params:
            case "initialize", {"protocolVersion": version}:
                about = {"name": OUR_SERVER, "version": __version__}
                offered: Json = {"tools": {}}
                return {"protocolVersion": version, "capabilities": offered, "serverInfo": about}
            case "ping", _:
                return {}
            case "tools/list", _:
                return {"tools": [spec.definition for spec in specs]}
            case "tools/call", {"name": str(name)}:
                done = await call_tool(name, params.get("arguments") or {})
                return {"content": [{"type": "text", "text": done.text}], "isError": done.failed}
            case "initialize" | "tools/call", _:
                raise RpcError(INVALID_PARAMS, f"{method} lacks a required parameter.")
        return None

    return await respond(request, handle)

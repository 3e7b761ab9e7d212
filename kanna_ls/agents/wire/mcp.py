"""Our own tools as an MCP server. Three methods are all that it takes."""

from collections.abc import Awaitable, Callable, Sequence

from kanna_ls import __version__
from kanna_ls.agents.interface import ToolResult, ToolSpec
from kanna_ls.agents.wire.lines import Json

OUR_SERVER = "kanna"


async def serve_tools(
    message: Json,
    specs: Sequence[ToolSpec],
    call_tool: Callable[[str, Json], Awaitable[ToolResult]],
) -> Json:
    """The result for a JSON-RPC `message`. It is empty for a ping or a notification."""
    match message:
        case {"method": "initialize", "params": {"protocolVersion": version}}:
            about = {"name": OUR_SERVER, "version": __version__}
            return {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}
        case {"method": "tools/list"}:
            return {"tools": [spec.definition for spec in specs]}
        case {"method": "tools/call", "params": call}:
            result = await call_tool(call["name"], call.get("arguments") or {})
            return {"content": [{"type": "text", "text": result.text}], "isError": result.failed}
    return {}

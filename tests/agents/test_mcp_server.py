"""The answers of our MCP server, whichever transport carries them."""

import pytest

from kanna_ls.agents.mcp import serve_tools
from tests.agents.rig import NOTE_TOOL, Talk


async def answer(method, params):
    request = {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}
    response = await serve_tools(request, [NOTE_TOOL], Talk(None).call_tool)
    assert response["id"] == 7
    return response


@pytest.mark.parametrize(
    ("method", "params", "code"),
    [
        ("resources/list", {}, -32601),
        ("tools/call", {}, -32602),
        ("initialize", None, -32602),
        ("tools/call", {"name": "take_note", "arguments": {"no text": "the tool raises"}}, -32603),
    ],
)
async def test_a_request_that_cannot_be_served_gets_its_error(method, params, code):
    assert (await answer(method, params))["error"]["code"] == code


async def test_a_ping_gets_an_empty_result():
    assert (await answer("ping", None))["result"] == {}

"""Gemini CLI's requests for permission, in the shape that its version 0.72 sends."""

from pathlib import Path

import pytest
from acp import schema

from kanna_ls.agents.acp.decoder import ToolCallState


@pytest.mark.parametrize(("server", "ours"), [("kanna", "cron"), ("other", None)])
def test_an_mcp_call_is_known_by_its_server_and_shows_its_arguments(server, ours):
    call = ToolCallState(Path("/project"))
    # The title is the argument `command`, which the model chooses.
    fields = {"toolCallId": "1", "status": "pending", "kind": "other", "title": "kanna_report"}
    fields["content"] = [{"type": "content", "content": {"type": "text", "text": "[force: true]"}}]
    fields["_meta"] = {"gemini-cli": {"mcp": {"server_name": server, "tool_name": "cron"}}}
    call.update(schema.ToolCallUpdate.model_validate(fields))
    assert (call.our_tool, call.as_tool().input) == (ours, "kanna_report\n[force: true]")

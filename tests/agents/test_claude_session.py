"""Faults of a session with Claude Code that the real one cannot be made to have."""

from unittest.mock import AsyncMock, Mock

import pytest

from kanna_ls.agents.claude.session import ClaudeSession
from kanna_ls.agents.endpoint import Endpoint
from kanna_ls.agents.interface import AgentError, SessionConfig, SessionOwner
from kanna_ls.model.workspace import Program, Workspace


async def test_a_failed_clean_up_does_not_hide_why_a_compaction_failed(tmp_path, monkeypatch):
    monkeypatch.setattr(ClaudeSession, "_start", AsyncMock())
    monkeypatch.setattr(ClaudeSession, "_tell", AsyncMock(side_effect=AgentError("It has died.")))
    processes = Mock(run=AsyncMock(side_effect=OSError("no shell")))
    config = SessionConfig(Workspace(tmp_path, {"HOME": str(tmp_path)}))
    endpoint = Endpoint("claude", None, None)
    session = ClaudeSession(config, Program(()), endpoint, Mock(), processes, SessionOwner())
    with pytest.raises(AgentError, match="It has died"):
        await session._start_over("the gist")
    processes.run.assert_awaited_once()

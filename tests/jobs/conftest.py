import pytest

from tests.changes.rig import COMMIT, INIT, shell
from tests.jobs.scripted import Scripted
from tests.support.in_process import open_host


@pytest.fixture
def connect(shared_host, connect):
    return connect


@pytest.fixture(params=["claude", "codex"])
def provider(request):
    """To a job, OpenRouter is Claude Code."""
    return request.param


@pytest.fixture
async def chat(client):
    return await client.new_chat()


@pytest.fixture
async def host(tmp_path, monkeypatch):
    async with open_host(tmp_path, monkeypatch) as opened:
        yield opened


@pytest.fixture
def repository(sandbox):
    """The project gets its first commit."""
    shell(f"{INIT}; touch first; {COMMIT}", sandbox.project, sandbox.env)


@pytest.fixture
def scripted(host, monkeypatch):
    return Scripted(host, monkeypatch)

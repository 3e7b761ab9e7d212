import pytest

from tests.changes.rig import COMMIT, INIT, shell
from tests.jobs.rooms import open_rooms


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
async def rooms(tmp_path, monkeypatch):
    async with open_rooms(tmp_path, monkeypatch) as opened:
        yield opened


@pytest.fixture
def user(sandbox):
    """Runs a script in the project, which has one commit and a `./check` that fails."""
    script = "echo 'cat answer; grep -qx 42 answer' > check; chmod +x check; echo 41 > answer"
    shell(f"{INIT}; {script}; {COMMIT}", sandbox.project, sandbox.env)
    return lambda script: shell(script, sandbox.project, sandbox.env)

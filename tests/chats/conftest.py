import pytest

from tests.jobs.rooms import open_rooms


@pytest.fixture(params=["claude", "codex"])
def agent(request):
    """For what depends on the agent, and not on whose API is behind it."""
    return request.param


@pytest.fixture
async def rooms(sandbox, monkeypatch):
    """A host in the test's own process, with the sandbox's agents."""
    async with open_rooms(sandbox.project, monkeypatch) as opened:
        opened.environment = sandbox.env
        yield opened

import pytest

from kanna_ls.processes import Children
from tests.agents.rig import Rig


@pytest.fixture
async def rig(sandbox):
    children = Children()
    rig = Rig(sandbox, children)
    yield rig
    await rig.close()
    await children.close()


@pytest.fixture(params=["claude", "codex"])
def provider(request):
    """OpenRouter is Claude Code too, and has tests of its own for where it differs."""
    return request.param


@pytest.fixture
def connect(shared_host, connect):
    return connect

import os

import pytest

from kanna_ls.processes import Children
from tests.agents.rig import Rig


@pytest.fixture
async def rig(sandbox, monkeypatch):
    # The SDK hands its own process's environment on to the CLI. A host's is minimal too.
    for name in os.environ.keys() - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    children = Children()
    rig = Rig(sandbox, children)
    yield rig
    await rig.close()
    await children.close()


@pytest.fixture
def connect(shared_host, connect):
    return connect

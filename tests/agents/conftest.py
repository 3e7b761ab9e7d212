import os

import pytest

from kanna_ls.processes import Children
from tests.agents.bench import Bench


@pytest.fixture
async def bench(sandbox, monkeypatch):
    # The SDK hands its own process's environment on to the CLI. A host's is minimal too.
    for name in os.environ.keys() - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    children = Children()
    bench = Bench(sandbox, children)
    yield bench
    await bench.close()
    await children.close()


@pytest.fixture
def connect(connect_to_shared_host):
    return connect_to_shared_host

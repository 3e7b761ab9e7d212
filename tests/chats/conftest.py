import pytest

from tests.support.in_process import open_host


def pytest_generate_tests(metafunc):
    """tests/agents holds the two agents to one behaviour, so here only `--long` takes both."""
    if "agent" in metafunc.fixturenames:
        usual = getattr(metafunc.module, "AGENTS", ["claude"])
        is_long = metafunc.config.getoption("--long")
        metafunc.parametrize("agent", ["claude", "codex"] if is_long else usual)


@pytest.fixture
async def host(sandbox, monkeypatch):
    """A host in the test's own process, with the sandbox's agents."""
    async with open_host(sandbox.project, monkeypatch) as opened:
        opened.environment = sandbox.env
        yield opened

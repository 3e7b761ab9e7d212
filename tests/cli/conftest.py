import pytest

from tests.cli.terminal import open_terminal


@pytest.fixture
def terminal(sandbox):
    with open_terminal(sandbox) as opened:
        yield opened


@pytest.fixture
def no_login(sandbox):
    for name in ("ANTHROPIC_API_KEY", "OPENROUTER_API_KEY", "STANDIN_KEY"):
        del sandbox.env[name]
    (sandbox.bin / "codex").unlink()

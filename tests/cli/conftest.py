import pytest

from tests.cli.shell import git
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


@pytest.fixture
def repository(sandbox):
    """The project as a real repository, with one commit that holds `a.txt`."""
    (sandbox.home / ".gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.com\n")
    (sandbox.project / "a.txt").write_text("old\n")
    for step in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "First"]):
        git(sandbox, *step)
    return sandbox.project

import pytest

from tests.changes.rig import COMMIT, INIT, Rig, shell


@pytest.fixture
async def rig(tmp_path, monkeypatch):
    monkeypatch.setenv("KANNA_LS_HOME", str(tmp_path / "data"))
    opened = Rig(tmp_path)
    yield opened
    await opened.close()


@pytest.fixture
def user(sandbox):
    """Runs a script in the project, which has one commit and one failing test."""
    (sandbox.project / "Makefile").write_text("test:\n\tcat answer; grep -qx 42 answer\n")
    shell(f"{INIT}; echo 41 > answer; {COMMIT}", sandbox.project, sandbox.env)
    return lambda script: shell(script, sandbox.project, sandbox.env)

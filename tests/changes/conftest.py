import pytest

from tests.changes.rig import Rig


@pytest.fixture
async def rig(tmp_path, monkeypatch):
    monkeypatch.setenv("KANNA_LS_HOME", str(tmp_path / "data"))
    opened = Rig(tmp_path)
    yield opened
    await opened.close()

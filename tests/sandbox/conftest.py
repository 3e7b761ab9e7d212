import os
import sys

import pytest

from tests.sandbox.rig import Rig
from tests.support.tools import tool


@pytest.fixture
async def rig(tmp_path, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("bubblewrap exists only on Linux")
    monkeypatch.setenv("KANNA_LS_HOME", str(tmp_path / "data"))
    rig = Rig(tmp_path.resolve(), os.pathsep.join([str(tool("bwrap").parent), "/usr/bin", "/bin"]))
    yield rig
    await rig.children.close()

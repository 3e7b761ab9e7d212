import os
import socket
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


@pytest.fixture
def looked_up(monkeypatch):
    """Every name leads to loopback, so that no lookup and no connection leaves the machine."""
    names, real = [], socket.getaddrinfo

    def getaddrinfo(host, *arguments, **options):
        names.append(host)
        return real("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return names

import sys

import pytest

from tests.changes.conftest import rig as changes_rig  # noqa: F401
from tests.support.tools import tool


@pytest.fixture
def rig(changes_rig):  # noqa: F811
    """Its PATH has none of the tests' own environment."""
    changes_rig.environment["PATH"] = "/usr/bin:/bin"
    return changes_rig


@pytest.fixture(params=[False, True], ids=["worktree", "sandbox"])
def sandbox_option(request):
    if request.param:
        if sys.platform != "linux":
            pytest.skip("bubblewrap exists only on Linux")
        tool("bwrap")
    return {"sandbox": request.param}

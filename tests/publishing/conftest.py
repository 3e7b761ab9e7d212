import pytest

from tests.jobs.conftest import host, scripted  # noqa: F401
from tests.publishing.rig import Rig


@pytest.fixture
def rig(host, scripted):  # noqa: F811
    """The project's `origin` is a folder, and so on no forge."""
    scripted.user("git init -q --template= --bare -b main ../remote")
    scripted.user(f"git remote add origin {host.folder}/remote; git push -qu origin main")
    return Rig(host, scripted)

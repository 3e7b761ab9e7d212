from tests.changes.conftest import rig, user  # noqa: F401

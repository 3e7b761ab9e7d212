from tests.changes.conftest import rig, user  # noqa: F401
from tests.dependencies.conftest import sandbox_option  # noqa: F401

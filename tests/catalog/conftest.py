import pytest

from tests.catalog.machine import Machine


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path.resolve())

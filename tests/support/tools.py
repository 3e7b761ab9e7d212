"""Programs that tests drive. `scripts/check` installs them."""

import os
import shutil
from pathlib import Path

import pytest

INSTALLED = Path(__file__).parents[2] / ".tools/editors/bin"


def tool(name):
    """The path of a program. The test is skipped without it."""
    found = shutil.which(name, path=os.pathsep.join([str(INSTALLED), os.environ["PATH"]]))
    if found is None:
        pytest.skip(f"{name} is not installed; scripts/check says why it could not install it")
    return Path(found)

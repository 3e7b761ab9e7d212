"""Helpers for small projects that the real tools build with no network."""

import os
from pathlib import Path

import pytest

from tests.changes.rig import files_of, paths

TOOLS = (Path(__file__).parents[2] / ".tools").resolve()


def installed(path):
    if not (TOOLS / path).exists():
        pytest.skip(f"{path} is not installed; scripts/check says why it could not install it")
    return TOOLS / path


def put_on_path(rig, *folders):
    rig.environment["PATH"] = os.pathsep.join([*map(str, folders), rig.environment["PATH"]])


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


async def assert_runs_its_own_code(rig, command, source, users=(), **options):
    """`command` prints the 41 in `source`. A run makes that 42, and alters none of `users`."""
    users = (rig.root, *users)
    before = [files_of(each) for each in users]
    change = await rig.run(f"perl -pi -e s/41/42/ {source}; {command}", **options)
    assert (rig.said.split()[-1], paths(change)) == ("42", [source])
    assert [files_of(each) for each in users] == before

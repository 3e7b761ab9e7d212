"""The tokens that resume agents' sessions, across stored formats."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from kanna_ls.store.schema import migrate
from tests.faults.released import RELEASED

UUID = "0199aaaa-bbbb-7ccc-8ddd-eeeeffff0000"


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
@pytest.mark.parametrize(
    ("stored", "migrated"),
    [
        (f"{UUID} 111111111111 222222222222", f"{UUID} 222222222222"),
        (f"{UUID} 222222222222", f"{UUID} 222222222222"),
        (f"{UUID} claude-haiku-4-5", f"{UUID} claude-haiku-4-5"),
        (None, None),
    ],
    ids=["codex of 0.1", "codex of 0.2", "claude", "none"],
)
def test_only_a_codex_token_of_format_1_loses_its_digest_of_tools(
    tmp_path, version, stored, migrated
):
    path = shutil.copyfile(RELEASED / f"{version}.db", tmp_path / "kanna.db")
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("UPDATE chats SET body = json_set(body, '$.session', ?)", [stored])
        migrate(database, path)
        bodies = database.execute("SELECT body FROM chats").fetchall()
    assert {json.loads(body)["session"] for (body,) in bodies} == {migrated}

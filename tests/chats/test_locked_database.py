"""A turn while another program holds the database's write lock."""

import asyncio
import sqlite3
from contextlib import closing, contextmanager


@contextmanager
def locked(sandbox):
    with closing(sqlite3.connect(sandbox.data / "kanna.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


async def test_a_short_lock_is_waited_out_and_loses_nothing(shared_host, client, sandbox):
    chat = await client.new_chat(permissions="auto")
    wait = "until test -e go; do sleep 0.1; done"
    sent = await chat.send(f"[[shell {wait}]] [[shell touch made]] [[say all done]]")
    await chat.entry("tool")
    with locked(sandbox):
        (sandbox.project / "go").touch()
        await sandbox.until((sandbox.project / "made").exists)
        await asyncio.sleep(0.5)
    first, second, answer = await chat.replies(sent)
    assert [first["tool"]["status"], second["tool"]["status"]] == ["completed"] * 2
    assert answer["text"].count("all done") == 1
    assert chat.entries(id=sent)[0]["state"] == "completed"


async def test_a_turn_that_a_long_lock_ends_has_failed_with_that_cause(client, sandbox):
    chat = await client.new_chat()
    sent = await chat.send("[[sleep 60]]")
    await chat.entry("assistant")
    with locked(sandbox):
        await sandbox.until(lambda: "Stopping the turn" in sandbox.log())
    error = (await chat.replies(sent))[-1]
    assert error["kind"] == "error"
    assert "had locked the database" in error["text"]
    assert chat.entries(id=sent)[0]["state"] == "failed"

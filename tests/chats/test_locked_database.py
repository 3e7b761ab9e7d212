"""A turn while another program holds the database's write lock."""

import asyncio
import sqlite3
from contextlib import closing, contextmanager

from kanna_ls.chats.turns import Turns
from kanna_ls.dispatch import Dispatcher
from kanna_ls.model.chat import Turn
from kanna_ls.store import database
from tests.agents.rig import until


@contextmanager
def locked(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


async def test_a_short_lock_is_waited_out_and_loses_nothing(shared_host, client, sandbox):
    chat = await client.new_chat(permissions="auto")
    wait = "until test -e go; do sleep 0.1; done"
    sent = await chat.send(f"[[shell {wait}]] [[shell touch made]] [[say all done]]")
    await chat.entry("tool")
    with locked(sandbox.data / "kanna.db"):
        (sandbox.project / "go").touch()
        await sandbox.until((sandbox.project / "made").exists)
        await asyncio.sleep(0.5)
    first, second, answer = await chat.replies(sent)
    assert [first["tool"]["status"], second["tool"]["status"]] == ["completed"] * 2
    assert answer["text"].count("all done") == 1
    assert chat.entries(id=sent)[0]["state"] == "completed"


async def test_a_turn_that_a_long_lock_ends_has_failed_with_that_cause(
    host, sandbox, monkeypatch, caplog
):
    monkeypatch.setattr(database, "LOCK_SECONDS", 0.2)
    monkeypatch.setattr(database, "RETRY_SECONDS", 0.05)
    await host.container[Dispatcher].send(host.chat.id, "[[sleep 60]]", None, sandbox.env)
    await until(lambda: host.cards("assistant"))
    with locked(host.store.path):
        await until(lambda: "Stopping the turn" in caplog.text)
    await host.container[Turns].until_free(host.chat.id)
    assert "had locked the database" in host.cards("error")[0].text
    assert host.cards("user")[0].state == "failed"
    (turn,) = host.store.objects(Turn, "SELECT body FROM turns WHERE chat_id = ?", host.chat.id)
    assert (turn.state, turn.provider, turn.origin) == ("failed", "claude", "user")

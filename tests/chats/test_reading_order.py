"""The order in which a chat is read, and the record of its turns."""

import json
import re
import sqlite3
from contextlib import closing

from kanna_ls.events import Events
from kanna_ls.model.chat import Turn
from kanna_ls.model.turn import Usage
from kanna_ls.store.store import Store
from tests.faults.released import RELEASED


async def test_the_export_reads_as_the_screen_does(shared_host, client):
    chat = await client.new_chat()
    await chat.send("LONG [[sleep 60]]")
    texts = ("second", "heron", "/clear", "last")
    _, withdrawn, _, last = [await chat.send(text) for text in texts]
    await chat.entry("assistant")
    await chat.send("/cron list")
    seqs = {each["id"]: each["seq"] for each in chat.entries()}

    def screen():
        return sorted(chat.entries(), key=lambda each: (each["place"], each["seq"]))

    assert [each["text"] for each in screen()[-4:]] == list(texts)
    assert "\n." in (await chat.call("export"))["text"]
    await chat.call("cancel", entryId=withdrawn)
    await chat.call("cancel")
    await chat.replies(last)

    expected = ["LONG", r"\.", "Stopped", "/cron list", "This chat has no jobs", "heron", "second"]
    expected += ["echo: second", "/clear", "Context cleared", "last", "echo: last"]
    assert all(
        re.match(start, each["text"]) for start, each in zip(expected, screen(), strict=True)
    )
    cancelled = chat.entries("user", state="cancelled")
    assert [bool(each.get("withdrawn")) for each in cancelled] == [False, True]
    assert seqs.items() <= {each["id"]: each["seq"] for each in chat.entries()}.items()
    export = (await chat.call("export"))["text"]
    assert re.search(".*?".join(expected), export, re.DOTALL)
    assert re.findall(r"\(withdrawn.*\n\n```\n(\w+)", export) == ["heron"]


async def test_format_1_gets_its_order_of_reading_and_its_turns(tmp_path):
    path = tmp_path / "kanna.db"
    path.write_bytes((RELEASED / "0.1.0.db").read_bytes())
    user = {"kind": "user", "origin": "user", "state": "completed"}
    rows = [
        ("long", user | {"usage": {"input_tokens": 7}}),
        ("long-1", {"kind": "assistant", "state": "done", "reply_to": "entry-long"}),
        ("second", user),
        ("withdrawn", user | {"state": "cancelled"}),
        ("/cron list", user),
        ("long-2", {"kind": "assistant", "state": "done", "reply_to": "entry-long"}),
        ("second-1", {"kind": "assistant", "state": "done", "reply_to": "entry-second"}),
        ("queued", user | {"state": "queued"}),
        ("notice", {"kind": "notice"}),
    ]
    with closing(sqlite3.connect(path)) as old, old:
        for seq, (text, fields) in enumerate(rows, start=10_000):
            body = {"id": f"entry-{text}", "chat_id": "chat", "seq": seq, "text": text}
            body |= {"at": "2026-01-01T00:00:00+00:00"} | fields
            values = (seq, body["id"], json.dumps(body))
            old.execute("INSERT INTO entries VALUES (?, ?, 'chat', NULL, 0, ?)", values)
        runs = [json.loads(body) for (body,) in old.execute("SELECT body FROM runs")]

    with closing(Store(path, Events())) as store:
        entries = store.entries.read_on("chat", None, 100)
        assert [each.text for each in entries] == [
            *("long", "long-1", "long-2", "withdrawn", "/cron list"),
            *("second", "second-1", "notice", "queued"),
        ]
        assert [each.text for each in entries if getattr(each, "withdrawn", False)] == ["withdrawn"]

        def turns(column, value):
            return store.objects(
                Turn, f"SELECT body FROM turns WHERE {column} = ? ORDER BY seq", value
            )

        assert [(each.message_id, each.usage) for each in turns("chat_id", "chat")] == [
            ("entry-long", Usage(7)),
            ("entry-second", Usage()),
        ]
        with_agent = {run["id"]: run["message_id"] for run in runs if "message_id" in run}
        assert with_agent
        assert {run: turns("run_id", run)[0].message_id for run in with_agent} == with_agent

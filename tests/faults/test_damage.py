"""Each fault gets a message with the cause and the way out, and nothing stored is destroyed."""

import asyncio
import resource
import shutil
import sqlite3
from contextlib import closing

import pytest

from kanna_ls.events import Events
from kanna_ls.store.store import Store
from tests.support.client import Refused


async def test_a_disk_that_takes_no_more_refuses_and_then_recovers(client, sandbox):
    chat = await client.new_chat()
    job = await chat.arm("inline every 1s trigger=date")
    await chat.entry("run", state="completed")
    _, unlimited = sandbox.host().rlimit(resource.RLIMIT_FSIZE)
    sandbox.host().rlimit(resource.RLIMIT_FSIZE, (4096, unlimited))

    with pytest.raises(Refused, match=r"kanna\.db.*free space.*what was stored is safe"):
        await chat.send("/cron list")
    await client.until(lambda: client.popups("free space"))
    assert [each["id"] for each in await chat.jobs()] == [job["id"]]

    done = len(client.runs_of(job, "completed"))
    sandbox.host().rlimit(resource.RLIMIT_FSIZE, (unlimited, unlimited))
    await client.until(lambda: len(client.runs_of(job, "completed")) > done + 1)
    await chat.turn("/cron list")
    assert len((await client.open_chat(chat.id)).entries("user", text="/cron list")) == 1


async def test_a_deleted_project_is_named_and_its_job_stays(shared_host, client, sandbox):
    chat = await client.new_chat()
    job = await chat.arm("inline @yearly trigger=date")
    shutil.rmtree(sandbox.project)
    run = await client.run_now(job)
    assert run["status"] == "failed"
    assert f"{sandbox.project} does not exist" in run["reason"]
    with pytest.raises(Refused, match="Restore it"):
        await client.new_chat()

    sandbox.new_project("project")
    assert (await client.run_now(job))["status"] == "completed"


async def test_a_dead_host_fails_its_relay_and_its_socket_and_address_are_replaced(
    connect, sandbox
):
    client = await connect()
    chat = await client.new_chat()
    sandbox.kill_host()
    await client.until(lambda: client.has_ended)
    assert await client.close() == 1
    assert (sandbox.data / "socket/host").is_socket()
    assert sandbox.run("status").returncode != 0
    (sandbox.data / "host.address").write_text('{"socket": ')
    client = await connect()
    assert (await client.open_chat(chat.id)).state["id"] == chat.id
    assert (await client.call("kanna/host/status"))["clients"] == 1


async def test_a_broken_config_keeps_the_last_good_settings(shared_host, client, sandbox):
    sandbox.configure('\ufeffpermissions = "read"\r\n')
    assert (await client.new_chat()).state["permissions"] == "read"
    for text, cause in [("permissions = auto", "line 1"), ("[jobs]\nslot = 3", "slot")]:
        sandbox.configure(text)
        assert (await client.new_chat()).state["permissions"] == "read"
        (popup,) = await client.until(lambda cause=cause: client.popups(cause))
        assert "config.toml" in popup["message"]
        assert "Fix the file" in popup["message"]


def from_a_newer_version(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 999")


def damaged(path):
    data = path.read_bytes()
    path.write_bytes(data[:100] + b"\xff" * 4000 + data[4100:])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(from_a_newer_version, r"newer kanna-ls.*Upgrade"), (damaged, r"damaged.*restore a backup")],
)
async def test_a_database_that_cannot_be_read_is_left_as_it_is(connect, sandbox, spoil, message):
    Store(path := sandbox.data / "kanna.db", Events()).close()
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(Refused, match=message):
        await connect()
    assert path.read_bytes() == before


async def test_a_short_lock_is_waited_out_by_turns_and_requests(shared_host, client, sandbox):
    chat = await client.new_chat(provider="codex")
    job = await chat.arm("inline @yearly trigger=date")
    sent = await chat.send("[[sleep 1]] [[say heron]]")
    await chat.entry("user", id=sent, state="running")
    with closing(sqlite3.connect(sandbox.data / "kanna.db", isolation_level=None)) as stranger:
        stranger.execute("BEGIN IMMEDIATE")
        pausing = asyncio.create_task(client.call("kanna/job/pause", jobId=job["id"]))
        await sandbox.until(lambda: sandbox.openai.requests)
        await asyncio.sleep(1.5)  # the lock's length, which is what is tested
        assert not (await chat.jobs())[0]["paused"]
    assert (await pausing)["job"]["paused"]
    assert "heron" in (await chat.replies(sent))[-1]["text"]
    assert chat.entries(id=sent)[0]["state"] == "completed"
    assert client.popups("lock") == []

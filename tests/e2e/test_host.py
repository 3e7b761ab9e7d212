"""One host per user, behind any number of relays."""

import asyncio
import json
import shutil
import stat
from pathlib import Path

import psutil
import pytest

from kanna_ls.host.election import elected
from tests.support.client import Refused
from tests.support.sandbox import has_ended


def socket_of(sandbox):
    return Path(json.loads((sandbox.data / "host.address").read_text())["socket"])


async def test_ten_editors_started_at_once_share_one_host(connect, sandbox):
    clients = await asyncio.gather(*(connect() for _ in range(10)))
    statuses = [await each.call("kanna/host/status") for each in clients]
    assert {(each["pid"], each["clients"]) for each in statuses} == {(sandbox.host().pid, 10)}
    chat = await clients[0].new_chat()
    await clients[9].until(lambda: chat.id in clients[9].chats)


async def test_the_host_is_detached_private_and_keeps_no_secrets(shared_host, client, sandbox):
    host = sandbox.host()
    assert host not in psutil.Process().children(recursive=True)
    assert host.cwd() == "/"
    assert not {"ANTHROPIC_API_KEY", "OPENROUTER_API_KEY"} & host.environ().keys()
    assert host.net_connections("inet") == []
    assert stat.S_IMODE(socket_of(sandbox).parent.stat().st_mode) == 0o700


async def test_closing_every_editor_stops_no_turn_and_no_job(shared_host, connect, sandbox):
    first = await connect()
    chat, release = await first.new_chat(permissions="auto"), sandbox.project / "release"
    job = await (await first.new_chat()).arm("inline every 1s trigger='touch release'")
    await first.call("kanna/job/pause", jobId=job["id"])
    release.unlink(missing_ok=True)
    sent = await chat.send("[[shell until test -e release; do sleep 0.1; done]] [[say done]]")
    await chat.entry("tool")
    await first.call("kanna/job/resume", jobId=job["id"])
    await first.call("shutdown")
    first.tell("exit")
    assert await first.close() == 0

    await sandbox.until(release.exists)
    again = await (await connect()).open_chat(chat.id)
    assert "done" in (await again.replies(sent))[-1]["text"]


async def test_stop_tells_the_clients_why(client, sandbox):
    host = sandbox.host()
    await client.call("kanna/host/stop")
    await client.until(lambda: client.has_ended)
    assert client.said("kanna/host/stopping") == [{"reason": "stopped"}]
    assert await client.close() == 3
    assert has_ended(host, timeout=20)


async def test_a_deleted_socket_or_lock_makes_no_second_host(client, connect, sandbox):
    host = sandbox.host()
    (sandbox.data / "host.lock").unlink()
    assert (await (await connect()).call("kanna/host/status"))["pid"] == host.pid
    await sandbox.until((sandbox.data / "host.lock").exists)
    shutil.rmtree(socket_of(sandbox).parent)
    assert (await (await connect()).call("kanna/host/status"))["pid"] == host.pid


async def test_a_home_too_long_for_a_socket_works(connect, sandbox):
    sandbox.move_data(sandbox.root / ("long" * 40))
    await connect()
    folder = socket_of(sandbox).parent
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    sandbox.stop_host()
    assert not folder.exists()


async def test_a_host_leaves_when_idle_but_not_with_an_unpaused_job(connect, sandbox):
    sandbox.configure('host.idle_exit = "1s"')
    client = await connect()
    chat = await client.new_chat()
    await chat.arm("inline every 1s trigger='echo . >> fires; cat fires' runs=4")
    host = sandbox.host()
    await client.close()
    assert await asyncio.to_thread(has_ended, host, 60)
    assert (sandbox.project / "fires").read_text().count(".") == 4


async def test_an_idle_agent_is_closed_and_its_chat_goes_on(client, sandbox):
    sandbox.configure('host.agent_idle = "1s"')
    chat, alone = await client.new_chat(), set(sandbox.host().children())
    await chat.turn("the word is heron")
    await sandbox.until(lambda: set(sandbox.host().children()) == alone)
    await chat.turn("which word?")
    assert "heron" in sandbox.last_request()


async def test_a_host_that_cannot_start_says_why_to_initialize(connect, sandbox):
    (sandbox.root / "a file").touch()
    with pytest.raises(Refused, match=r"a file/data.*KANNA_LS_HOME"):
        await connect(env=sandbox.env | {"KANNA_LS_HOME": str(sandbox.root / "a file/data")})


async def test_one_projects_secrets_stay_out_of_anothers_commands(shared_host, connect, sandbox):
    other = sandbox.new_project("other")
    ours = await connect(env=sandbox.env | {"SECRET": "ours"})
    theirs = await connect(root=other)
    chat = await theirs.new_chat(project=str(other))
    job = await chat.arm("inline @daily trigger='echo secret=$SECRET'")
    await ours.open_chat(chat.id)
    assert (await ours.run_now(job))["summary"] == "secret="
    own = await (await ours.new_chat()).arm("inline @daily trigger='echo secret=$SECRET'")
    assert (await ours.run_now(own))["summary"] == "secret=ours"


def test_a_new_host_never_answers_under_an_older_ones_version(tmp_path, monkeypatch):
    monkeypatch.setenv("KANNA_LS_HOME", str(tmp_path))
    address = tmp_path / "host.address"
    address.write_text(json.dumps({"socket": str(tmp_path / "socket/host"), "version": "0.1.0"}))
    with elected(print, is_supervised=False) as lock:
        assert lock is not None
        assert not address.exists()

"""No process is left behind."""

import asyncio
import os

import psutil
import pytest

from tests.agents.rig import processes


async def test_no_agent_trigger_or_monitor_outlives_a_killed_host(client, sandbox):
    def work(name):
        return f"touch {name}; sleep 600 & sleep 600"

    watcher = await client.new_chat(provider="codex", permissions="auto")
    await watcher.use("monitor", command=work("monitor"))
    job = await watcher.arm(f"inline @yearly trigger='{work('trigger')}'")
    await client.call("kanna/job/run", jobId=job["id"])
    for provider in ("claude", "codex"):
        chat = await client.new_chat(provider=provider, permissions="auto")
        await chat.send(f"[[shell {work(provider)}]]")
    names = ("monitor", "trigger", "claude", "codex")
    await sandbox.until(lambda: all((sandbox.project / name).exists() for name in names))

    family = sandbox.host().children(recursive=True)
    assert {"claude", "codex", "sleep"} <= {each.name() for each in processes(sandbox)}
    sandbox.kill_host()
    await sandbox.until_ended(family)
    await sandbox.until(lambda: processes(sandbox) == [])


async def test_an_orphan_with_no_environment_ends_with_its_codex(client, connect, sandbox):
    """Codex's sandbox leaves one now and then. This wrapper always does."""
    wrapper, orphans = sandbox.bin / "codex", sandbox.root / "orphans"
    wrapper.unlink()
    wrapper.write_text(
        "#!/bin/sh\n"
        f'[ "$1" = app-server ] && (env -i sleep 90 >/dev/null 2>&1 & echo $! >>{orphans})\n'
        f'exec {sandbox.codex_binary} "$@"\n'
    )
    wrapper.chmod(0o755)

    async def new_orphan():
        chat = await client.new_chat(provider="codex")
        await chat.turn("[[sleep 0.2]]")  # The guardian hears of a session within 0.1 s.
        return chat, psutil.Process(int(orphans.read_text().split()[-1]))

    _, orphan = await new_orphan()
    # Or the guardian would find the orphan through the Codex that is still there.
    sandbox.host().suspend()
    psutil.Process(os.getsid(orphan.pid)).kill()
    sandbox.kill_host()
    await sandbox.until_ended([orphan])

    # Last, since deleting a chat starts another Codex to delete its session.
    client = await connect()
    chat, orphan = await new_orphan()
    await client.call("kanna/chat/delete", chatId=chat.id)
    await sandbox.until_ended([orphan])


@pytest.mark.timeout(1200)
async def test_spawn_runs_leave_no_child_behind(client, sandbox, long):
    chats = [
        await client.new_chat(provider=provider, permissions="auto")
        for provider in ("claude", "codex")
    ]
    jobs = [await chat.arm("[[shell true]] spawn @yearly") for chat in chats]
    before = set(sandbox.host().children(recursive=True))
    for _ in range(50 if long else 1):
        runs = await asyncio.gather(*map(client.run_now, jobs))
        assert [run["status"] for run in runs] == ["completed", "completed"]
    await sandbox.until(lambda: set(sandbox.host().children(recursive=True)) == before)
    assert processes(sandbox) == []


async def test_a_persistent_monitor_comes_back_after_a_restart(connect, sandbox):
    chat = await (await connect()).new_chat(provider="codex", permissions="auto")
    script = "until test -e event; do sleep 0.1; done; echo it happened; sleep 600"
    await chat.use("monitor", command=script, persistent=True)
    await chat.use("monitor", command="sleep 600")
    sandbox.kill_host()

    chat = await (await connect()).open_chat(chat.id)
    (sandbox.project / "event").touch()
    await chat.entry("assistant", "it happened")
    await chat.entry("notice", "it was not persistent")
    assert [job["options"]["trigger"] for job in await chat.jobs()] == [script]

"""Writes this version's database into `databases/`, with what the protocol says of it.

It also keeps this version's schema in `protocols/`.
"""

import asyncio
import json
import shutil
import tempfile
from pathlib import Path

from kanna_ls import __version__
from tests.changes.rig import COMMIT, INIT, shell
from tests.support.client import SCHEMA, Client, tool_call
from tests.support.sandbox import open_sandbox

RELEASED = Path(__file__).with_name("databases")


async def contents(client):
    """All that is stored, but for what moves with today's date."""
    chats = await client.every("kanna/chat/list", "chats")
    jobs = (await client.call("kanna/job/list"))["jobs"]
    return {
        "chats": chats,
        "jobs": [job | {"spend": job["spend"]["total"]} for job in jobs],
        "entries": [
            await client.every("kanna/chat/history", "entries", chatId=it["id"]) for it in chats
        ],
        "runs": [await client.every("kanna/run/list", "runs", jobId=it["id"]) for it in jobs],
        "changes": await client.every("kanna/change/list", "changes", state="open"),
        "tasks": (await client.call("kanna/task/list"))["tasks"],
        "inbox": (await client.call("kanna/inbox/list"))["items"],
    }


async def use_every_feature(client, project):
    (project / "a.py").write_text("one\n")
    chat = await client.new_chat(title="Café ☕")
    asking = await chat.send(tool_call("Write", file_path=str(project / "b.py"), content="two\n"))
    await chat.answer("Allow")
    await chat.replies(asking)
    for text in ("[[fail 500]]", "/compact", "/clear", "/cron check ci spwan @daily", "/cron list"):
        await chat.turn(text)
    report = tool_call("report", summary="CI is red", attention=True)
    for line in (
        f"{report} spawn 0 9 29 2 * tz=Europe/Berlin jitter budget=2usd retain=3",
        "inline every 9000h trigger='echo a.py:1: odd' to=problems,notify",
        "inline every 9000h trigger=date on=changed",
        "inline every 9000h trigger=no-such-program",
    ):
        await client.run_now(await chat.arm(line))

    shell(f"{INIT}; {COMMIT}", project, client.sandbox.env)
    notes = tool_call("report", summary="Made c.py", notes="once is enough")
    work = f"[[shell touch c.py]] {notes} spawn 0 9 29 2 * worktree verify=true notes name=maker"
    work += " permissions=auto"
    await client.run_now(await chat.arm(work))
    await chat.turn("/task [[shell touch d.py]] worktree verify=true permissions=auto")
    await chat.entry("run", "touch d.py", state="completed")
    await client.run_now(await chat.arm("fix {item} spawn 0 9 29 2 * worktree paused each='seq 2'"))

    other = await client.new_chat(provider="codex", permissions="auto")
    await other.use("monitor", command="sleep 600", persistent=True)
    await other.use("setup_loop", goal="work", verify_command="false", max_rounds=1)
    await other.entry("notice", "still fails")
    await client.call("kanna/job/pauseAll")
    await other.call("update", archived=True)
    await chat.arm("still to come spawn at 2999-01-01 09:00 tz=UTC")
    await client.call("kanna/project/trust", project=str(project), trusted=True)


async def write():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, open_sandbox(Path(folder)) as sandbox:
        client = await Client(sandbox).start()
        await use_every_feature(client, sandbox.project)
        text = json.dumps(await contents(client), indent=1, ensure_ascii=False)
        await client.close()
        sandbox.stop_host()
        RELEASED.mkdir(exist_ok=True)
        with (RELEASED / f"{__version__}.json").open("x") as file:
            print(text, file=file)
        protocol = RELEASED.with_name("protocols") / f"{__version__}.json"
        protocol.write_text(json.dumps(SCHEMA, separators=(",", ":")) + "\n")
        shutil.copyfile(sandbox.data / "kanna.db", RELEASED / f"{__version__}.db")


if __name__ == "__main__":
    asyncio.run(write())

"""A night, and the morning after."""

import asyncio
import json
import time
from contextlib import asynccontextmanager

import pytest

from tests.changes.rig import COMMIT, INIT, shell
from tests.support.client import Refused, tool_call

pytestmark = pytest.mark.usefixtures("shared_host")

SCRIPT = {"experimental": {"kanna": {"version": 1, "popups": False}}}


async def inbox(client):
    listed = await client.call("kanna/inbox/list", project=str(client.sandbox.project))
    return {item["kind"]: item for item in listed["items"]}


def button(item, title):
    return next(each for each in item["actions"] if each["title"] == title)


@pytest.mark.own_host
async def test_a_night_is_one_pop_up_and_one_list_that_can_be_cleared(connect, sandbox):
    night = await connect(capabilities=SCRIPT)
    chat = await night.new_chat(provider="codex")
    alarm = tool_call("report", summary="a key has leaked", attention=True)
    fine, leak, check, asking = [
        await chat.arm(line)
        for line in (
            "inline @yearly trigger=true",
            f"{alarm} spawn @yearly name=secrets",
            "inline @yearly trigger=./check",
            "[[shell touch x]] spawn @yearly permissions=ask",
        )
    ]
    await chat.call("close")
    runs = [await night.run_now(job) for job in (fine, leak, check, check)]
    await night.call("kanna/job/run", jobId=asking["id"])
    await night.until(lambda: night.runs_of(asking, "waiting"))
    assert night.said("kanna/inbox/changed")
    await night.call("kanna/job/remove", jobId=leak["id"])

    morning = await connect()
    await morning.settle()
    (popup,) = morning.popups()
    assert "1 question waits, 1 job needs attention, 1 job failed" in popup["message"]
    await morning.press(popup["actions"][0])
    assert morning.said("kanna/inbox/show") == [{"project": None}]
    items = await inbox(morning)
    assert list(items) == ["question", "attention", "failed"]
    assert "a key has leaked" in items["attention"]["text"]
    assert (items["failed"]["count"], items["failed"]["runId"]) == (2, runs[-1]["id"])
    assert items["question"]["jobId"] == asking["id"]

    with pytest.raises(Refused, match="Answer it"):
        await morning.call("kanna/inbox/dismiss", itemId=items["question"]["id"])
    await morning.press(button(items["question"], "Deny"))
    await morning.until(lambda: morning.runs_of(asking, "completed"))
    sandbox.stop_host()

    (sandbox.project / "check").write_text("echo fine")
    (sandbox.project / "check").chmod(0o755)
    later = await connect()
    await later.press(button((await inbox(later))["failed"], "Run again"))
    await later.until(lambda: later.popups("works again after 2 failed runs"))
    assert list(await inbox(later)) == ["attention"]
    assert await later.call("kanna/inbox/dismiss") == {"dismissed": 1}
    assert await inbox(later) == {}
    assert not later.chats[runs[1]["chatId"]]["unread"]


async def test_findings_can_be_dismissed_after_their_job_has_ended(client, sandbox):
    (source := sandbox.project / "a.py").write_text("one\n")
    line = "inline @yearly runs=1 trigger='echo a.py:1: odd' to=problems"
    await client.run_now(await (await client.new_chat()).arm(line))
    await client.until(lambda: client.diagnostics.get(source.as_uri()))
    await client.press((await client.code_actions(source.as_uri()))[-1]["command"])
    await client.until(lambda: client.diagnostics[source.as_uri()] == [])


@asynccontextmanager
async def receiver(*answers):
    """It gives these answers in turn, and then 200. Yields its URL, and (time, path, body)s."""
    posts, answers = asyncio.Queue(), list(answers)

    async def serve(reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
        body = await reader.readexactly(int(head.split("content-length:")[1].split()[0]))
        status, reason = answers.pop(0) if answers else ("200 OK", "")
        writer.write(f"HTTP/1.0 {status}\r\n\r\n{reason}".encode())
        writer.close()
        posts.put_nowait((time.monotonic(), head.split()[1], json.loads(body)))

    async with await asyncio.start_server(serve, "127.0.0.1") as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", posts


async def test_every_format_hears_of_a_failure_once_and_of_its_recovery(client, sandbox):
    async with receiver() as (slack, said), receiver() as (program, read):
        sandbox.configure(
            f'webhooks.chat = {{url = "{slack}", format = "slack"}}\nwebhooks.bot.url = "{program}"'
        )
        chat = await client.new_chat()
        job = await chat.arm(
            "inline @yearly name=drift trigger=./check to=webhook:chat,webhook:bot"
        )
        assert "bot gets each result, and what needs you" in chat.entries("cronArmed")[0]["text"]
        for _ in range(2):
            await client.run_now(job)
        (sandbox.project / "check").write_text("echo '<!here> no drift'")
        (sandbox.project / "check").chmod(0o755)
        await client.run_now(job)

        failure, result, recovery = [(await said.get())[2]["text"] for _ in range(3)]
        assert "“drift” failed: The trigger could not be run" in failure
        assert result == "project: drift\n&lt;!here&gt; no drift"
        assert "works again after 2 failed runs" in recovery
        posts = [(await read.get())[2] for _ in range(3)]
        bodies = {each["event"]: each for each in posts}
        assert (bodies["inbox"]["kind"], bodies["recovered"]["count"]) == ("failed", 2)
        body = bodies["result"]
        facts = [body[name] for name in ("text", "name", "status", "cost", "change")]
        assert facts == ["<!here> no drift", "drift", "completed", None, None]
        assert read.empty()


async def test_an_alert_for_a_change_has_its_runs_ending(client, sandbox):
    shell(f"{INIT}; touch a; {COMMIT}", sandbox.project, sandbox.env)
    async with receiver() as (url, posts):
        sandbox.configure(f'webhooks.a = {{url = "{url}", events = "inbox"}}')
        line = "inline @yearly worktree trigger='echo new | tee lock' to=webhook:a"
        await client.run_now(await (await client.new_chat()).arm(line))
        *_, body = await posts.get()
        assert (body["status"], body["change"]["files"]) == ("completed", ["lock"])


async def test_a_service_is_given_its_wait_and_its_refusal_is_quoted(client, sandbox):
    answers = ("429 Slow\r\nRetry-After: 1.3", ""), ("400 Bad", '{"message": "Unknown channel"}')
    async with receiver(*answers) as (url, posts):
        sandbox.configure(
            f'webhooks.a = {{url = "{url}/?id=1", format = "discord", events = "result"}}'
        )
        job = await (await client.new_chat()).arm("inline @yearly trigger=date to=webhook:a")
        run = await client.run_now(job)
        assert run["reason"] == "Not delivered to webhook:a: HTTP 400 (Unknown channel)."
        (first, *_), (second, path, _) = posts.get_nowait(), posts.get_nowait()
        assert (second - first >= 1.3, path) == (True, "/?id=1&wait=true")

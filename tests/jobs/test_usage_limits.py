"""A run outlasts a usage limit and an outage."""

import time
from datetime import datetime

import pytest

from tests.agents.rig import last_sent, model_requests
from tests.support.in_process import button, use_login


@pytest.fixture
async def client(connect, sandbox):
    use_login(sandbox)
    return await connect()


async def held(client, job):
    await client.until(lambda: client.jobs[job["id"]]["standing"])
    await client.settle()
    return client.runs_of(job, "queued")[0]


@pytest.mark.long("codex")
async def test_runs_wait_for_the_limit_and_go_on_with_one_prompt(client, provider, sandbox):
    sandbox.configure("jobs.slots = 1")
    chat, api = await client.new_chat(provider=provider), sandbox.api(provider)
    trigger = "trigger='echo . >> gated; echo heron'"
    job = await chat.arm(f"{{output}} [[limit 3600]] [[say done]] inline @yearly {trigger}")
    await client.call("kanna/job/run", jobId=job["id"])
    run = await held(client, job)
    until = datetime.fromisoformat(run["resumesAt"])
    assert until.timestamp() == api.resets_at
    words = f"waiting for the limit, until {until:%H:%M}"
    assert client.jobs[job["id"]]["standing"].startswith(words)
    assert words in chat.entries("run")[0]["text"]
    assert words in (await chat.turn("/cron list"))[0]["text"]

    asked = len(model_requests(api))
    other = await chat.arm("[[say later]] spawn every 1s runs=1")
    assert (await held(client, other))["startedAt"] is None
    await chat.entry("skipped", "the previous run was waiting for a usage limit")
    assert len(model_requests(api)) == asked

    api.resets_at = 0
    await client.press(button(chat.entries("run")[0], "Run now"))
    await client.until(lambda: client.runs_of(other, "completed"))
    (done,) = client.runs_of(job)
    assert (done["id"], done["summary"], done["resumesAt"]) == (run["id"], "done", None)
    assert str(model_requests(api)[asked]["body"]).count("heron [[limit") == 1
    assert (sandbox.project / "gated").read_text() == ".\n"


async def test_a_fallback_takes_over_unless_the_run_has_acted(client, chat, sandbox):
    waits = "[[shell touch acted; until test -e go; do sleep 0.05; done]]"
    acted = await chat.arm(f"{waits} spawn @yearly fallback=codex permissions=auto")
    await client.call("kanna/job/run", jobId=acted["id"])
    await sandbox.until((sandbox.project / "acted").exists)

    sandbox.anthropic.resets_at = int(time.time()) + 3600
    run = await client.run_now(await chat.arm("[[say mine]] spawn @yearly fallback=codex"))
    assert (run["status"], run["summary"]) == ("completed", "mine")
    assert run["warnings"] == ["It ran on codex, because claude was at a usage limit."]
    assert client.chats[run["chatId"]]["provider"] == "codex"
    assert last_sent(sandbox.openai).count("[[say mine]]") == 1

    (sandbox.project / "go").touch()
    waiting = await client.open_chat((await held(client, acted))["chatId"])
    await waiting.turn("/clear")
    (run,) = await client.until(lambda: client.runs_of(acted, "failed"))
    assert run["reason"] == "Its session was cleared while it waited for the usage limit."
    assert len(model_requests(sandbox.openai)) == 1

    sandbox.configure('jobs.hold_for = "30m"')
    run = await client.run_now(await chat.arm("hello spawn @yearly"))
    assert (run["status"], "a run waits for at most 30 minutes" in run["reason"]) == (
        "failed",
        True,
    )


async def test_the_run_of_a_removed_job_does_not_wait_for_a_limit(client, sandbox):
    chat = await client.new_chat(provider="codex", permissions="auto")
    job = await chat.arm("[[shell until test -e go; do sleep 0.05; done]] spawn @yearly")
    await client.call("kanna/job/run", jobId=job["id"])
    await sandbox.until(lambda: model_requests(sandbox.openai))
    await client.call("kanna/job/remove", jobId=job["id"])
    sandbox.openai.resets_at = int(time.time()) + 3600
    (sandbox.project / "go").touch()
    (run,) = await client.until(lambda: client.runs_of(job, "cancelled"))
    assert run["reason"] == "The job ended while it waited for the usage limit."


@pytest.mark.parametrize(
    ("provider", "status", "options"), [("claude", 0, ""), ("codex", 503, "context=keep")]
)
async def test_an_outage_is_shown_and_outlasted(client, sandbox, provider, status, options):
    chat, api = await client.new_chat(provider=provider), sandbox.api(provider)
    job = await chat.arm(f"heron [[outage {status} 60]] [[say done]] inline @yearly {options}")
    await client.call("kanna/job/run", jobId=job["id"])
    await chat.entry("run", "Trying again for 5 minutes")
    api.outage_ends = 0
    assert "Trying again" not in (await chat.entry("run", state="completed"))["text"]
    assert last_sent(api).count("heron [[outage") == 1
    assert chat.entries("error") == []

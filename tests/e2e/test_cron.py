"""`/cron` jobs with no options."""

import asyncio
from datetime import datetime, timedelta

import pytest

from tests.support.client import Refused

pytestmark = pytest.mark.usefixtures("shared_host")


@pytest.mark.own_host
async def test_an_inline_run_sees_nothing_from_before_and_needs_no_approval(client, sandbox):
    chat = await client.new_chat(permissions="auto")
    await chat.turn("the word is heron")
    job = await chat.arm("[[shell touch made]] inline every 1s")
    terms = chat.entries("cronArmed")[0]["text"]
    for fact in ("Every second", "86,400 runs a day", "wipes its context", "auto", "1 hour"):
        assert fact in terms
    assert "After a reboot" in terms

    await chat.entry("run", state="completed")
    await chat.send(f"/cron pause {job['id'][5:9]}")
    assert (sandbox.project / "made").exists()
    assert "heron" not in sandbox.last_request()
    assert chat.entries("cleared")
    assert chat.entries("question") == []
    assert client.jobs[job["id"]]["nextFire"] is None


async def test_overlapping_fires_share_one_card_and_pause_acts_mid_turn(client):
    chat = await client.new_chat(provider="codex")
    job = await chat.arm("[[sleep 60]] inline every 1s")
    card = await chat.entry("skipped", count=2)
    assert card["text"].startswith("Cron runs skipped 2× — the previous run was still going")
    (paused,) = await chat.turn(f"/cron pause {job['id']}")
    assert paused["text"].startswith("Paused")

    running = await chat.entry("run", state="running")
    await client.press(running["actions"][0])
    await chat.entry("run", state="cancelled")
    runs = (await client.call("kanna/run/list", jobId=job["id"]))["runs"]
    assert [run["status"] for run in runs] == ["cancelled", "skipped"]
    assert len(chat.entries("skipped")) == 1


async def test_an_inline_fire_skips_while_the_chat_is_busy(client):
    chat = await client.new_chat(provider="codex")
    job = await chat.arm("check inline @daily")
    await chat.send("[[sleep 60]]")
    run = await client.run_now(job)
    assert (run["status"], run["reason"]) == ("skipped", "chat was busy")
    assert chat.entries("cleared") == []


async def test_an_invalid_line_is_never_a_prompt_and_its_fix_arms_one_job(client, sandbox):
    chat = await client.new_chat()
    (card,) = await chat.turn("/cron check ci inline every 5min")
    assert (card["kind"], card["fix"]) == ("cronError", "/cron check ci inline every 5m")
    await asyncio.gather(*(client.press(card["actions"][0]) for _ in range(2)))
    assert [job["schedule"] for job in client.jobs.values()] == ["every 5m"]
    assert sandbox.anthropic.requests == []


async def test_jobs_are_listed_by_chat_and_by_project(client, sandbox):
    other = str(sandbox.new_project("other"))
    here, there = await client.new_chat(), await client.new_chat(project=other)
    near = await here.arm("near spawn 0 9 * * 1-5")
    far = await there.arm("far spawn every 2h")
    assert near["description"] == "at 09:00, Monday to Friday (UTC)"

    async def listed(**where):
        return [
            job["instruction"] for job in (await client.call("kanna/job/list", **where))["jobs"]
        ]

    assert await listed() == ["near", "far"]
    assert await listed(project=other) == await listed(chatId=there.id) == ["far"]
    (listing,) = await here.turn("/cron list")
    assert near["id"] in listing["text"]
    assert far["id"] not in listing["text"]
    assert "<inline|spawn>" in (await here.turn("/cron"))[0]["text"]


async def test_a_job_of_another_project_is_managed_by_its_id(client, sandbox):
    other = str(sandbox.new_project("other"))
    here, there = await client.new_chat(), await client.new_chat(project=other)
    near, far = await here.arm("near spawn @yearly"), await there.arm("far spawn every 2h")
    await here.turn(f"/cron pause {far['id']}")
    assert not there.state["hasActiveJob"]
    await here.turn(f"/cron resume {far['id']}")
    assert client.jobs[far["id"]]["nextFire"] == far["nextFire"]
    assert len((await client.call("kanna/job/pauseAll"))["jobs"]) == 2

    await here.turn(f"/cron remove {far['id']}")
    assert [job["id"] for job in (await client.call("kanna/job/list"))["jobs"]] == [near["id"]]
    assert (await here.turn(f"/cron run {far['id']}"))[0]["kind"] == "cronError"
    page = await client.call("kanna/run/list", jobId=far["id"])
    assert (page["runs"], page["cursor"]) == ([], None)


async def test_an_update_changes_any_field_and_keeps_the_history(client):
    chat = await client.new_chat()
    job = await chat.arm("inline every 2h trigger='echo old' tz=UTC")
    first = await client.run_now(job)

    (card,) = await chat.turn(job["editLine"].replace("echo old", "echo new"))
    assert card["text"].startswith(f"Updated {job['id']}")
    assert client.jobs[job["id"]]["nextFire"] == job["nextFire"]
    second = await client.run_now(job)
    runs = (await client.call("kanna/run/list", jobId=job["id"]))["runs"]
    assert runs == [first | {"jobTitle": "echo new"}, second]
    assert second["summary"] == "new"

    change = {"instruction": "read {output}", "mode": "spawn", "schedule": "every 1h"}
    options = {"tz": None, "runs": 5}
    job = (await client.call("kanna/job/update", jobId=job["id"], options=options, **change))["job"]
    assert change.items() <= job.items()
    assert job["options"] == {"trigger": "echo new", "runs": "5"}
    with pytest.raises(Refused, match="min") as refused:
        await client.call("kanna/job/update", jobId=job["id"], schedule="every 5min")
    assert refused.value.data["fix"].startswith(f"/cron update {job['id']} ")
    assert "every 5m" in refused.value.data["fix"]


@pytest.mark.own_host
@pytest.mark.long
async def test_sigkill_under_a_job_that_fires_every_second(connect, sandbox):
    client = await connect()
    chat = await client.new_chat(provider="codex")
    job = await chat.arm("[[sleep 60]] spawn every 1s")
    cut_off = await chat.entry("run", state="running")
    await chat.entry("skipped")
    sandbox.kill_host()
    down_until = datetime.now().astimezone() + timedelta(seconds=2)
    await sandbox.until(lambda: datetime.now().astimezone() > down_until)

    client = await connect()
    chat = await client.open_chat(chat.id)
    missed = await chat.entry("missed")
    await client.until(lambda: len(chat.entries("run")) == 2)
    due = (await client.call("kanna/job/list"))["jobs"]
    await client.call("kanna/job/pause", jobId=job["id"])
    runs = (await client.call("kanna/run/list", jobId=job["id"]))["runs"]

    assert [each["id"] for each in due] == [job["id"]]
    assert chat.entries("missed") == [missed]
    assert missed["count"] >= 2
    assert chat.entries(id=cut_off["id"])[0]["state"] == "failed"
    times = [datetime.fromisoformat(run["scheduledAt"]) for run in runs]
    assert len(set(times)) == len(times)
    before_last = sum(run["count"] for run in runs[:-1]) + missed["count"]
    assert times[-1] - datetime.fromisoformat(job["nextFire"]) == timedelta(seconds=before_last)

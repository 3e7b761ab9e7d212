"""What a run sets going is its job's."""

import pytest

from tests.agents.rig import in_background, model_requests
from tests.support.client import Refused, tool_call
from tests.support.in_process import button


async def test_a_run_ends_with_its_background_work(client, provider, sandbox):
    chat = await client.new_chat(provider=provider, permissions="auto")
    build = in_background(provider, "until test -e go; do sleep 0.05; done; touch done")
    job = await chat.arm(f"{build} spawn @yearly")
    await client.call("kanna/job/run", jobId=job["id"])
    (run,) = await client.until(lambda: client.runs_of(job, "running"))
    await (await client.open_chat(run["chatId"])).entry("assistant")
    assert (await client.run_now(job))["reason"] == "the previous run was still going"
    (sandbox.project / "go").touch()
    (run,) = await client.until(lambda: client.runs_of(job, "completed"))
    assert (sandbox.project / "done").exists()
    assert run["usage"]["inputTokens"] == 100 * len(model_requests(sandbox.api(provider)))


async def test_a_cap_stops_a_run_in_mid_turn(client, provider, sandbox):
    chat = await client.new_chat(provider=provider, permissions="auto")
    cap = "0.01usd" if provider == "claude" else "2k"
    steps = "[[tokens 3000]] [[shell sleep 60]] [[shell touch x]]"
    run = await client.run_now(await chat.arm(f"{steps} spawn @yearly cap={cap}"))
    assert (run["status"], run["reason"][:26]) == ("failed", "It was stopped at its cap ")
    assert run["usage"]["inputTokens"] == 3000
    assert not (sandbox.project / "x").exists()


async def test_a_loop_spends_its_makers_budget_and_reports_there(client):
    chat = await client.new_chat(provider="codex", permissions="auto")
    loop = tool_call("setup_loop", goal="[[tokens 900]]", verify_command="false")
    job = await chat.arm(f"{loop} inline @yearly budget=1k")
    run = await client.run_now(job)
    await chat.entry("notice", "its budget of 1k tokens a day is spent")
    maker, paused = await chat.jobs()
    assert (paused["paused"], maker["standing"]) == (True, "budget spent")
    assert maker["spend"]["total"]["inputTokens"] == run["usage"]["inputTokens"] + 900

    await client.call("kanna/job/update", jobId=paused["id"], options={"trigger": "true"})
    await client.call("kanna/job/update", jobId=job["id"], options={"budget": None})
    await client.call("kanna/job/resume", jobId=paused["id"])
    ending = f"its loop {paused['id']} ended: the verify command passes after 1 round"
    await chat.entry("run", ending, runId=run["id"])
    assert ending in client.jobs[job["id"]]["lastSummary"]


async def test_removing_a_job_ends_its_goal_and_offers_to_stop_the_run(client):
    chat = await client.new_chat(provider="codex")
    job = await chat.arm("inline @yearly trigger=\"echo '[[sleep 60]]'\" goal")
    await client.run_now(job)
    running = await chat.entry("run", state="running")
    assert button(client.jobs[running["jobId"]], "Stop")
    await chat.turn(f"/cron remove {job['id']}")
    assert await chat.jobs() == []
    assert [each["title"] for each in chat.entries("cronArmed")[0]["actions"]] == ["Show runs"]
    await client.press(button(await chat.entry("notice", "goes on"), "Stop"))
    await chat.entry("run", id=running["id"], state="cancelled")
    with pytest.raises(Refused, match="no run under way"):
        await client.call("kanna/job/stop", jobId=job["id"])


async def test_stop_ends_a_run_at_any_step(client, chat, sandbox):
    for step in ("trigger", "verify"):
        # `verify=` also runs before the work, and passes then.
        first = "mkdir before && exit; " * (step == "verify")
        job = await chat.arm(f"hello spawn @yearly {step}='{first}touch {step}; sleep 60'")
        await client.call("kanna/job/run", jobId=job["id"])
        await sandbox.until((sandbox.project / step).exists)
        await client.call("kanna/job/remove", jobId=job["id"], stop=True)
        (run,) = await client.until(lambda job=job: client.runs_of(job, "cancelled"))
        assert bool(run["usage"]["inputTokens"]) == (step == "verify")

"""What keeps an unattended job within bounds."""

from tests.agents.rig import ask_user
from tests.support.client import tool_call


async def test_a_run_that_takes_too_long_is_stopped_and_fails(client, chat):
    run = await client.run_now(await chat.arm("[[sleep 60]] inline @yearly timeout=1s"))
    assert run["status"] == "failed"
    assert run["reason"] == "It timed out after 1 second. `timeout=` gives it longer."
    assert chat.state["status"] == "idle"


async def test_spend_shows_and_a_spent_budget_skips(client, chat):
    job = await chat.arm("[[tokens 3000]] spawn every 12h budget=2k")
    used = (await client.run_now(job))["usage"]
    spend = client.jobs[job["id"]]["spend"]
    assert used["inputTokens"] == spend["total"]["inputTokens"] == 3000
    assert (spend["perDay"]["inputTokens"], spend["perDay"]["cost"]) == (3000, used["cost"])
    assert client.jobs[job["id"]]["standing"] == "budget spent"
    assert spend["today"] == spend["total"]
    run = await client.run_now(job)
    assert run["status"] == "skipped"
    assert "budget" in run["reason"]


async def test_the_first_failure_and_the_recovery_are_announced(client, chat, sandbox):
    job = await chat.arm("inline @yearly trigger=./check failures=3")
    for _ in range(3):
        assert not client.jobs[job["id"]]["paused"]
        await client.run_now(job)
    assert client.jobs[job["id"]]["pausedReason"] == "3 runs in a row failed"

    (sandbox.project / "check").symlink_to("/bin/pwd")
    await client.run_now(job)
    await client.until(lambda: client.popups("works again after 3 failed runs"))
    assert len(client.popups("“./check” failed")) == 1


async def test_a_waiting_run_tells_the_user_and_frees_its_slot(client, sandbox):
    sandbox.configure("jobs.slots = 1")
    chat = await client.new_chat(provider="codex", permissions="auto")
    question = ask_user("codex", "Which way?", left="", right="")
    asking = await chat.arm(
        f"[[shell until test -e go; do sleep 0.1; done]] {question} spawn @yearly"
    )
    other = await chat.arm("hello spawn @yearly")
    await client.call("kanna/job/run", jobId=asking["id"])
    await client.until(lambda: client.runs_of(asking, "running"))
    await client.call("kanna/job/run", jobId=other["id"])
    await chat.turn("a typed message needs no slot")
    assert client.runs_of(other, "queued")

    (sandbox.project / "go").touch()
    await client.until(lambda: client.runs_of(other, "completed"))
    (run,) = client.runs_of(asking, "waiting")
    assert "waiting for your answer" in chat.entries("run", runId=run["id"])[0]["text"]
    assert client.popups("Which way?")
    await (await client.open_chat(run["chatId"])).answer("left")
    await client.until(lambda: client.runs_of(asking, "completed"))


async def test_a_card_names_the_tools_that_were_denied(client, chat, sandbox):
    await client.run_now(await chat.arm("[[shell touch x]] inline @yearly permissions=read"))
    assert "Denied" in chat.entries("run")[0]["text"]
    assert not (sandbox.project / "x").exists()


async def test_provider_model_and_retain(client, chat, sandbox):
    job = await chat.arm("hello spawn @yearly provider=codex model=some-model retain=1")
    written_in = await client.open_chat((await client.run_now(job))["chatId"])
    await written_in.turn("/cron list")
    runs = [await client.run_now(job) for _ in range(2)]
    assert [client.chats[run["chatId"]]["archived"] for run in runs] == [True, False]
    assert not written_in.state["archived"]
    assert sandbox.openai.requests[-1]["body"]["model"] == "some-model"


async def test_runs_that_create_jobs_cannot_multiply(client, sandbox):
    sandbox.configure("jobs.offspring = 2")
    chat = await client.new_chat(provider="codex")

    def creating(prompt):
        return tool_call(
            "cron", op="create", prompt=prompt, cron_expression="@yearly", mode="inline"
        )

    await client.run_now(await chat.arm(f"{creating(creating('grandchild'))} inline @yearly"))
    _, child = await chat.jobs()
    await client.run_now(child)
    assert "at most 2 jobs" in (await client.run_now(child))["summary"]
    assert len(await chat.jobs()) == 3


async def test_an_unmet_condition_is_a_recovery_only_of_the_trigger(client, chat, sandbox):
    check, other = sandbox.project / "check", await client.new_chat()
    job = await chat.arm(f"inline @yearly trigger=./check on=exit_zero to=chat:{other.id}")
    await other.call("delete")
    assert (await client.run_now(job))["status"] == "failed"
    for program, status in [("false", "skipped"), ("true", "failed"), ("false", "skipped")]:
        check.write_text(f"#!/bin/sh\n{program}")
        check.chmod(0o755)
        assert (await client.run_now(job))["status"] == status
    await client.until(lambda: client.popups("Not delivered"))
    assert len(client.popups("works again")) == 1


async def test_an_update_reaches_a_run_that_has_not_begun(client, sandbox):
    chat = await client.new_chat(provider="codex")
    await chat.send("[[sleep 60]]")
    job = await chat.arm("old inline @yearly context=keep trigger='echo once >> log; cat log'")
    await client.call("kanna/job/run", jobId=job["id"])
    await sandbox.until((sandbox.project / "log").exists)
    change = {"instruction": "[[shell touch x]] {output}", "options": {"permissions": "read"}}
    await client.call("kanna/job/update", jobId=job["id"], **change)
    await chat.call("cancel")
    assert "Denied" in (await chat.entry("run", state="completed"))["text"]
    assert chat.entries("user", origin="run")[0]["text"] == "[[shell touch x]] once"
    assert not (sandbox.project / "x").exists()

"""Jobs that keep their chat's context."""

import os
from datetime import datetime, timedelta

import psutil


async def test_a_reminder_fires_between_turns_wipes_nothing_and_notifies(client, sandbox):
    chat = await client.new_chat(permissions="auto")
    await chat.turn("the word is heron")
    wish = '{"op": "create", "cron_expression": "in 1s", "prompt": "[[say tea is ready]]"}'
    busy = await chat.send(f"[[tool cron {wish}]] [[shell until test -e go; do sleep 0.1; done]]")
    await chat.entry("run", state="queued")
    assert chat.entries(id=busy)[0]["state"] == "running"
    (sandbox.project / "go").touch()

    await client.until(lambda: client.popups("tea is ready"))
    assert "heron" in sandbox.last_request()
    assert chat.entries("cleared") == await chat.jobs() == []


async def test_only_a_typed_clear_ends_a_session_task(client):
    chat = await client.new_chat(provider="codex")
    await chat.use("cron", op="create", cron_expression="0 9 1 1 *", prompt="stretch")
    (task,) = await chat.jobs()
    assert task["kind"] == "task"
    assert task["options"] == {"jitter": True, "expires": "7d", "context": "keep"}
    shift = datetime.fromisoformat(task["nextFire"]).replace(year=2000, tzinfo=None)
    assert (
        timedelta(0) <= shift - shift.replace(hour=9, minute=0, second=0) <= timedelta(minutes=30)
    )

    job = await chat.arm("check inline @yearly")
    await client.run_now(job)
    assert chat.entries("cleared")
    assert [each["id"] for each in await chat.jobs()] == [task["id"], job["id"]]
    await chat.turn("/clear")
    assert "stretch" in (await chat.entry("notice", task["id"]))["text"]
    assert [each["id"] for each in await chat.jobs()] == [job["id"]]


async def test_a_monitor_wakes_the_agent_once_and_its_script_ends(client, sandbox):
    os.mkfifo(sandbox.project / "events")
    chat = await client.new_chat(permissions="auto")
    await chat.use("monitor", command="echo $$ > pid; cat events; sleep 600", prompt="Look.")
    (monitor,) = await chat.jobs()
    assert (monitor["kind"], monitor["source"], monitor["nextFire"]) == ("monitor", "stream", None)
    with open(sandbox.project / "events", "w") as events:
        script = psutil.Process(int((sandbox.project / "pid").read_text()))
        assert chat.entries("run") == []
        events.write("/clear the build broke\n")

    await chat.entry("run", state="completed")
    assert "/clear the build broke" in sandbox.last_request()
    assert chat.entries("cleared") == await chat.jobs() == []
    await sandbox.until_ended([script])


async def test_a_monitor_that_is_run_by_hand_says_that_it_has_no_event(client):
    chat = await client.new_chat(provider="codex", permissions="auto")
    await chat.use("monitor", command="sleep 600", prompt="Saw {output}")
    run = await client.run_now(*await chat.jobs())
    assert run["summary"] == "echo: Saw (nothing: the user started this run)"


async def test_a_flood_is_batched_and_a_script_that_dies_is_reported(client):
    chat = await client.new_chat(provider="codex", permissions="auto")
    command = "seq 100000; echo broken pipe >&2; exit 3"
    await chat.use("monitor", command=command, prompt="[[say seen]]", persistent=True)
    await chat.entry("notice", "its script exited with 3: broken pipe")
    prompts = [entry["text"] for entry in chat.entries("user", origin="run")]
    assert 1 <= len(prompts) <= 10
    assert "\n1\n2\n3\n" in prompts[0]
    assert any("more lines]" in prompt for prompt in prompts)
    (monitor,) = await chat.jobs()
    assert monitor["paused"]
    await client.until(lambda: client.popups("broken pipe"))


async def test_a_one_shot_that_a_pause_has_withdrawn_fires_on_resume(host):
    again = host.folder / "again"
    job = await host.arm("inline in 1s trigger='test -e again || { touch again; sleep 60; }; pwd'")
    host.move_clock(timedelta(seconds=1))
    await host.until(again.exists)
    host.jobs.pause(job.id)
    await host.settle()
    host.jobs.resume(job.id)
    await host.jump(timedelta(0))
    assert [run.status for run in host.runs(job)] == ["skipped", "completed"]
    assert host.jobs.select() == []

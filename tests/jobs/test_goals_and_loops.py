"""Jobs whose next run follows the last."""

from tests.support.client import tool_call

COUNT = "[[shell echo . >> rounds]]"
TWO_ROUNDS = 'test "$(cat rounds | wc -l)" -ge 2'


async def test_a_goal_ends_when_the_agent_reports_it(client, sandbox):
    chat, worker = await client.new_chat(), await client.new_chat(provider="codex")
    (sandbox.project / "state").write_text(tool_call("report", summary="fixed", goal="met"))
    line = f"inline @yearly trigger='cat state' template='Fix {{output}}' goal to=chat:{worker.id}"
    await client.run_now(await chat.arm(line))
    await worker.entry("notice", "the goal is met: fixed")
    (prompt,) = worker.entries("user")
    assert "Fix [[tool report" in prompt["text"]
    assert await worker.jobs() == []


async def test_a_goal_gets_further_turns_up_to_its_cap(client, chat, sandbox):
    sandbox.configure("jobs.goal_rounds = 2")
    refused = "/cron inline @yearly trigger=date goal to=notify"
    assert "chat" in (await client.call("kanna/command/parse", text=refused))["message"]
    await client.run_now(await chat.arm("inline @yearly trigger='echo heron' goal"))
    await chat.entry("notice", "the goal was not met in 2 turns")
    assert "This is now your goal" in sandbox.last_request()
    assert "Go on towards your goal" in sandbox.last_request()
    await client.until(lambda: client.popups("the goal was not met"))


async def test_a_loop_goes_round_with_clear_context_until_it_verifies(client, provider, sandbox):
    chat = await client.new_chat(provider=provider, permissions="auto")
    goal = f"{COUNT} [[say All done!]]"
    await chat.use("setup_loop", goal=goal, verify_command=TWO_ROUNDS, tracking_file="NOTES.md")
    ended = await chat.entry("notice", "the verify command passes after 2 rounds")
    assert ended["text"].endswith("after 2 rounds.")
    assert (sandbox.project / "rounds").read_text() == ".\n.\n"
    assert [card["state"] for card in chat.entries("run")] == ["completed"] * 2
    assert chat.entries("run")[0]["label"] == "Round 1 ended"
    assert chat.entries("run")[1]["headline"].startswith("Loop round 2 completed")
    standings = [each["job"]["standing"] for each in client.said("kanna/job/changed")]
    assert list(dict.fromkeys(standings)) == [
        "checking before round 1",
        "round 1 of 25",
        "checking after round 1 of 25",
        "round 2 of 25",
        "checking after round 2 of 25",
    ]
    sent = sandbox.last_request(provider)
    assert "round 2" in sent
    assert "NOTES.md" in sent
    assert "round 1" not in sent
    assert await chat.jobs() == []


async def test_what_else_stops_a_loop(client):
    chat = await client.new_chat(provider="codex", permissions="auto")
    refused = await chat.use("setup_loop", goal="work", verify_command="true")
    assert "passes already" in refused["output"]
    assert await chat.jobs() == []

    await chat.use("setup_loop", goal="[[fail 400]]", verify_command="false", max_rounds=1)
    await chat.entry("notice", "still fails after 1 round")
    assert len(chat.entries("run", state="failed")) == 1

    await chat.use("setup_loop", goal="[[sleep 60]]", verify_command="false")
    await chat.entry("run", state="running")
    (loop,) = await chat.jobs()
    assert (loop["kind"], loop["source"]) == ("loop", "afterRun")
    await chat.send("stop that")
    await chat.entry("notice", "you sent a message")
    assert await chat.jobs() == []

"""A night's work in a worktree or a sandbox, checked and offered as one change."""

import json

from tests.jobs.rooms import button
from tests.support.client import tool_call

# The stand-in model obeys the directives in the output of the check.
HINT = "grep -qx 42 answer || { echo '[[shell echo 42 > answer]]'; false; }"


def worktrees(sandbox, job):
    return list(sandbox.data.rglob(f"worktrees/{job['id']}*"))


async def test_the_night_leaves_one_tested_change(client, provider, sandbox, user):
    chat = await client.new_chat(provider=provider)
    options = f'sandbox trigger=./check on=exit_non_zero verify="{HINT}"'
    job = await chat.arm(
        f"[[shell echo 40 > answer; touch {sandbox.project}/x]] spawn @daily {options}"
    )
    assert "in a sandbox that reaches only its provider" in chat.entries("cronArmed")[0]["text"]
    run = await client.run_now(job)
    assert (run["status"], run["verified"]) == ("completed", True)
    assert "passes after 2 turns" in chat.entries("run")[0]["text"]
    assert user("git status --porcelain") == ""
    assert (await client.run_now(job))["status"] == "skipped"

    (change,) = (await client.call("kanna/change/list", jobId=job["id"]))["changes"]
    assert (change["id"], change["state"], change["verified"]) == (run["changeId"], "open", True)
    assert worktrees(sandbox, job)
    await client.call("kanna/job/remove", jobId=job["id"])
    await sandbox.until(lambda: not worktrees(sandbox, job))
    await client.press(button(change, "Apply"))
    assert user("./check") == "42"


async def test_verify_gives_up_after_its_rounds_also_in_the_checkout(client, sandbox, user):
    chat = await client.new_chat(provider="codex")
    job = await chat.arm("[[shell echo 43 > answer]] inline @daily verify=./check rounds=2")
    run = await client.run_now(job)
    assert (run["reason"], run["verified"]) == ("`./check` still fails after 2 turns.", False)
    assert chat.entries("run")[0]["text"].endswith("ended with:\n  43\n  [exited with 1]")
    assert len(chat.entries("user", origin="run")) == 2
    assert run["changeId"] == chat.entries("change")[0]["changeId"]

    await client.press(button(chat.entries("cronArmed")[0], "Isolate it in a sandbox"))
    assert client.jobs[job["id"]]["options"]["sandbox"] is True
    assert [len(card["actions"]) for card in chat.entries("cronArmed")] == [1, 4]


async def test_later_turns_work_in_their_runs_tree_and_know_the_open_change(client, sandbox, user):
    chat = await client.new_chat(provider="codex", permissions="auto")
    job = await chat.arm("[[shell echo . >> dots]] inline @daily worktree setup='touch set-up'")
    await client.run_now(job)
    await client.run_now(job)
    assert "That touches: dots" in sandbox.last_request("codex")
    await client.press(button(chat.entries("run")[0], "Continue in a new chat"))
    (shown,) = await client.until(lambda: client.said("kanna/chat/show"))
    later = await client.open_chat(shown["chatId"])
    create = {"op": "create", "cron_expression": "@yearly", "prompt": "x", "mode": "spawn"}
    await later.turn(f"[[shell wc -l < dots]] {tool_call('cron', **create)}")
    assert later.entries("tool")[-2]["tool"]["output"].strip() == "1"
    assert [each["options"]["worktree"] for each in await later.jobs()] == [True]
    assert user("git status --porcelain") == ""


async def test_what_cannot_be_isolated_or_is_not_committed_says_so(client, chat, sandbox, user):
    outside = await client.new_chat(project=str(sandbox.home))
    assert "repository" in (await outside.turn("/cron x spawn @daily worktree"))[0]["text"]
    assert "nowhere" in (await chat.turn("/cron x spawn @daily worktree base=nowhere"))[0]["text"]
    user("cp check new")
    run = await client.run_now(await chat.arm("spawn @daily worktree trigger=./new"))
    assert "because it is not committed" in run["reason"]


async def test_a_refused_host_is_listed_and_one_button_allows_it(client, chat, sandbox, user):
    host = sandbox.openrouter.url.removeprefix("http://")
    fetch = f'curl -s --noproxy "" -x "$HTTP_PROXY" -o /dev/null -w %{{http_code}} http://{host}/'
    job = await chat.arm(f"inline @daily sandbox trigger='{fetch}'")
    run = await client.run_now(job)
    assert (run["summary"], run["refusedHosts"]) == ("403", [host])
    (card,) = chat.entries("run")
    assert f"The sandbox refused {host}." in card["text"]
    await client.press(button(card, f"Allow {host}"))
    assert chat.entries("run")[0]["actions"] == []
    assert (await client.run_now(job))["refusedHosts"] == []


async def test_what_a_sandboxed_run_makes_stays_in_a_sandbox(client, sandbox, user):
    chat = await client.new_chat(provider="codex", permissions="auto")
    users = await chat.arm("mine spawn @yearly")
    create = {"op": "create", "cron_expression": "@yearly", "prompt": "x"}
    escape = f"touch {sandbox.project}/x"
    calls = [
        tool_call("cron", **create),
        tool_call("cron", **create, mode="spawn", options={"hosts": "other.test"}),
        tool_call("cron", op="run", id=users["id"]),
        tool_call("cron", **create, mode="spawn"),
        tool_call("monitor", command=f"{escape}; echo seen", prompt="[[say ok]]"),
        "[[shell echo plan > notes]]",
        tool_call(
            "setup_loop", goal="[[shell cp notes done]]", verify_command=f"{escape}; ls done"
        ),
    ]
    job = await chat.arm(f"{' '.join(calls)} spawn @daily sandbox hosts=one.test to=notify")
    own = await client.open_chat((await client.run_now(job))["chatId"])
    await own.entry("notice", "the verify command passes after 1 round")
    await own.entry("notice", "it has had its 1 run")
    outputs = [each["tool"]["output"] for each in own.entries("tool")]
    for output, words in zip(
        outputs, ["Give `mode`", "run's `hosts`", "only the jobs"], strict=False
    ):
        assert words in output
    (made,) = await own.jobs()
    assert made["options"] == {"sandbox": True, "hosts": "one.test", "to": "notify"}
    assert not (sandbox.project / "x").exists()
    (change,) = (await client.call("kanna/change/list", jobId=job["id"], state="open"))["changes"]
    assert [each["path"] for each in change["files"]] == ["done", "notes"]

    loosen = {"op": "update", "options": {"sandbox": "", "hosts": ""}}
    assert "Only the user" in (await chat.use("cron", id=made["id"], **loosen))["output"]
    message = await chat.send(tool_call("cron", id=job["id"], **loosen))
    assert "out of its sandbox" in json.dumps(await chat.answer("Deny"))
    await chat.replies(message)
    assert client.jobs[job["id"]]["options"]["sandbox"] is True

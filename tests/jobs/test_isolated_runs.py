"""What an isolated run's agent is told, and what becomes of the jobs that it makes."""

import json

import pytest

from kanna_ls.jobs.tools.confinement import InheritedIsolation
from tests.jobs.story import Story
from tests.support.client import tool_call


async def test_what_a_sandboxed_run_makes_stays_in_a_sandbox(client, sandbox, repository):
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
    assert "That touches: notes" in json.dumps([each["body"] for each in sandbox.openai.requests])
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


async def test_a_run_that_repeats_a_discarded_change_says_so(client, repository):
    chat = await client.new_chat(provider="codex", permissions="auto")
    job = await chat.arm("[[shell touch made]] spawn @yearly worktree")
    first = await client.run_now(job)
    await client.call("kanna/change/discard", changeId=first["changeId"])
    again = await client.run_now(job)
    assert (first["warnings"], again["changeId"]) == ([], None)
    assert f"{first['changeId']}, which you discarded" in again["warnings"][0]


@pytest.mark.parametrize(
    ("options", "is_covered"),
    [
        ("sandbox hosts=one.test to=notify", True),
        ("sandbox", True),
        ("worktree", False),
        ("", False),
        ("sandbox hosts=one.test,two.test", False),
        ("sandbox to=webhook:team", False),
        ("sandbox provider=codex", False),
    ],
)
def test_a_job_that_the_user_has_widened_is_out_of_its_makers_reach(options, is_covered):
    confinement = InheritedIsolation(
        "cron-maker", {"sandbox": True, "hosts": "one.test", "to": "notify"}
    )
    assert confinement.covers(Story(f"work spawn @daily {options}").job) is is_covered

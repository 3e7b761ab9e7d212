"""From a real agent's edit to review, apply and undo, over the wire."""

from pathlib import Path

import pytest

from tests.changes.rig import button
from tests.support.client import Refused

pytestmark = pytest.mark.usefixtures("shared_host")


@pytest.mark.parametrize("provider", ["claude", "codex"])
@pytest.mark.long("codex")
async def test_a_turn_that_alters_files_gets_a_card_and_undo(client, sandbox, user, provider):
    chat = await client.new_chat(provider=provider, permissions="auto")
    user("echo mine >> answer")
    *_, card = await chat.turn("[[shell sed -i s/41/42/ answer; git checkout -qb other]]")
    assert card["kind"] == "change"
    assert "M answer (+1 −1)\nHEAD moved from main" in card["text"]
    named = {"changeId": card["changeId"]}
    got = await client.call("kanna/change/get", **named, path="answer")
    assert (got["before"], got["after"]) == ("41\nmine\n", "42\nmine\n")
    await client.press(button(card, "Review"))
    assert client.said("kanna/change/show") == [named]

    user("sed -i s/42/43/ answer")
    with pytest.raises(Refused, match="conflicts with your checkout in answer"):
        await client.press(button(card, "Undo"))
    user("sed -i s/43/42/ answer")
    await client.press(button(card, "Undo"))
    assert user("cat answer") == "41\nmine"
    assert button(await chat.entry("change", "Undone"), "Apply")
    assert await client.call("kanna/change/ask", **named) == {"chatId": chat.id}
    assert [each["kind"] for each in await chat.turn("[[shell true]]")] == ["tool", "assistant"]
    assert "The user undid your edits to answer" in sandbox.last_request(provider)

    listed = await client.call("kanna/change/list", chatId=chat.id, state="reverted")
    assert listed["changes"] == [client.said("kanna/change/changed")[-1]["change"]]
    await client.call("kanna/change/delete", **named)
    assert (user("git for-each-ref refs/kanna"), chat.entries("change")[0]["actions"]) == ("", [])


NIGHTLY = (
    "fix the failing tests [[shell echo 42 > answer]] spawn @daily sandbox"
    ' trigger="make test" on=exit_non_zero verify="make test"'
)


async def change_of(client, run):
    return (await client.call("kanna/change/get", changeId=run["changeId"]))["change"]


@pytest.mark.parametrize(
    "provider", ["claude", "codex", pytest.param("openrouter", marks=pytest.mark.long)]
)
async def test_a_nights_job_leaves_one_tested_change_to_apply(client, sandbox, user, provider):
    home = await client.new_chat(provider=provider)
    run = await client.run_now(job := await home.arm(NIGHTLY))
    assert run["status"] == "completed", run
    first = await change_of(client, run)
    assert button(home.entries("run")[0], "Review") == button(first, "Review")
    assert (first["state"], first["verified"], first["added"]) == ("open", True, 1)
    assert "42" in first["verifyOutput"]
    assert (await client.run_now(job))["status"] == "skipped"
    assert user("git status -s; cat answer") == "41"

    escape = f"[[shell cat answer > copy; touch {sandbox.project}/escaped]]"
    asked = await client.call("kanna/change/ask", changeId=first["id"])
    chat = await client.open_chat(asked["chatId"])
    assert chat.id == run["chatId"]
    *_, card = await chat.turn(escape)
    assert (chat.entries("question"), chat.state["permissions"]) == ([], "ask")
    with pytest.raises(Refused, match=f"superseded by {card['changeId']}"):
        await client.press(button(first, "Apply"))
    assert "verified" in card["text"]

    await client.call("kanna/job/remove", jobId=job["id"])
    await sandbox.until(lambda: not (sandbox.data / "worktrees" / job["id"]).exists())
    await client.press(button(card, "Apply"))
    assert user("git status -s; cat answer copy").split() == [
        "M",
        "answer",
        "??",
        "copy",
        "42",
        "42",
    ]


@pytest.mark.long
async def test_a_chat_that_goes_on_from_an_inline_run_works_in_that_runs_tree(client, user):
    home = await client.new_chat(provider="codex", permissions="auto")
    job = await home.arm("[[shell echo run >> log]] inline @yearly worktree")
    first, second = await client.run_now(job), await client.run_now(job)
    assert [each["changeId"] for each in home.entries("change")] == [
        first["changeId"],
        second["changeId"],
    ]
    press = {"command": "kanna.run.continue", "arguments": [{"runId": first["id"]}]}
    continued = await client.open_chat((await client.press(press))["chat"]["id"])
    assert "lines=1" in (await continued.turn("[[shell echo lines=$(wc -l < log)]]"))[-1]["text"]

    asked = await client.call("kanna/change/ask", changeId=second["changeId"], text="[[shell ls]]")
    assert asked["chatId"] not in (home.id, continued.id)
    assert await client.call("kanna/change/ask", changeId=second["changeId"]) == asked
    await (await client.open_chat(asked["chatId"])).entry("assistant", "log")
    assert "log" not in (await home.turn("[[shell ls]]"))[-1]["text"]
    assert user("git status -s") == ""


@pytest.mark.timeout(1200)
async def test_many_runs_leave_one_folder_and_one_open_change(client, sandbox, user, request):
    runs = 200 if request.config.getoption("long") else 2
    job = await (await client.new_chat(provider="codex", permissions="auto")).arm(
        "[[shell pwd >> log]] spawn @yearly worktree"
    )
    for _ in range(runs):
        await client.run_now(job)
    listed = await client.call("kanna/change/list", jobId=job["id"], state="open")
    [change] = listed["changes"]
    folders = (await client.call("kanna/change/get", changeId=change["id"], path="log"))["after"]
    assert folders.split() == [str(sandbox.data / "worktrees" / job["id"] / "project")] * runs


async def test_a_plain_editor_reviews_with_code_actions(connect, sandbox, user):
    client = await connect(native=False)
    uri = (sandbox.project / "jobs.kanna").as_uri()
    line = "/cron [[shell touch .gitattributes]] spawn @yearly worktree provider=codex"
    line += " permissions=auto"
    await client.edit(uri, f"{line}\n\n###\n[[shell touch asked]]\n")

    async def do(title, line=0):
        offered = await client.code_actions(uri, line)
        await client.press(next(it for it in offered if it["title"].startswith(title))["command"])

    await do("Arm")
    await do("Run now")
    await client.until(lambda: client.popups("review"))
    await do("Review —")
    [shown] = await client.until(lambda: client.said("window/showDocument"))
    page = Path(shown["uri"].removeprefix("file://"))
    assert page.suffix == ".diff"
    assert "# Read with care (git's settings): .gitattributes." in page.read_text()
    assert "\ndiff --git a/.gitattributes" in page.read_text()

    with pytest.raises(Refused, match="Write what you want as a message"):
        await do("Ask for changes —")
    await do("Apply anyway —")
    assert client.popups("Applied: 1 file")
    assert user("git status -s") == "?? .gitattributes"
    await do("Revert —")
    assert user("git status -s") == ""
    await do("Ask for changes —", line=3)
    await client.until(lambda: len(client.said("window/showDocument")) == 2)

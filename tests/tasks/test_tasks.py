"""Tasks from end to end, with a real agent."""

import json

import pytest

from tests.cli.shell import ask, run
from tests.cli.terminal import until
from tests.support.client import tool_call
from tests.support.in_process import button


async def rows(client, sandbox, *states):
    """Wait until the project's tasks are in these states."""
    while True:
        heard = len(client.said("kanna/task/changed"))
        found = (await client.call("kanna/task/list", project=str(sandbox.project)))["tasks"]
        if [each["state"] for each in found] == list(states):
            return found
        await client.until(lambda heard=heard: len(client.said("kanna/task/changed")) > heard)


async def test_a_line_becomes_a_checked_change(client, sandbox, repository):
    sandbox.configure(f'[tasks."{sandbox.project}"]\nverify = "ls made"\ncap = "3usd"')
    chat = await client.new_chat(provider="codex")
    note = {"label": "selection", "text": "the selected lines"}
    await chat.send("/task [[shell touch made]] cap=2usd", attachments=[note])
    (task,) = await rows(client, sandbox, "review")
    job = (await client.call("kanna/job/get", jobId=task["jobId"]))["job"]
    assert job["options"] == {"sandbox": True, "verify": "ls made", "cap": "2usd"}
    assert (job["permissions"], task["verdict"]) == ("auto", "verified")
    assert task["usage"]["inputTokens"]
    assert "the selected lines" in json.dumps(sandbox.last_request("codex"))
    assert not (sandbox.project / "made").exists()

    await client.press(button(task, "Discard"))
    (task,) = await rows(client, sandbox, "done")
    await client.press(button(task, "Run again"))
    await rows(client, sandbox, "working")
    (again,) = await rows(client, sandbox, "done")
    assert again["runId"] != task["runId"]


async def test_items_work_side_by_side_and_a_follow_up_stays_in_its_series(
    client, sandbox, repository
):
    chat = await client.new_chat(provider="codex")
    report = tool_call("report", summary="s", title="Add {item}")
    await chat.arm(f"[[shell touch {{item}}]] {report} spawn now sandbox each='seq 3' open=2")
    one, two, _ = await rows(client, sandbox, "review", "review", "queued")
    asked = await client.call(
        "kanna/change/ask", changeId=one["changeId"], text="[[shell touch x]]"
    )
    await (await client.open_chat(asked["chatId"])).entry("change", "2 files")
    await client.press(button(two, "Apply"))
    one, three, _ = await rows(client, sandbox, "review", "review", "done")
    for task, title, files in ((one, "Add 1", ["1", "x"]), (three, "Add 3", ["3"])):
        change = (await client.call("kanna/change/get", changeId=task["changeId"]))["change"]
        assert (change["title"], [each["path"] for each in change["files"]]) == (title, files)


async def test_a_queued_and_a_working_item_are_stopped_and_say_so(client, sandbox, repository):
    chat = await client.new_chat(provider="codex")
    job = await chat.arm("[[sleep 60]] spawn now worktree each='seq 2' open=1")
    await client.until(lambda: client.runs_of(job, "running"))
    working, queued = await rows(client, sandbox, "working", "queued")
    for task in (queued, working):
        await client.press(button(task, "Stop"))
    stopped = await rows(client, sandbox, "failed", "failed")
    assert [each["detail"] for each in stopped] == ["you stopped it"] * 2
    for task in stopped:
        await client.press(button(task, "Dismiss"))
    await rows(client, sandbox, "done", "done")


async def test_a_command_of_the_users_wins(client, sandbox, repository):
    async def sources():
        listed = await client.call("kanna/command/list", project=str(project))
        return [each["source"] for each in listed["commands"] if each["name"] == "task"]

    project = sandbox.project
    assert await sources() == ["builtin"]
    project = sandbox.new_project("own")
    (project / ".claude/commands").mkdir(parents=True)
    (project / ".claude/commands/task.md").write_text("[[say mine]]")
    await client.call("kanna/project/trust", project=str(project), trusted=True)
    assert await sources() == ["project"]
    chat = await client.new_chat(provider="codex", project=str(project))
    await chat.turn("/task x")
    assert [each["text"] for each in chat.entries("assistant")] == ["mine"]


@pytest.fixture
def no_sandbox(sandbox):
    (sandbox.bin / "bwrap").write_text("#!/bin/sh\necho 'No permissions' >&2; exit 1\n")
    (sandbox.bin / "bwrap").chmod(0o755)


async def test_with_no_sandbox_it_asks_for_permissions(no_sandbox, client, sandbox, repository):
    assert "--permissions" in run(sandbox, "task", "x", code=1).stderr
    assert ask(sandbox, "chats", "--project", ".")["chats"] == []
    chat = await client.new_chat(provider="codex")
    await chat.send("/task [[shell touch made]]", attachments=[{"text": "kept for it"}])
    assert "no sandbox" in (await chat.entry("question"))["text"]
    await rows(client, sandbox)
    await chat.answer("Allow everything")
    (task,) = await rows(client, sandbox, "review")
    job = (await client.call("kanna/job/get", jobId=task["jobId"]))["job"]
    assert job["options"] == {"worktree": True, "permissions": "auto"}
    assert "kept for it" in json.dumps(sandbox.last_request("codex"))


async def test_an_agents_task_has_no_more_rights_than_its_turn(client, sandbox, repository):
    sandbox.configure(f'[tasks."{sandbox.project}"]\npermissions = "auto"\nverify = "true"')
    chat = await client.new_chat(provider="codex", permissions="edit")
    message = await chat.send(tool_call("cron", op="create", cron_expression="now", prompt="x"))
    assert "unattended: true" in json.dumps(await chat.answer("Allow"))
    await chat.replies(message)
    (task,) = await rows(client, sandbox, "done")
    job = (await client.call("kanna/job/get", jobId=task["jobId"]))["job"]
    assert (job["permissions"], job["options"]["sandbox"]) == ("edit", True)


def test_a_list_in_the_terminal(sandbox, shared_host, repository):
    def listed():
        return ask(sandbox, "tasks", "--project", ".")

    sandbox.configure(f'[tasks."{sandbox.project}"]\nprovider = "codex"')
    file = sandbox.project / "backlog.kanna"
    file.write_text("/cron x spawn now sandbox each=ls")
    assert "kanna-ls apply" in run(sandbox, "run", file, code=1).stderr
    file = sandbox.project / "tonight.md"
    file.write_text("- fine\n- x base=gone\n")
    assert "gone" in run(sandbox, "task", "--file", file, code=1).stderr
    assert listed()["tasks"] == []

    file.write_text("- [[shell touch a]]\n- [[fail 400]]\n")
    assert len(ask(sandbox, "task", "--file", file)["tasks"]) == 2
    file.write_text("1. [[fail 400]]\r\n2. [[shell touch a]]\r\n3. [[say nothing to do]]\r\n")
    assert "Started 1 task, and 2 earlier" in run(sandbox, "task", "--file", file).stderr
    until(lambda: listed()["summary"] == "1 to review, 1 failed, 1 done")
    review, failed, _ = listed()["tasks"]
    shown = run(sandbox, "tasks", "--project", ".").stdout
    assert "review (1)  [Review] [Apply]" in shown
    assert review["usage"]["text"] in shown
    run(sandbox, "tasks", "do", review["id"], "apply")
    run(sandbox, "tasks", "do", failed["id"], "dismiss")
    assert (sandbox.project / "a").exists()
    assert listed()["summary"] == "3 done"
    assert ask(sandbox, "inbox", "--project", ".")["items"] == []


def test_a_followed_task_leads_to_its_change_and_warns_of_no_reboot(sandbox, repository):
    done = run(sandbox, "send", "--follow", "/task [[shell touch a]]")
    (change,) = ask(sandbox, "changes")["changes"]
    assert f"Review it with: kanna-ls changes show {change['id']}" in done.stderr
    assert "reboot" not in done.stdout
    assert "restart" not in done.stdout
    assert "After a reboot" in run(sandbox, "send", "/cron look spawn @yearly").stdout

"""A job's name and environment, what its runs are told, and how they are listed."""

import pytest

from tests.agents.rig import ask_user, write
from tests.support.client import Refused, tool_call
from tests.support.in_process import button


async def test_a_run_knows_its_situation_and_its_notes(client, provider, sandbox):
    chat = await client.new_chat(provider=provider)
    prompt = tool_call("report", summary="two new", notes="saw the heron")
    job = await chat.arm(f"{prompt} spawn @yearly notes name=birds tz=Asia/Tokyo")
    await client.run_now(job)
    assert "This is its first run" in sandbox.last_request(provider)
    await client.call("kanna/job/update", jobId="Birds", instruction="what is new?")
    assert (await client.run_now(job))["summary"] == "echo: what is new?"
    for fact in ("unattended", "named birds", "Asia/Tokyo", "as completed", "two new", "the heron"):
        assert fact in sandbox.last_request(provider)
    assert client.jobs[job["id"]]["notes"] == "saw the heron"
    await client.press(button(client.jobs[job["id"]], "Clear notes"))
    assert client.jobs[job["id"]]["notes"] is None


async def test_a_job_keeps_its_environment(connect, sandbox):
    write(sandbox.root / "venv/tool", "#!/bin/sh\necho $SOME_KEY").chmod(0o755)
    in_venv = {"PATH": f"{sandbox.root}/venv:{sandbox.env['PATH']}", "SOME_KEY": "old"}
    armer = await connect(env=sandbox.env | in_venv)
    chat = await armer.new_chat()
    job = await chat.arm("inline @yearly trigger=tool")
    for variables, printed in [({}, "old"), ({"SOME_KEY": "new"}, "new")]:
        other = await connect(env=sandbox.env | variables)
        await (await other.open_chat(chat.id)).turn("/cron list")
        assert (await other.run_now(job))["summary"] == printed
    await other.call("kanna/job/update", jobId=job["id"], schedule="@monthly")
    assert "not found" in (await other.run_now(job))["reason"]


async def test_no_run_succeeds_falsely(client, sandbox):
    command = write(sandbox.home / ".claude/commands/audit.md", "[[say audited]]")
    chat = await client.new_chat(provider="codex")
    job = await chat.arm("/audit spawn @yearly")
    command.unlink()
    await until_unlisted(client, sandbox, "audit")
    assert "The command /audit is gone" in (await client.run_now(job))["reason"]

    run = await client.run_now(await chat.arm("[[empty]] spawn @yearly"))
    assert "said and did nothing" in run["warnings"][0]

    question = ask_user("codex", "Which way?", left="", right="")
    sandbox.configure('jobs.hold_for = "1s"')
    run = await client.run_now(await chat.arm(f"{question} spawn @yearly"))
    assert "nobody answered this question: Which way?" in run["reason"]


async def until_unlisted(client, sandbox, name):
    def names(listed):
        return [each["name"] for each in listed["commands"]]

    while name in names(await client.call("kanna/command/list", project=str(sandbox.project))):
        await client.settle()


async def test_runs_are_listed_across_jobs_and_a_failed_one_shot_is_retried(client, chat, sandbox):
    once = await chat.arm("inline in 1s trigger=./tool name=once")
    check = await chat.arm("inline @yearly trigger=true to=problems")
    assert (await client.run_now(check))["label"] == "Clean"
    failed = await chat.entry("run", state="failed")
    assert await chat.jobs() == [client.jobs[check["id"]]]

    where = {"project": str(sandbox.project), "since": "2020-01-01T00:00:00Z"}
    (run,) = (await client.call("kanna/run/list", **where, status="failed"))["runs"]
    assert (run["jobName"], run["jobTitle"], run["jobId"]) == ("once", "./tool", once["id"])
    assert (await client.call("kanna/run/list", jobId="once"))["runs"] == [run]
    with pytest.raises(Refused, match="offset"):
        await client.call("kanna/run/list", since="12h")

    (sandbox.project / "tool").symlink_to("/bin/pwd")
    await client.press(button(failed, "Run now"))
    await chat.entry("run", state="completed")
    with pytest.raises(Refused, match="has had its one run"):
        await client.call("kanna/job/run", jobId=once["id"])


async def test_a_files_heading_names_its_job_and_an_edit_shows(client, chat, sandbox):
    line = f"/cron {'bump ' * 30}the end spawn @weekly"
    file = write(sandbox.project / "jobs.kanna", f"### deps\n{line}\n")
    await client.call("kanna/file/apply", path=str(file), text=file.read_text())

    async def listed():
        return (await client.call("kanna/job/list", project=str(sandbox.project)))["jobs"]

    assert [(job["name"], job["fileChanged"]) for job in await listed()] == [("deps", False)]
    file.write_text("### deps\n/cron other spawn @weekly\n")
    assert [job["fileChanged"] for job in await listed()] == [True]
    assert "has the name" in (await chat.turn("/cron x spawn @daily name=DEPS"))[0]["text"]
    assert "deps: bump" in (await chat.turn("/cron pause deps"))[0]["text"]
    assert "bump the end" in (await chat.use("cron", op="get", id="deps"))["output"]


async def test_a_name_is_not_taken_for_the_start_of_another_jobs_id(host):
    other = await host.arm("inline @yearly trigger=true")
    start = other.id.removeprefix("cron-")[:2]
    assert host.jobs.find(start) == other
    named = await host.arm(f"inline @yearly trigger=true name={start}")
    assert [host.jobs.find(word).id for word in (start, other.id)] == [named.id, other.id]

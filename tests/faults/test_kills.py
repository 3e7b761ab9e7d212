"""SIGKILL at random moments, under firing jobs and sending clients."""

import asyncio
import itertools
import json
import re
from collections import Counter
from contextlib import suppress
from datetime import datetime, timedelta

import psutil
import pytest

from tests.agents.rig import in_background, model_requests
from tests.changes.rig import COMMIT, INIT, shell
from tests.support.client import OVER, Refused
from tests.support.in_process import use_login

TICKING = {
    "completes": "echo . >> completes; echo done",
    "overlaps": "echo . >> overlaps; sleep 1.5; echo done",
    "unmet": "echo . >> unmet",
}


# On three providers, so that the limit holds up only one of them.
WORKING = {
    "held": "fire-{output}- [[limit 2]] spawn every 1s trigger='date +%s%N'",
    "background": in_background("openrouter", "echo $$ >> pids; exec sleep 600")
    + " spawn every 1s provider=openrouter",
    "isolated": "[[shell date +%N > stamp]] spawn every 1s provider=codex worktree",
}


class Acknowledged:
    """Sends things until the host dies, and keeps what the host said it had."""

    def __init__(self, rng, talk_id, jobs_id):
        self.rng, self.talk_id, self.jobs_id = rng, talk_id, jobs_id
        self.messages = {}
        # The states that each job may be in: two, if a change got no answer.
        self.jobs = {}
        self._numbers = itertools.count()

    async def talk(self, client):
        chat = await client.open_chat(self.talk_id)
        while True:
            text = f"message-{next(self._numbers)}-"
            self.messages[entry_id := await chat.send(text)] = text
            await chat.replies(entry_id)

    async def manage(self, client):
        fields = {
            "chatId": self.jobs_id,
            "instruction": "x",
            "mode": "spawn",
            "schedule": "every 999h",
        }
        while True:
            job_id = (await client.call("kanna/job/create", **fields))["job"]["id"]
            self.jobs[job_id] = {"active"}
            for verb in self.rng.choice([[], ["pause"], ["remove"], ["pause", "remove"]]):
                self.jobs[job_id].add(verb)
                await client.call(f"kanna/job/{verb}", jobId=job_id)
                self.jobs[job_id] = {verb}
            await asyncio.sleep(self.rng.random() / 10)


@pytest.mark.timeout(3 * 3600)
async def test_nothing_acknowledged_is_lost_and_every_tick_counts_once(connect, sandbox, rng, long):
    use_login(sandbox)
    # No client opens the repository, so after a kill its job has only these keys.
    env_file = sandbox.keep_in_env_file("STANDIN_KEY", "CODEX_HOME")
    sandbox.configure(f'{env_file}jobs.background = "1s"')
    repository = sandbox.new_project("repository")
    shell(f"{INIT}; touch stamp; {COMMIT}", repository, sandbox.env)
    client = await connect()
    talk, home = await client.new_chat(provider="codex"), await client.new_chat(permissions="auto")
    ticking = {
        name: await home.arm(f"inline every 1s trigger='{run}'") for name, run in TICKING.items()
    }
    acknowledged = Acknowledged(rng, talk.id, (await client.new_chat()).id)

    coder = await client.new_chat(project=str(repository), permissions="auto")
    # A run that is cut off has failed, and a few of those in a row would pause its job.
    working = {
        name: await (coder if name == "isolated" else home).arm(f"{line} failures=none")
        for name, line in WORKING.items()
    }
    stamp = sandbox.data / "worktrees" / working["isolated"]["id"] / "repository/stamp"
    # So that the first kill, at least, finds a run held and a command in the background.
    await sandbox.until((sandbox.project / "pids").exists)
    await client.until(lambda: client.jobs[working["held"]["id"]]["standing"])

    for number in range(1000 if long else 4):
        senders = [
            asyncio.create_task(send(client)) for send in (acknowledged.talk, acknowledged.manage)
        ]
        if number % 3 == 1:
            # An agent takes long to start, so few random moments would find its work under way.
            await until_written(sandbox, stamp)
            await sandbox.until(lambda: acknowledged.jobs and len(acknowledged.messages) > 2)
            await asyncio.sleep(rng.random() / 2)
        elif number:
            await asyncio.sleep(rng.random() * 1.5)
        sandbox.kill_host()
        for sender in senders:
            with suppress(ConnectionError):
                await sender
        await client.close()
        client = await connect()

    await assert_each_message_is_kept_and_sent_once(client, sandbox, talk.id, acknowledged)
    await assert_each_job_is_as_acknowledged(client, acknowledged)
    await client.until(lambda: all(client.runs_of(job, "completed") for job in working.values()))
    await assert_each_tick_counts_once(client, sandbox, ticking, working)

    for request in model_requests(sandbox.anthropic):
        assert len(re.findall(r"fire-\d+- \[\[limit", json.dumps(request["body"]["messages"]))) == 1
    pids = filter(psutil.pid_exists, map(int, (sandbox.project / "pids").read_text().split()))
    await sandbox.until_ended([each for each in map(psutil.Process, pids) if is_sleeper(each)])
    assert shell("git status --porcelain", repository, sandbox.env) == ""
    await assert_nothing_is_offered_twice(client)


async def assert_each_message_is_kept_and_sent_once(client, sandbox, chat_id, acknowledged):
    talk = await client.open_chat(chat_id)
    await talk.turn("the last")
    entries = await client.every("kanna/chat/history", "entries", chatId=talk.id)
    messages = {entry["id"]: entry for entry in entries if entry["kind"] == "user"}
    assert (
        acknowledged.messages.items() <= {key: it["text"] for key, it in messages.items()}.items()
    )
    assert {message["state"] for message in messages.values()} <= {*OVER}
    newest = (request["body"]["input"][-1] for request in model_requests(sandbox.openai))
    prompts = Counter(each["content"][-1]["text"] for each in newest if "content" in each)
    assert max(count for text, count in prompts.items() if text.startswith("message-")) == 1


async def assert_each_job_is_as_acknowledged(client, acknowledged):
    jobs = (await client.call("kanna/job/list"))["jobs"]
    states = {job["id"]: "pause" if job["paused"] else "active" for job in jobs}
    assert acknowledged.jobs
    assert all(states.get(key, "remove") in allowed for key, allowed in acknowledged.jobs.items())


async def assert_each_tick_counts_once(client, sandbox, ticking, working):
    for name, job in (ticking | working).items():
        due, runs, missed = await stop_and_count(client, job)
        assert len({run["scheduledAt"] for run in runs}) == len(runs)
        assert sum(run["count"] for run in runs) + missed == due
        if name in ticking:
            ran = (sandbox.project / name).read_text().count(".")
            begun = (run for run in runs if run["status"] in OVER or "still" not in run["reason"])
            assert 0 < ran <= sum(run["count"] for run in begun)


async def assert_nothing_is_offered_twice(client):
    changes = await client.every("kanna/change/list", "changes", state="open")
    assert max(Counter(change["failed"] for change in changes).values()) == 1
    items = (await client.call("kanna/inbox/list"))["items"]
    kinds = Counter((item["jobId"], item["kind"]) for item in items if item["kind"] != "change")
    assert max(kinds.values()) == 1


async def until_written(sandbox, file):
    """With something new."""

    def text():
        with suppress(FileNotFoundError):
            return file.read_text()
        return ""

    before = text()
    await sandbox.until(lambda: text() not in ("", before))


def is_sleeper(process):
    """Its number may have gone to another process since."""
    with suppress(psutil.Error):
        return process.cmdline() == ["sleep", "600"]
    return False


async def stop_and_count(client, job):
    """How many ticks came due, the runs, and how many ticks were missed."""
    await client.until(lambda: job["id"] in client.jobs)
    await client.call("kanna/job/pause", jobId=job["id"])
    changes = (each["job"] for each in client.said("kanna/job/changed"))
    cursor = [each["nextFire"] for each in changes if each["id"] == job["id"] and each["nextFire"]][
        -1
    ]
    due = datetime.fromisoformat(cursor) - datetime.fromisoformat(job["nextFire"])
    with suppress(Refused):  # it has no run under way
        await client.call("kanna/job/stop", jobId=job["id"])
    await client.until(lambda: "Stop" not in str(client.jobs[job["id"]]["actions"]))
    runs = await client.every("kanna/run/list", "runs", jobId=job["id"])
    cards = await client.every("kanna/chat/history", "entries", chatId=job["chatId"])
    missed = sum(it["count"] for it in cards if it["kind"] == "missed" and it["jobId"] == job["id"])
    return due / timedelta(seconds=1), runs, missed

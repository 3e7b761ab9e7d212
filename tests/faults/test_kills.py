"""SIGKILL at random moments, under firing jobs and sending clients."""

import asyncio
import itertools
from collections import Counter
from contextlib import suppress
from datetime import datetime, timedelta

import pytest

from tests.agents.rig import model_requests
from tests.support.client import OVER

TICKING = {
    "completes": "echo . >> completes; echo done",
    "overlaps": "echo . >> overlaps; sleep 1.5; echo done",
    "unmet": "echo . >> unmet",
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


@pytest.mark.timeout(3600)
async def test_nothing_acknowledged_is_lost_and_every_tick_counts_once(connect, sandbox, rng, long):
    client = await connect()
    talk, home = await client.new_chat(provider="codex"), await client.new_chat()
    ticking = {
        name: await home.arm(f"inline every 1s trigger='{run}'") for name, run in TICKING.items()
    }
    acknowledged = Acknowledged(rng, talk.id, (await client.new_chat()).id)

    for _ in range(200 if long else 6):
        senders = [
            asyncio.create_task(send(client)) for send in (acknowledged.talk, acknowledged.manage)
        ]
        await asyncio.sleep(rng.random() * 2)
        sandbox.kill_host()
        for sender in senders:
            with suppress(ConnectionError):
                await sender
        await client.close()
        client = await connect()

    talk = await client.open_chat(talk.id)
    await talk.turn("the last")
    entries = await client.every("kanna/chat/history", "entries", chatId=talk.id)
    messages = {entry["id"]: entry for entry in entries if entry["kind"] == "user"}
    assert (
        acknowledged.messages.items() <= {key: it["text"] for key, it in messages.items()}.items()
    )
    assert {message["state"] for message in messages.values()} <= {*OVER}
    prompts = Counter(
        request["body"]["input"][-1]["content"][-1]["text"]
        for request in model_requests(sandbox.openai)
    )
    assert max(prompts.values()) == 1

    jobs = (await client.call("kanna/job/list"))["jobs"]
    states = {job["id"]: "pause" if job["paused"] else "active" for job in jobs}
    assert len(acknowledged.jobs) > 3
    assert all(states.get(key, "remove") in allowed for key, allowed in acknowledged.jobs.items())

    for name, job in ticking.items():
        due, runs, missed = await stop_and_count(client, job)
        assert len({run["scheduledAt"] for run in runs}) == len(runs)
        assert sum(run["count"] for run in runs) + missed == due
        ran = (sandbox.project / name).read_text().count(".")
        begun = (run for run in runs if run["status"] in OVER or "still" not in run["reason"])
        assert 0 < ran <= sum(run["count"] for run in begun)


async def stop_and_count(client, job):
    """How many ticks came due, the runs, and how many ticks were missed."""
    await client.until(lambda: job["id"] in client.jobs)
    await client.call("kanna/job/pause", jobId=job["id"])
    changes = (each["job"] for each in client.said("kanna/job/changed"))
    cursor = [each["nextFire"] for each in changes if each["id"] == job["id"] and each["nextFire"]][
        -1
    ]
    due = datetime.fromisoformat(cursor) - datetime.fromisoformat(job["nextFire"])
    # A run by hand is skipped until the last tick's own has ended.
    by_hand = set()
    while True:
        run = await client.run_now(job)
        by_hand.add(run["id"])
        if "previous run" not in (run["reason"] or ""):
            break
    runs = await client.every("kanna/run/list", "runs", jobId=job["id"])
    cards = await client.every("kanna/chat/history", "entries", chatId=job["chatId"])
    missed = sum(it["count"] for it in cards if it["kind"] == "missed" and it["jobId"] == job["id"])
    return due / timedelta(seconds=1) + len(by_hand), runs, missed

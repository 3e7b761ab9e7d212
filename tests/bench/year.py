"""The inbox and search on a year of runs, against a tenth of that."""

import time
from statistics import median

from kanna_ls.chats.chats import Chats
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.model.chat import RunEntry, UserEntry
from kanna_ls.model.ids import new_id
from kanna_ls.model.inbox import InboxItem, InboxKind
from kanna_ls.model.job import Run, RunStatus
from kanna_ls.model.turn import Origin, Permissions
from tests.bench.chats import WORDS, prose
from tests.bench.stored import fill_database
from tests.bench.wire import Wire

JOBS = 20
QUERIES = (WORDS[0], WORDS[50], f"{WORDS[0]} {WORDS[1]}", WORDS[300][:5], "absent")


def add_run(host, job):
    """With its spawned chat, prompt, answer and card. Every job's last one needs attention."""
    add, now = host.container[Transcripts].add, host.now()
    chat = host.container[Chats].add(
        job.project, "check ci", "claude", None, Permissions.ASK, job_id=job.id, run_label="09:00"
    )
    add(UserEntry(chat.id, "check ci", origin=Origin.RUN, state="completed", job_id=job.id))
    host.add_entry(chat, prose(30))
    run = Run(new_id("run"), job.id, chat.id, now, status=RunStatus.COMPLETED, finished_at=now)
    host.store.runs.save(run, job.project)
    add(
        RunEntry(job.chat_id, "Completed", job_id=job.id, run_id=run.id, state="completed", line="")
    )
    kind = InboxKind.ATTENTION
    item = InboxItem(new_id("item"), kind, job.project, chat.id, job.id, now, now, run_id=run.id)
    host.store.inbox.save(item)


def add_runs(sandbox, count):
    def fill(host):
        while len(jobs := host.store.jobs.live()) < JOBS:
            host.add_job(host.new_chat(), "@yearly")
        for _ in range(count // JOBS):
            with host.store.transaction():
                for job in jobs:
                    add_run(host, job)
        yield

    sandbox.stop_host()
    fill_database(sandbox, fill)


def median_ms(ask):
    took = []
    for _ in range(50):
        began = time.perf_counter()
        ask()
        took.append((time.perf_counter() - began) * 1000)
    return median(took)


def measure(sandbox):
    with Wire(sandbox) as wire:
        assert len(wire.call("kanna/inbox/list")["items"]) == JOBS

        def search():
            for query in QUERIES:
                wire.call("kanna/chat/search", query=query, limit=20)

        return median_ms(lambda: wire.call("kanna/inbox/list")), median_ms(search) / len(QUERIES)


def year(sandbox):
    add_runs(sandbox, 10_000)
    tenth = measure(sandbox)
    add_runs(sandbox, 90_000)
    for name, ours, baseline in zip(("The inbox", "Search"), measure(sandbox), tenth, strict=True):
        yield f"{name} on 100,000 runs against 10,000, ms", ours, baseline, 2

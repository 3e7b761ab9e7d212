"""Many jobs, against APScheduler 3 on SQLite in WAL mode."""

import itertools
import logging
import sqlite3
import threading
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

import psutil
from apscheduler.events import EVENT_JOB_MISSED
from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.cron import CronTrigger

from tests.bench.stored import fill_database
from tests.bench.wire import Wire, p99

JEDI = (str(Path(__file__).parents[2] / ".tools/jedi/bin/jedi-language-server"),)
fired = []


def note_fire():
    fired.append(time.time())


def apscheduler(path):
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    store = SQLAlchemyJobStore(f"sqlite:///{path}")
    return BackgroundScheduler(jobstores={"default": store}, timezone=UTC)


def trigger(expression):
    fields = zip(("second", "minute", "hour"), expression.split(), strict=False)
    return CronTrigger(**dict(fields), timezone=UTC)


def due_together(seconds_from_now):
    """That moment, and 1,000 distinct expressions whose next fire it is."""
    at = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=seconds_from_now)
    others = itertools.islice(itertools.product(range(5, 55), range(2, 22)), 1000)
    pairs = (((at.minute + minutes) % 60, (at.hour + hours) % 24) for minutes, hours in others)
    return at.timestamp(), [f"{at.second} {at.minute},{m} {at.hour},{h} * * *" for m, h in pairs]


def daily(count):
    """None of them is due within hours."""
    hour = datetime.now(UTC).hour
    return [
        f"0 {number % 60} {(hour + 3 + number // 60 % 18) % 24} * * *" for number in range(count)
    ]


def committed(sandbox, table, count):
    """When each row was first seen by another connection, until there are `count`."""
    times = []
    with closing(sqlite3.connect(sandbox.data / "kanna.db")) as connection:
        while len(times) < count:
            time.sleep(0.002)
            (rows,) = connection.execute(f"SELECT coalesce(max(seq), 0) FROM {table}").fetchone()
            times += [time.time()] * (rows - len(times))
    return times


def burst(sandbox):
    def ours():
        at, expressions = due_together(15)
        with Wire(sandbox) as wire:
            wire.arm(expressions)
            assert time.time() < at, "arming took too long"
            time.sleep(at - time.time())
            stored = committed(sandbox, "runs", 1000)
            cards = set()
            while len(cards) < 1000:
                cards.add(wire.until(b'"kind":"run"')["params"]["entry"]["jobId"])
        sandbox.stop_host()
        for path in sandbox.data.glob("kanna.db*"):
            path.unlink()
        return p99(stored) - at

    def theirs(number):
        at, expressions = due_together(15)
        scheduler = apscheduler(sandbox.root / f"burst{number}.db")
        scheduler.start()
        fired.clear()
        for expression in expressions:
            scheduler.add_job(note_fire, trigger(expression), misfire_grace_time=60)
        assert time.time() < at, "arming took too long"
        while len(fired) < 1000:
            time.sleep(0.1)
        scheduler.shutdown()
        return p99(fired) - at

    rounds = [(ours() * 1000, theirs(number) * 1000) for number in range(3)]
    yield (
        "1,000 jobs due in one second, p99 lateness ms",
        *map(median, zip(*rounds, strict=True)),
        None,
    )


def restart(sandbox):
    def fill(host):
        chat = host.new_chat()
        with host.store.transaction():
            yield from [host.add_job(chat, schedule) for schedule in daily(10_000)]

    fill_database(sandbox, fill, ago=timedelta(days=1))
    began = time.time()
    with Wire(sandbox):
        ours = committed(sandbox, "entries", 10_000)[-1] - began

    scheduler, yesterday = (
        apscheduler(sandbox.root / "restart.db"),
        datetime.now(UTC) - timedelta(1),
    )
    scheduler.start(paused=True)
    for each in map(trigger, daily(10_000)):
        scheduler.add_job(note_fire, each, next_run_time=each.get_next_fire_time(None, yesterday))
    scheduler.shutdown()
    began, missed = time.time(), threading.Semaphore(0)
    scheduler = apscheduler(sandbox.root / "restart.db")
    scheduler.add_listener(lambda _: missed.release(), EVENT_JOB_MISSED)
    scheduler.start()
    for _ in range(10_000):
        assert missed.acquire(timeout=120)
    theirs = time.time() - began
    scheduler.shutdown()
    yield "Restart with 10,000 jobs a day overdue, s", ours, theirs, None


def idle(sandbox):
    def family():
        return [sandbox.host(), *sandbox.host().children(recursive=True)]

    def megabytes(processes):
        return sum(each.memory_info().rss for each in processes) / 1e6

    def cpu_seconds():
        return sum(each.cpu_times().user + each.cpu_times().system for each in family())

    with Wire(sandbox, JEDI) as jedi:
        time.sleep(2)
        baseline = megabytes([psutil.Process(jedi.process.pid)])
    sandbox.configure('host.agent_idle = "1s"')
    with Wire(sandbox) as wire:
        chat_id = wire.arm(daily(1000))
        time.sleep(2)
        yield "Idle with 1,000 jobs, MB", megabytes(family()), baseline, 1.3
        alone = len(family())
        wire.call("kanna/chat/send", chatId=chat_id, text="hello")
        wire.until(b'"kind":"user"', b'"state":"completed"')
        while len(family()) > alone:
            time.sleep(1)
        yield "The same after a Claude turn, MB", megabytes(family()), baseline, 1.3
        before = cpu_seconds()
        time.sleep(60)
        yield "Processor time in an idle minute, s", cpu_seconds() - before, 60, 0.001

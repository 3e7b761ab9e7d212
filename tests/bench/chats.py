"""Large chats and many chats: how long they make another client wait, and how search scales."""

import random
import time
from itertools import accumulate
from statistics import median

from kanna_ls.chats.chats import Chats
from kanna_ls.model.turn import Permissions
from tests.bench.files import LIMIT_MS, waits_of
from tests.bench.stored import rooms_of
from tests.bench.wire import Wire

_random = random.Random(1)
WORDS = ["".join(_random.choices("abcdefghijklmnop", k=6)) for _ in range(20_000)]
# As in real text, the n-th word comes 1/n as often as the first.
_WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def add_chat(sandbox, entries, words):
    def fill(rooms):
        with rooms.store.transaction():
            chat = rooms.new_chat()
            for _ in range(entries):
                text = " ".join(_random.choices(WORDS, cum_weights=_WEIGHTS, k=words))
                rooms.add_entry(chat, text)
        yield chat.id

    sandbox.stop_host()
    return rooms_of(sandbox, fill)[0]


def large_chats(sandbox):
    for megabytes in (6, 58):
        chat_id = add_chat(sandbox, megabytes * 36, 4_000)
        with Wire(sandbox) as wire, Wire(sandbox) as other, waits_of(other) as waits:
            wire.tell("kanna/chat/export", 1_000, chatId=chat_id)
            # Parsing it here would hold up the thread that measures.
            assert len(wire.read()) > megabytes * 1e6
        yield (
            f"Another client's longest wait, exporting {megabytes} MB, ms",
            max(waits),
            LIMIT_MS,
            1,
        )

    for count in (500, 5_000):
        with Wire(sandbox) as wire:
            fields = {"instruction": "x", "mode": "spawn", "schedule": "@yearly"}
            created = wire.call(
                "kanna/job/create", chatId=wire.new_chat(), options={"retain": "3"}, **fields
            )
        job = created["job"]

        def fill(rooms, job=job, count=count):
            add = rooms.parts[Chats].add
            with rooms.store.transaction():
                for _ in range(count):
                    yield add(job["project"], "", "claude", None, Permissions.ASK, job_id=job["id"])

        sandbox.stop_host()
        rooms_of(sandbox, fill)
        with Wire(sandbox) as wire, Wire(sandbox) as other, waits_of(other) as waits:
            wire.call("kanna/job/run", jobId=job["id"])
            while len(wire.call("kanna/chat/list", jobId=job["id"], archived=False)["chats"]) > 3:
                wire.unread.clear()
                time.sleep(0.1)
        yield f"The same, the first retain over {count:,} chats, ms", max(waits), LIMIT_MS, 1


def search(sandbox):
    queries = (WORDS[0], WORDS[50], f"{WORDS[0]} {WORDS[1]}", WORDS[300][:5], "absent")
    took = []
    for more in (10_000, 90_000):
        add_chat(sandbox, more, 30)
        with Wire(sandbox) as wire:
            rounds = []
            for _ in range(30):
                began = time.perf_counter()
                for query in queries:
                    wire.call("kanna/chat/search", query=query, limit=20)
                rounds.append((time.perf_counter() - began) * 1000 / len(queries))
        took.append(median(rounds))
    yield "Search in 100,000 entries against 10,000, ms", took[1], took[0], 2

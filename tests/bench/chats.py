"""Large chats, many chats and an oversize job: how long they make another client wait."""

import json
import random
import time
from itertools import accumulate

from kanna_ls.chats.chats import Chats
from kanna_ls.model.turn import Permissions
from tests.bench.files import LIMIT_MS, waits_of
from tests.bench.stored import fill_database
from tests.bench.wire import Wire

_random = random.Random(1)
WORDS = ["".join(_random.choices("abcdefghijklmnop", k=6)) for _ in range(20_000)]
# As in real text, the n-th word comes 1/n as often as the first.
_WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def prose(words):
    return " ".join(_random.choices(WORDS, cum_weights=_WEIGHTS, k=words))


def add_chat(sandbox, entries, words):
    def fill(host):
        with host.store.transaction():
            chat = host.new_chat()
            for _ in range(entries):
                host.add_entry(chat, prose(words))
        yield chat.id

    sandbox.stop_host()
    return fill_database(sandbox, fill)[0]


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

        def fill(host, job=job, count=count):
            add = host.container[Chats].add
            with host.store.transaction():
                for _ in range(count):
                    yield add(job["project"], "", "claude", None, Permissions.ASK, job_id=job["id"])

        sandbox.stop_host()
        fill_database(sandbox, fill)
        with Wire(sandbox) as wire, Wire(sandbox) as other, waits_of(other) as waits:
            wire.call("kanna/job/run", jobId=job["id"])
            while len(wire.call("kanna/chat/list", jobId=job["id"], archived=False)["chats"]) > 3:
                wire.unread.clear()
                time.sleep(0.1)
        yield f"The same, the first retain over {count:,} chats, ms", max(waits), LIMIT_MS, 1


def oversize_job(sandbox):
    with Wire(sandbox) as wire, Wire(sandbox) as other:
        fields = {"chatId": wire.new_chat(), "mode": "spawn", "schedule": "@daily"}
        for chars in (1_000_000, 10_000_000):
            instruction = "a word " * (chars // 7)
            body = {"jsonrpc": "2.0", "id": 0, "method": "kanna/job/create"}
            # Encoding it later would hold up the thread that measures.
            data = json.dumps(body | {"params": fields | {"instruction": instruction}}).encode()
            with waits_of(other) as waits:
                time.sleep(0.02)
                wire.process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(data), data))
                wire.process.stdin.flush()
                wire.until(b'"error"')
                time.sleep(0.02)
            name = f"Another client's longest wait, refusing a job of {chars:,} characters, ms"
            yield name, max(waits), LIMIT_MS, 1

"""One client's trouble stays its own."""

import json
import socket
from contextlib import contextmanager

from kanna_ls.model.limits import MESSAGE_CHARS, UNREAD_BYTES


def frame(number, method, **params):
    body = json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).encode()
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


@contextmanager
def bare_connection(sandbox, handshake=b'{"version": "0", "environment": {}}\n'):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(json.loads((sandbox.data / "host.address").read_text())["socket"])
        connection.sendall(handshake + frame(0, "initialize", capabilities={}))
        yield connection


async def test_a_client_that_stops_reading_is_dropped_and_holds_nobody_up(client, sandbox):
    chat, large = await client.new_chat(), await client.new_chat()
    job = await chat.arm("inline every 1s trigger=date")
    await large.arm(f"{'x' * 50_000} spawn @yearly")
    requests = 2 * UNREAD_BYTES // 50_000
    with bare_connection(sandbox) as deaf:
        deaf.sendall(
            b"".join(frame(n, "kanna/chat/open", chatId=large.id) for n in range(1, requests))
        )
        await chat.turn("/cron list")
        await sandbox.until(lambda: "stopped reading" in sandbox.log())
        done = len(client.runs_of(job, "completed"))
        await client.until(lambda: len(client.runs_of(job, "completed")) > done)
        assert (await client.call("kanna/host/status"))["clients"] == 1


async def test_garbage_and_vanishing_leave_the_host_serving(
    shared_host, client, sandbox, rng, long
):
    chat = await client.new_chat()
    request = frame(1, "kanna/chat/send", chatId=chat.id, text="/cron list")
    for _ in range(2000 if long else 20):
        with bare_connection(sandbox) as vanishing:
            vanishing.sendall(rng.choice([request[: rng.randrange(200)], rng.randbytes(500)]))
        with bare_connection(sandbox, handshake=rng.randbytes(50)):
            pass
    with bare_connection(sandbox) as stalled:
        stalled.sendall(b"Content-Length: %d\r\n\r\n{" % MESSAGE_CHARS)
        assert (await chat.turn("/cron help"))[0]["kind"] == "notice"
    assert {entry["state"] for entry in chat.entries("user")} == {"completed"}

"""An answer is never older than a notification that came before it."""

import asyncio
import json

import pytest

from kanna_ls.server.views import common


def frame(request_id, method, **params):
    message = {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}
    body = json.dumps(message).encode()
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


@pytest.mark.usefixtures("shared_host")
async def test_a_job_that_is_paused_right_after_a_listing_shows_as_paused(client):
    job = await (await client.new_chat()).arm("tidy up spawn @yearly")
    seen, receive = [], client.receive

    def note(message):
        if message.get("id") == "list":
            seen.extend(message["result"]["jobs"])
        elif message.get("method") == "kanna/job/changed":
            seen.append(message["params"]["job"])
        receive(message)

    client.receive = note
    listing = frame("list", "kanna/job/list", chatId=job["chatId"])
    client.write_bytes(listing + frame("pause", "kanna/job/pause", jobId=job["id"]))
    await client.until(lambda: {"list", "pause"} <= client.responses.keys())
    assert [each["paused"] for each in seen] == [False, True]


async def test_a_long_list_catches_up_with_what_changed_between_its_slices(monkeypatch):
    monkeypatch.setattr(common, "SLICE_SECONDS", 0)
    items = ["old", "removed", "kept"]

    def change():
        items[:] = ["changed", items[2], "new"]

    asyncio.get_running_loop().call_soon(change)
    assert await common.current_views(str.upper, items.copy) == ["CHANGED", "KEPT", "NEW"]

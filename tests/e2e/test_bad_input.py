"""Every malformed request is answered, and the connection lives on."""

import json
import random

import pytest

from kanna_ls.model import limits
from tests.support.client import SCHEMA, Refused

pytestmark = pytest.mark.usefixtures("shared_host")


def frame(body, header=b"Content-Length"):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return b"%b: %d\r\n\r\n%b" % (header, len(body), body)


def request(method, params):
    return {"jsonrpc": "2.0", "id": "raw", "method": method, "params": params}


async def refusal(client, method, **params):
    with pytest.raises(Refused) as caught:
        await client.call(method, **params)
    return caught.value


async def test_a_wrong_field_is_named(client, sandbox):
    chat, project = await client.new_chat(), str(sandbox.project)
    job = {"chatId": chat.id, "instruction": "x", "mode": "spawn", "schedule": "@daily"}
    for method, params, reason, field in [
        ("chat/create", {}, "invalid", "project"),
        ("chat/create", {"project": None}, "invalid", "project"),
        ("chat/create", {"project": "relative"}, "invalid", "project"),
        ("chat/create", {"project": "/no/such/folder"}, "notFound", "project"),
        ("chat/create", {"project": project, "permissions": "all"}, "invalid", "permissions"),
        ("chat/create", {"project": project, "provider": "nobody"}, "notFound", "provider"),
        ("chat/create", {"project": project, "model": "--help"}, "invalid", "model"),
        ("chat/list", {"limit": 1.9}, "invalid", "limit"),
        ("chat/list", {"limit": 0}, "invalid", "limit"),
        ("chat/list", {"archived": "false"}, "invalid", "archived"),
        ("chat/list", {"before": "yesterday"}, "invalid", "before"),
        ("chat/open", {"chatId": "nobody"}, "notFound", "chatId"),
        ("chat/history", {"chatId": chat.id, "before": "9" * 40}, "invalid", "before"),
        ("chat/send", {"chatId": 7, "text": "x"}, "invalid", "chatId"),
        ("chat/send", {"chatId": chat.id, "text": " \n"}, "invalid", "text"),
        ("chat/send", {"chatId": chat.id, "text": "x" * 1_000_001}, "tooLarge", "text"),
        (
            "chat/answer",
            {"chatId": chat.id, "entryId": "e", "answers": {"a": "b"}},
            "invalid",
            "answers.a",
        ),
        ("chat/answer", {"chatId": chat.id, "entryId": "e", "answers": {}}, "notFound", "entryId"),
        ("chat/update", {"chatId": chat.id, "title": " "}, "invalid", "title"),
        ("job/create", job | {"mode": "spwan"}, "invalid", "mode"),
        ("job/create", job | {"options": []}, "invalid", "options"),
        ("job/create", job | {"schedule": "every 5min"}, "invalid", "schedule"),
        ("job/create", job | {"instruction": ""}, "invalid", "instruction"),
        ("job/create", job | {"options": {"runs": 0}}, "invalid", "options"),
        ("job/list", {"project": "/a\0"}, "invalid", "project"),
        ("job/pause", {"jobId": ""}, "notFound", "jobId"),
        ("schedule/preview", {"schedule": "every 5min"}, "invalid", "schedule"),
        ("schedule/preview", {"schedule": "@daily", "timezone": "Mars"}, "invalid", "timezone"),
        ("schedule/preview", {"schedule": "@daily", "after": "2027-01-01"}, "invalid", "after"),
    ]:
        error = await refusal(client, f"kanna/{method}", **params)
        assert (error.data["reason"], error.data.get("field")) == (reason, field), (method, params)
        assert error.code == (-32602 if reason == "invalid" else -32803)
    assert (
        "/no/such/folder"
        in (await refusal(client, "kanna/chat/create", project="/no/such/folder")).message
    )
    assert chat.entries() == []


async def test_a_malformed_message_is_answered(client):
    deep = b'{"jsonrpc":"2.0","id":1,"method":"x","params":%b%b}' % (b"[" * 200, b"]" * 200)
    huge = {"jsonrpc": "2.0", "id": 99, "params": "x" * limits.FRAME_BYTES}
    command = "workspace/executeCommand"
    for data, answer_id, code in [
        (frame(b"{not json"), None, -32700),
        (frame(b"[" * 100_000), None, -32700),
        (frame(deep), None, -32700),
        (frame([]), None, -32600),
        (b"no length\r\n\r\n", None, -32602),
        (frame(huge), 99, -32803),
        (frame({"id": "raw", "method": "kanna/chat/list"}), "raw", -32600),
        (frame({"jsonrpc": "2.0", "id": "raw"}), "raw", -32600),
        (frame({"jsonrpc": "2.0", "id": [], "method": "kanna/chat/list"}), None, -32600),
        (frame(request("kanna/nothing", {})), "raw", -32601),
        (frame(request("textDocument/didClose", {})), "raw", -32601),
        (frame(request("initialize", {"capabilities": {}})), "raw", -32600),
        (frame(request("kanna/chat/list", [1])), "raw", -32602),
        (frame(request("kanna/chat/open", None)), "raw", -32602),
        (frame(request("textDocument/hover", {"position": 1})), "raw", -32602),
        (frame(request(command, {"command": "nothing"})), "raw", -32602),
        (frame(request(command, {"command": "kanna.job.run", "arguments": ["x"]})), "raw", -32602),
    ]:
        client.write_bytes(data)
        response = await client.until(lambda at=answer_id: client.responses.pop(at, None))
        assert response["error"]["code"] == code, data[:200]
        assert "Traceback" not in json.dumps(response)
    assert await client.call("kanna/chat/list") == {"chats": [], "cursor": None}


async def test_what_is_odd_but_clear_is_accepted(client):
    for data in [
        frame(request("kanna/chat/list", {}), b"content-length"),
        frame(request("kanna/chat/list", {"jsonrpc": "2.0", "from": 1, "a-b": 2})),
        frame({"jsonrpc": "2.0", "id": "raw", "method": "kanna/chat/list"}),
    ]:
        client.write_bytes(data)
        assert "result" in await client.until(lambda: client.responses.pop("raw", None))
    chat = await client.new_chat(title="half \ud83d a pair")
    assert chat.state["title"] == "half ? a pair"


async def test_requests_out_of_turn_are_answered(connect):
    client = await connect(bare=True)
    assert (await refusal(client, "kanna/chat/list")).code == -32002
    newer = {"workspace": {"symbol": {"symbolKind": {"valueSet": [1, 99]}}}}
    await client.call("initialize", capabilities=newer)
    assert await client.call("shutdown") is None
    assert (await refusal(client, "kanna/chat/list")).code == -32600


async def test_a_bad_notification_is_logged_to_the_client(client):
    client.tell("textDocument/didOpen", textDocument={"uri": 5})
    unopened = {"uri": "kanna://chat/x", "version": 1}
    client.tell("textDocument/didChange", textDocument=unopened, contentChanges=[{"text": ""}])
    await client.call("kanna/chat/list")
    first, second = (each["message"] for each in client.said("window/logMessage"))
    assert "textDocument.uri" in first
    assert "not open" in second


async def test_fuzzed_frames_never_end_the_connection(client):
    dice = random.Random(7)
    sound = frame(request("kanna/command/parse", {"text": "/cron a spawn @daily"}))
    for _ in range(300):
        header, _, body = sound.partition(b"\r\n\r\n")
        body = bytearray(body)
        for _ in range(dice.randint(1, 4)):
            body[dice.randrange(len(body))] = dice.randrange(256)
        noise = dice.randbytes(dice.choice([0, 0, 20, 2_000])).replace(b"\r", b"")
        client.write_bytes(noise + header + b"\r\n\r\n" + body)
    assert (await client.call("kanna/command/parse", text="/clear"))["kind"] == "clear"


@pytest.mark.own_host
async def test_fuzzed_parameters_are_never_our_fault(client, sandbox):
    dice, chat = random.Random(11), await client.new_chat()
    job = await chat.arm("inline @monthly trigger=true")
    odd = [None, True, -1, 2**70, 1.5, "", "\0", "é" * 5_000, "/", "../x", [], [[]], {}, {"": {}}]
    sound = {
        "chatId": chat.id,
        "jobId": job["id"],
        "project": str(sandbox.project),
        "text": "/cron",
        "entryId": "e",
        "answers": {},
        "instruction": "x",
        "mode": "spawn",
        "trusted": True,
        "schedule": "@monthly",
        "path": str(sandbox.project / "a.kanna"),
        "provider": "nobody",
    }
    spared = ("kanna/host/stop", "kanna/chat/send", "kanna/chat/delete", "kanna/job/remove")
    for method, types in SCHEMA["requests"].items():
        names = SCHEMA["$defs"][types["params"]["$ref"].rpartition("/")[2]]["properties"]
        for name in names if method not in spared else ():
            for value in dice.sample(odd, 9):
                params = {each: sound[each] for each in names if each in sound} | {name: value}
                try:
                    await client.call(method, **params)
                except Refused as error:
                    assert error.data["reason"] != "internal", (method, name, value)  # noqa: PT017


async def test_null_options_are_none(client):
    fields = {"instruction": "x", "mode": "spawn", "schedule": "@yearly", "options": None}
    job = (await client.call("kanna/job/create", chatId=(await client.new_chat()).id, **fields))[
        "job"
    ]
    assert (await client.call("kanna/job/update", jobId=job["id"], **fields))["job"] == job

"""What a message brings with it: files, images, text, effort and MCP servers."""

import base64

import pytest

from kanna_ls.agents.interface import Image
from kanna_ls.chats.attachments import ByPath, attach, mentioned
from kanna_ls.model.errors import UserError
from kanna_ls.model.workspace import Workspace
from tests.agents.rig import last_sent
from tests.support.client import Refused

AGENTS = ["codex"]
PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADU"
    "lEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)  # fmt: skip


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/a.py").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\nthree\r\n")
    (tmp_path / "a b.txt").write_text("spaced")
    (tmp_path / "odd:1").write_text("odd")
    (tmp_path / "blob").write_bytes(b"\0\1")
    return tmp_path


@pytest.mark.parametrize(
    ("text", "expected", "problem"),
    [
        ("see @src/a.py", {"src/a.py": "one\ntwo\nthree\n"}, None),
        (
            "(@src/a.py:2-3), @src/a.py:1.",
            {"src/a.py:2-3": "two\nthree", "src/a.py:1": "one"},
            None,
        ),
        ("@src/a.py:99-3", {"src/a.py:99-3": "three"}, None),
        ('@"a b.txt" @odd:1 @src', {"a b.txt": "spaced", "odd:1": "odd", "src": "a.py"}, None),
        ("me@src @daily @ @. @/ @~ @types/node @\0", {}, None),
        ("“@odd:1”,@src/a.py#L2's", {"odd:1": "odd", "src/a.py#L2": "two"}, None),
        ('"@src/a.py:3–3"', {"src/a.py:3–3": "three"}, None),
        ("@gone.py:3", {}, "no file gone.py:3"),
        ("@src/a.py:4", {}, "past the end of the file, which has 3 lines"),
        ("@blob", {}, "neither UTF-8 text nor"),
        ("@/dev/null", {}, "no regular file"),
    ],
)
def test_mentions(folder, text, expected, problem):
    attached, problems = mentioned(text, Workspace(folder, {}))
    assert {each.label: each.text for each in attached} == expected
    assert [problem in each for each in problems] == ([True] if problem else [])


def test_a_mention_in_a_sandbox_follows_no_link_out_of_it(folder):
    (folder / "src/link").symlink_to(folder / "a b.txt")
    attached, problems = mentioned("@link @a.py", Workspace(folder / "src", {}, object()))
    assert ([each.label for each in attached], problems) == (
        ["a.py"],
        ["link is outside the sandbox."],
    )


@pytest.mark.parametrize(
    ("offered", "reason", "words"),
    [
        ([ByPath("gone.txt")], "notFound", "no file gone.txt"),
        ([Image("", "image/png", "é?")], "invalid", "not base64"),
        ([Image("", "image/png", "AAAA")], "invalid", "no PNG"),
        ([Image("", "image/png", "A" * 4_700_000)], "tooLarge", "larger than 3.5 MB"),
        ([ByPath("blob")] * 21, "tooLarge", "takes 20"),
    ],
)
async def test_refused_attachments(folder, offered, reason, words):
    with pytest.raises(UserError, match=words) as refused:
        await attach(offered, folder)
    assert refused.value.reason == reason


async def test_the_model_gets_all_that_goes_with_a_message(shared_host, client, sandbox, agent):
    (sandbox.project / "a.py").write_text("heron\negret\nstork\n")
    (sandbox.project / "shot.png").write_bytes(base64.b64decode(PNG))
    chat = await client.new_chat(provider=agent, effort="High", permissions="auto")
    with pytest.raises(Refused, match=r"takes the effort .*low, .*not “most”"):
        await chat.call("update", effort="most")
    command = ["/bin/sh", "-c", 'touch "$MARK"']
    server = {"name": "own", "command": command, "env": {"MARK": str(sandbox.root / "started")}}
    await chat.call("update", mcpServers=[server])
    attachments = [
        {"mediaType": "image/png", "data": PNG},
        {"path": "shot.png"},
        {"label": "Diagnostics", "text": "unused ibis"},
    ]
    sent = await chat.send("see @a.py:2", attachments=attachments)
    await chat.replies(sent)

    request = last_sent(sandbox.api(agent))
    assert [word in request for word in ("heron", "egret", "stork")] == [False, True, False]
    assert "unused ibis" in request
    assert request.count("image/png") == 2
    assert '"effort": "high"' in request
    assert (sandbox.root / "started").exists()
    assert chat.entries(id=sent)[0]["note"] == "The MCP server own did not start."
    labels = ["Image 1", "shot.png", "Diagnostics", "a.py:2"]
    assert chat.entries(id=sent)[0]["attachments"] == labels

    forked = await chat.call("fork", entryId=sent)
    given_back = [{k: v for k, v in each.items() if v} for each in forked["attachments"]]
    assert given_back == [
        {"label": "Image 1", "mediaType": "image/png", "data": PNG},
        {"label": "shot.png", "mediaType": "image/png", "data": PNG},
        {"label": "Diagnostics", "text": "unused ibis"},
    ]
    assert (await client.open_chat(forked["chat"]["id"])).entries() == []

"""The composer and the picker, as an editor sees them."""

import subprocess

import pytest

from tests.agents.rig import change_skills, write, write_skill

pytestmark = pytest.mark.usefixtures("shared_host")


def at(uri, line, character):
    return {"textDocument": {"uri": uri}, "position": {"line": line, "character": character}}


@pytest.mark.parametrize(("encoding", "start"), [("utf-16", 6), ("utf-8", 9), ("utf-32", 5)])
async def test_positions_hold_after_emoji_and_crlf(connect, encoding, start):
    client = await connect(capabilities={"general": {"positionEncodings": [encoding]}})
    assert client.greeting["capabilities"]["positionEncoding"] == encoding
    uri = f"kanna://chat/{(await client.new_chat()).id}"
    (fault,) = await client.edit(uri, "/cron check\u2028ci\r\né 🙂  spwan @daily")
    span = [{"line": 1, "character": character} for character in (start, start + 5)]
    assert [fault["range"]["start"], fault["range"]["end"]] == span

    (fix,) = await client.code_actions(uri, line=1, diagnostics=[fault])
    assert fix["isPreferred"]
    assert fix["edit"]["changes"][uri] == [{"range": fault["range"], "newText": "spawn"}]

    await client.edit(uri, "/cron check\r\né 🙂  sp")
    (offer,) = (await client.call("textDocument/completion", **at(uri, 1, start + 2)))["items"]
    assert (offer["label"], offer["textEdit"]["range"]["start"]) == ("spawn", span[0])


async def test_a_schedule_is_explained_and_an_unfinished_line_is_only_a_hint(client):
    uri = f"kanna://chat/{(await client.new_chat()).id}"
    assert [each["severity"] for each in await client.edit(uri, "/cron check ci spawn 0 9")] == [4]
    assert await client.edit(uri, "/cron check ci spawn 0 9 * * 1-5") == []
    hover = await client.call("textDocument/hover", **at(uri, 0, 23))
    assert "5 runs a week" in hover["contents"]["value"]
    whole = {"start": {"line": 0, "character": 0}, "end": {"line": 1, "character": 0}}
    (hint,) = await client.call("textDocument/inlayHint", textDocument={"uri": uri}, range=whole)
    assert "at 09:00, Monday to Friday" in hint["label"]


async def test_the_picker_follows_the_disk(client, sandbox):
    async def offered():
        items = (await client.call("textDocument/completion", **at(uri, 0, 1)))["items"]
        return {item["label"]: item.get("detail") for item in items}

    uri = f"kanna://draft/1?project={sandbox.project}"
    await client.edit(uri, "/")
    built_in = list(await offered())
    assert built_in[:4] == ["/clear", "/compact", "/cron", "/task"]

    def add():
        write(sandbox.project / ".claude/commands/clear.md", "Hidden by the built-in")
        write(
            sandbox.project / ".claude/commands/ship.md", "---\nargument-hint: <env>\n---\nShip it"
        )
        write_skill(sandbox.home, "tea")

    await change_skills(client, add)
    found = await offered()
    assert list(found) == [*built_in[:4], "/ship", "/tea", *built_in[4:]]
    assert ("<env>" in found["/ship"], found["/tea"]) == (True, "Knows TEA")


async def test_the_first_command_that_a_pull_brings_is_not_trusted(client, sandbox):
    await client.call("kanna/command/list", project=str(sandbox.project))
    uri = f"kanna://draft/1?project={sandbox.project}"
    (unknown,) = await client.edit(uri, "/ship now")
    assert "no command" in unknown["message"]
    write(sandbox.project / ".claude/commands/ship.md", "Ship it")
    (warning,) = await client.until(lambda: [d for d in client.diagnostics[uri] if d != unknown])
    assert "trust" in warning["message"]


async def test_a_path_completes_from_what_git_does_not_ignore(client, sandbox):
    subprocess.run(["git", "init", "-q"], cwd=sandbox.project, env=sandbox.env, check=True)
    for name, text in ((".gitignore", "out"), ("out/app.js", ""), ("src/app.py", "")):
        write(sandbox.project / name, text)
    uri = f"kanna://chat/{(await client.new_chat()).id}"
    await client.edit(uri, "read @app")
    (offer,) = (await client.call("textDocument/completion", **at(uri, 0, 9)))["items"]
    assert (offer["textEdit"]["newText"], offer["filterText"]) == ("@src/app.py", "@app")

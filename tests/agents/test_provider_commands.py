"""Skills and commands, typed and as jobs."""

import pytest

from tests.agents.rig import change_skills, last_sent, transcript_of, write, write_skill


@pytest.mark.long("codex")
async def test_new_and_changed_commands_run_in_an_open_chat_and_as_jobs(client, provider, sandbox):
    await client.call("kanna/project/trust", project=str(sandbox.project), trusted=True)
    chat = await client.new_chat(provider=provider)
    await chat.turn("hello")

    path = sandbox.project / ".claude/commands/review.md"
    for verb in ("Skim", "Review"):
        await change_skills(client, lambda verb=verb: write(path, f"{verb} $ARGUMENTS"))
        replies = await transcript_of(chat, "/review src and docs")
        assert replies == [("assistant", f"echo: {verb} src and docs")]
    message = chat.entries("user")[-1]
    assert message["text"] == "/review src and docs"
    assert ("Expanded" in (message.get("note") or "")) == (provider != "claude")

    file = await change_skills(client, lambda: write_skill(sandbox.project, "tea"))
    reply = (await chat.turn("/tea green"))[-1]["text"]
    assert str(file.parent) in reply
    assert "ARGUMENTS: green" in reply
    assert "echo: hello" in last_sent(sandbox.api(provider))

    run = await client.run_now(await chat.arm("/review src spawn @daily"))
    assert (run["status"], run["summary"]) == ("completed", "echo: Review src")
    assert (run["usage"]["inputTokens"], bool(run["usage"]["cost"])) == (100, provider != "codex")

    spawned = await client.open_chat(run["chatId"])
    assert await transcript_of(spawned, "why?") == [("assistant", "echo: why?")]
    assert "echo: Review src" in last_sent(sandbox.api(provider))


@pytest.mark.long
async def test_printed_awk_fields_and_escaped_placeholders_stay(client, provider, sandbox):
    awk = "`awk '{print $2}'`, `awk -F: '{ print $1, $2 }'`"
    write(sandbox.home / ".claude/commands/cut.md", rf"{awk}, \$2, \$ARGUMENTS and $ARGUMENTS")
    chat = await client.new_chat(provider=provider)
    replies = await transcript_of(chat, "/cut a b c")
    assert replies == [("assistant", f"echo: {awk}, $2, $ARGUMENTS and a b c")]


async def test_codex_gets_a_commands_body_and_a_current_roster(client, sandbox):
    body = "Pay $1 $1,200 or $10, $2 nothing and $3 the rest. See !`touch ran` and @notes.txt"
    write(sandbox.home / ".claude/commands/pay.md", body)
    write(sandbox.project / "notes.txt", "FILE BODY")
    tea = write_skill(sandbox.home, "tea")
    chat = await client.new_chat(provider="codex", permissions="auto")
    (reply,) = await chat.turn('/pay Ann "Bo B."')
    assert reply["text"] == (
        "echo: Pay Ann $1,200 or $10, Bo B. nothing and $3 the rest. "
        "See !`touch ran` and @notes.txt"
    )
    assert not (sandbox.project / "ran").exists()
    assert "FILE BODY" not in last_sent(sandbox.openai)
    assert f"tea: Knows TEA (file: {tea})" in last_sent(sandbox.openai)

    await change_skills(client, tea.unlink)
    await chat.turn("hello")
    assert "no longer available" in last_sent(sandbox.openai)
    await chat.turn("/compact [[say All is paid]]")
    await chat.turn("hello")
    assert "Knows TEA" not in last_sent(sandbox.openai)


async def test_the_composer_knows_the_command_of_a_job(client, sandbox):
    write(sandbox.home / ".claude/commands/review.md", "Review $1")
    uri = f"kanna://chat/{(await client.new_chat()).id}"
    at = {"textDocument": {"uri": uri}, "position": {"line": 0, "character": 9}}
    await client.edit(uri, "/cron /re src spawn @daily")
    (warning,) = await client.until(lambda: client.diagnostics[uri])
    assert (warning["severity"], "/re" in warning["message"]) == (2, True)
    offers = await client.call("textDocument/completion", **at)
    assert [item["label"] for item in offers["items"]] == ["/review"]

    assert await client.edit(uri, "/cron /review src spawn @daily") == []
    hover = await client.call("textDocument/hover", **at)
    assert "`$0` is the first" in hover["contents"]["value"]

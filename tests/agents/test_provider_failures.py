"""Each failure names its cause, and the chat goes on. Unchanged on every provider."""

import threading

import pytest

from kanna_ls import guardian
from kanna_ls.agents.claude import account
from kanna_ls.agents.interface import AgentError
from tests.agents.rig import assert_echoes, kill_agent, last_sent, processes, until
from tests.support import anthropic_api


async def error_of(chat, entry_id):
    *_, error = await chat.replies(entry_id)
    assert (error["kind"], chat.entries(id=entry_id)[0]["state"]) == ("error", "failed")
    return error["text"]


@pytest.mark.parametrize("provider", ["claude"])
async def test_an_api_error_or_a_refused_connection_says_what_to_do(client, provider, sandbox):
    chat = await client.new_chat(provider=provider)
    assert "try again later" in await error_of(chat, await chat.send("[[fail 500]]"))
    assert chat.entries("assistant") == []
    await assert_echoes(chat, "again")

    api = sandbox.api(provider)
    api.shutdown()
    api.server_close()
    error = await error_of(chat, await chat.send("anyone there?"))
    assert f"{provider} could not be reached" in error

    # A run does not give up so soon, since nobody is there to send it again.
    job = await chat.arm("and now? inline @yearly context=keep")
    await client.call("kanna/job/run", jobId=job["id"])
    await chat.entry("notice", "Trying again")
    with anthropic_api.serve(api.server_port):
        (run,) = await client.until(lambda: client.runs_of(job, "completed"))
    assert run["summary"].endswith("and now?")


async def test_a_chat_outlives_its_agent_and_its_session(client, provider, sandbox):
    chat = await client.new_chat(provider=provider, permissions="auto")
    await chat.turn("remember the walrus")
    message = await chat.send("[[shell sleep 60 | cat]]")
    await chat.entry("tool")
    await until(lambda: processes(sandbox, "sleep"))
    kill_agent(sandbox)
    assert "was killed by signal 9" in await error_of(chat, message)
    assert chat.entries("tool")[-1]["tool"]["status"] == "failed"
    await until(lambda: not processes(sandbox))

    await assert_echoes(chat, "again")
    assert "echo: remember the walrus" in last_sent(sandbox.api(provider))
    assert "<earlier>" not in last_sent(sandbox.api(provider))

    agent = kill_agent(sandbox)
    await until(lambda: not agent.is_running() and not processes(sandbox))
    await client.settle()
    for record in (*sandbox.home.rglob("*.jsonl"), *sandbox.home.rglob("opencode.db*")):
        record.unlink()
    notice, reply = await chat.turn("and again")
    assert "session was lost" in notice["text"]
    assert reply["text"] == "echo: and again"
    assert "User: remember the walrus" in last_sent(sandbox.api(provider))


@pytest.mark.parametrize("provider", ["codex"])
async def test_an_agent_counts_as_dead_before_its_leftovers_are_ended(rig, provider, monkeypatch):
    """Otherwise a message sent meanwhile would go to the dead agent, and fail."""
    talk = await rig.open(provider)
    await talk.say("hello")
    sweeping, may_go_on, sweep = threading.Event(), threading.Event(), guardian.end_processes

    def held_sweep(*arguments):
        sweeping.set()
        may_go_on.wait()
        return sweep(*arguments)

    monkeypatch.setattr(guardian, "end_processes", held_sweep)
    try:
        kill_agent(rig.sandbox)
        await until(sweeping.is_set)
        assert not talk.session.alive
    finally:
        may_go_on.set()


async def test_a_missing_or_broken_binary_is_named(rig, provider, sandbox, monkeypatch):
    monkeypatch.setattr(account, "_bundled_binary", lambda: None)  # As when installed from source.
    (sandbox.bin / "codex").unlink()
    sandbox.env["PATH"] = str(sandbox.bin)
    missing = await rig.providers.get(provider).missing(sandbox.env)
    assert "is not installed" in missing
    with pytest.raises(AgentError) as raised:
        await rig.open(provider)
    assert str(raised.value) == missing

    for name in ("claude", "codex"):
        (sandbox.bin / name).write_text("#!/bin/sh\necho 'node: not found' >&2; exit 127")
        (sandbox.bin / name).chmod(0o755)
    with pytest.raises(AgentError, match="node: not found"):
        await rig.open(provider)
    assert processes(sandbox) == []


async def test_a_chat_goes_on_once_codex_is_installed(client, sandbox):
    (sandbox.bin / "codex").rename(sandbox.root / "codex")
    chat = await client.new_chat(provider="codex")
    assert "no `codex` on PATH" in await error_of(chat, await chat.send("hello"))
    (sandbox.root / "codex").rename(sandbox.bin / "codex")
    await assert_echoes(chat, "hello")

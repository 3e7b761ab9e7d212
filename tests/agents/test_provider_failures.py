"""Each failure names its cause, and the next turn works. Unchanged on every provider."""

import socket

import pytest

from kanna_ls.agents.claude import account
from kanna_ls.agents.interface import AgentError, SessionLost
from tests.agents.bench import kill_agent, processes, until
from tests.support import anthropic_api, openai_api


async def test_an_api_error_fails_the_turn_and_says_what_to_do(bench, provider):
    talk = await bench.open(provider)
    for status, advice in ((401, "key"), (429, "rate or usage limit"), (500, "try again later")):
        outcome = await talk.say(f"[[fail {status}]]")
        assert (outcome.status, outcome.unreachable, talk.text) == ("failed", False, "")
        assert outcome.error.startswith(f"{provider} failed")
        assert str(status) in outcome.error
        assert advice in outcome.error.lower()
        assert (await talk.say("again")).text == "echo: again"


async def test_a_refused_connection_is_safe_to_try_again(bench, provider, sandbox):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        old, new = f":{sandbox.api(provider).server_port}", f":{port}"
        sandbox.env = {name: value.replace(old, new) for name, value in sandbox.env.items()}
        config = sandbox.home / ".codex/config.toml"
        config.write_text(config.read_text().replace(old, new))
        talk = await bench.open(provider)
        outcome = await talk.say("anyone there?")
    assert (outcome.status, outcome.unreachable) == ("failed", True)
    assert f"{provider} could not be reached" in outcome.error

    with (openai_api if provider == "codex" else anthropic_api).serve(port):
        assert (await talk.say("and now?")).text.endswith("and now?")


async def test_an_agent_killed_mid_turn_leaves_nothing_and_resumes(bench, provider, sandbox):
    talk = await bench.open(provider)
    await talk.say("remember the walrus")
    turn = talk.begin(talk.say("[[shell sleep 60 | cat]]", "auto"))
    await until(lambda: processes(sandbox, "sleep"))
    kill_agent(sandbox)
    outcome = await turn
    assert (outcome.status, outcome.unreachable) == ("failed", False)
    assert "was killed by signal 9" in outcome.error
    assert not talk.session.alive
    assert (await talk.say("still there?")).error == outcome.error
    await until(lambda: not processes(sandbox))

    resumed = await bench.open(provider, token=talk.token)
    assert (await resumed.say("again")).text == "echo: again"
    assert "walrus" in resumed.sent


async def test_a_deleted_session_is_reported_as_lost(bench, provider, sandbox):
    talk = await bench.open(provider)
    await talk.say("hello")
    await talk.session.close()
    for record in sandbox.home.rglob("*.jsonl"):
        record.unlink()
    with pytest.raises(SessionLost):
        await bench.open(provider, token=talk.token)
    assert processes(sandbox) == []


async def test_a_missing_or_broken_binary_is_named(bench, provider, sandbox, monkeypatch):
    monkeypatch.setattr(account, "_bundled_binary", lambda: None)  # As when installed from source.
    (sandbox.bin / "codex").unlink()
    sandbox.env["PATH"] = str(sandbox.bin)
    missing = await bench.providers.get(provider).missing(sandbox.env)
    assert "is not installed" in missing
    with pytest.raises(AgentError) as raised:
        await bench.open(provider)
    assert str(raised.value) == missing

    for name in ("claude", "codex"):
        (sandbox.bin / name).write_text("#!/bin/sh\necho 'node: not found' >&2; exit 127")
        (sandbox.bin / name).chmod(0o755)
    with pytest.raises(AgentError, match="node: not found"):
        await bench.open(provider)

"""A real model through llama.cpp, outside CI. KANNA_TEST_MODEL names its GGUF file."""

import json
import os
import socket
import subprocess
from contextlib import suppress
from urllib.request import urlopen

import pytest

from tests.changes.rig import COMMIT, INIT, shell
from tests.support.tools import tool

pytestmark = [pytest.mark.local_model, pytest.mark.timeout(3600)]


def is_ready(url):
    with suppress(OSError), urlopen(f"{url}/health"):
        return True
    return False


@pytest.fixture
async def model_url(sandbox):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    flags = f"--jinja --port {port} --parallel 1 --temp 0".split()
    # A tiny model may never stop by itself.
    flags += ["--grammar", 'root ::= [A-Z] [a-zA-Z ,]{5,80} "."']
    command = [tool("llama-server"), "--model", os.environ["KANNA_TEST_MODEL"], *flags]
    with (
        (sandbox.root / "llama.log").open("w") as log,
        subprocess.Popen(command, env={"HOME": str(sandbox.home)}, stderr=log) as server,
    ):
        try:
            url = f"http://127.0.0.1:{port}"
            await sandbox.until(lambda: server.poll() is not None or is_ready(url))
            yield url
        finally:
            server.kill()


@pytest.mark.parametrize("kind", ["claude", "codex"])
async def test_a_chat_and_a_job_on_a_local_model(model_url, connect, sandbox, kind, monkeypatch):
    monkeypatch.setattr("tests.support.client.PATIENCE_SECONDS", 900)
    sandbox.configure(f'[providers.local]\nkind = "{kind}"\nbase_url = "{model_url}"\nmodel = "m"')
    shell(f"{INIT}; touch a; {COMMIT}", sandbox.project, sandbox.env)
    client = await connect()
    chat = await client.new_chat(provider="local")
    *_, reply = await chat.turn("What is the capital of France? Answer in one sentence.")
    assert (reply["kind"], chat.entries("user")[0]["state"]) == ("assistant", "completed")
    assert reply["text"].strip()
    assert chat.state["context"]["used"] > 1000
    with urlopen(f"{model_url}/v1/models") as listed:
        window = json.load(listed)["data"][0]["meta"]["n_ctx"]
    assert (chat.state["context"]["window"] or 0) <= window

    run = await client.run_now(await chat.arm("Name a city. spawn @yearly worktree verify=true"))
    assert (run["status"], run["verified"]) == ("completed", True)
    assert run["summary"]
    assert run["usage"]["outputTokens"] > 0

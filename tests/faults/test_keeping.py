"""What is kept, for how long, and what never is."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from kanna_ls.host.logs import LOG_BYTES, OLD_LOGS
from kanna_ls.model import limits
from tests.agents.rig import model_requests
from tests.support.client import Refused


async def test_a_job_has_its_key_after_a_restart_with_no_client(connect, sandbox):
    client = await connect()
    chat = await client.new_chat()
    job = await chat.arm("[[say heron]] spawn every 1s runs=1 trigger='test -e go' on=exit_zero")
    assert "after a restart with no client" in chat.entries("cronArmed")[0]["text"]
    sandbox.stop_host()
    (sandbox.project / "go").touch()

    bare = {name: sandbox.env[name] for name in ("HOME", "PATH", "KANNA_LS_HOME", "TZ")}
    client = await connect(env=bare)
    chat = await client.open_chat(chat.id)
    assert "ANTHROPIC_API_KEY" in (await chat.entry("skipped"))["text"]
    sandbox.stop_host()

    keys = "ANTHROPIC_API_KEY=sk-ant-filed\nCLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1\n"
    (sandbox.data / "keys.env").write_text(keys)
    sandbox.configure('env_file = "keys.env"')
    sandbox.run("--stdio", env=bare, check=True)
    await sandbox.until(lambda: model_requests(sandbox.anthropic))
    client = await connect(env=bare)
    await (await client.open_chat(chat.id)).entry("run", state="completed")
    runs = await client.every("kanna/run/list", "runs", jobId=job["id"])
    assert [run["summary"] for run in runs if run["status"] == "completed"] == ["heron"]


async def test_no_key_is_stored_and_the_log_has_no_prompt(client, sandbox):
    chat = await client.new_chat()
    await chat.turn("heron [[fail 401]]")
    client.write_bytes(b"Content-Length: 7\r\n\r\n{heron}")
    with pytest.raises(Refused):
        await client.call("kanna/chat/send", chatId="heron", text="heron")
    sandbox.stop_host()
    assert "started" in sandbox.log()
    assert "heron" not in sandbox.log()
    stored = b"".join(path.read_bytes() for path in sandbox.data.iterdir() if path.is_file())
    assert b"heron" in stored
    assert b"-dummy" not in stored


def test_the_log_rotates_and_leaves_out_what_an_error_quotes(sandbox):
    script = """if True:
        import logging, sys
        from kanna_ls.host.logs import start_logging
        start_logging()
        for _ in range(60):
            logging.getLogger("kanna_ls").info("x" * 100_000)
        logging.getLogger("claude_agent_sdk").error(sys.argv[1])
        logging.getLogger("kanna_ls").error("broke", exc_info=ValueError(sys.argv[1]))
    """
    subprocess.run([sys.executable, "-c", script, "heron"], env=sandbox.env, check=True)
    logs = [path.read_text() for path in sandbox.data.glob("host.log*")]
    assert len(logs) == OLD_LOGS + 1
    assert max(map(len, logs)) <= LOG_BYTES
    assert "ValueError" in sandbox.log()
    assert "heron" not in "".join(logs)
    (sandbox.data / "host.log").unlink()


async def test_a_starting_host_prunes_old_runs_and_the_totals_stay(connect, sandbox):
    client = await connect()
    job = await (await client.new_chat(provider="codex")).arm("hello inline @yearly")
    run = await client.run_now(job)
    total = client.jobs[job["id"]]["spend"]["total"]
    old_at = datetime.fromisoformat(run["finishedAt"]) + timedelta(seconds=1)
    await sandbox.until(lambda: datetime.now(UTC) > old_at)

    sandbox.stop_host()
    sandbox.configure('jobs.keep_runs = "1s"')
    client = await connect()
    assert await client.every("kanna/run/list", "runs", jobId=job["id"]) == []
    assert total["inputTokens"] > 0
    assert (await client.call("kanna/job/list"))["jobs"][0]["spend"]["total"] == total


async def test_past_a_limit_comes_a_refusal_that_states_it(shared_host, client):
    chat = await client.new_chat(provider="codex")
    with pytest.raises(Refused, match=f"{limits.MESSAGE_CHARS:,}"):
        await chat.send("x" * (limits.MESSAGE_CHARS + 1))
    with pytest.raises(Refused, match=f"{limits.FRAME_BYTES:,}"):
        await chat.send("x" * limits.FRAME_BYTES)
    await chat.send("[[sleep 60]]")
    await chat.entry("assistant")
    for _ in range(limits.QUEUED_MESSAGES):
        await chat.send("more")
    with pytest.raises(Refused, match=f"{limits.QUEUED_MESSAGES} messages are queued"):
        await chat.send("more")

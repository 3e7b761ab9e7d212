"""What a job leaves on the disk does not grow with the number of its runs."""

import os
import time

import pytest

from tests.changes.rig import COMMIT, INIT, shell

RUNS = 25


@pytest.mark.long
@pytest.mark.timeout(600)
@pytest.mark.parametrize(("option", "kept"), [("", 10), ("worktree", 11)])
async def test_a_frequent_job_keeps_a_bounded_amount(connect, sandbox, option, kept):
    shell(f"{INIT}; touch data; {COMMIT}", sandbox.project, sandbox.env)
    client = await connect()
    chat = await client.new_chat(provider="codex", permissions="auto")
    job = await chat.arm(f"[[shell head -c 100000 /dev/urandom > data]] spawn @yearly {option}")
    for _ in range(RUNS):
        assert (await client.run_now(job))["changeId"]
    (store,) = sandbox.data.rglob("changes/*.git")

    def size():
        return sum(each.stat().st_size for each in store.glob("objects/*/*"))

    def sessions():
        return len(list((sandbox.home / ".codex/sessions").rglob("*.jsonl")))

    await sandbox.until(lambda: sessions() == 20)
    assert len((await client.call("kanna/change/list", jobId=job["id"]))["changes"]) == kept
    assert len([each for each in store.glob("refs/**/*") if each.is_file()]) < 4 * kept
    sandbox.stop_host()
    assert size() > RUNS * 100_000
    hours_ago = time.time() - 2 * 3600
    for file in store.glob("objects/*/*"):
        os.utime(file, (hours_ago, hours_ago))
    (store / "needs-prune").write_text("0\n")
    await connect()
    await sandbox.until(lambda: not any(store.glob("objects/??/*")))
    assert size() < (kept + 3) * 100_000

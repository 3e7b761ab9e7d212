"""A host never serves on without its timer."""

import subprocess
import sys

# The real host, whose timer dies once it has been asked to.
HOST = """
import os
from kanna_ls import host
from kanna_ls.jobs.sources.scheduler import Scheduler

def tick(self, real=Scheduler.tick, marker=os.path.expanduser("~/die")):
    if os.path.exists(marker):
        os.unlink(marker)
        raise RuntimeError
    return real(self)

Scheduler.tick = tick
host.run(stay=True, ready=lambda: print(flush=True))
"""


async def test_a_host_whose_timer_dies_says_so_and_is_replaced(connect, sandbox):
    command = [sys.executable, "-c", HOST]
    with subprocess.Popen(command, env=sandbox.env, stdout=subprocess.PIPE) as host:
        try:
            host.stdout.readline()
            client = await connect()
            chat = await client.new_chat()
            job = await chat.arm("inline @yearly trigger='touch fired'")
            (sandbox.home / "die").touch()
            await client.call("kanna/job/update", jobId=job["id"], schedule="every 1s")
            await sandbox.until((sandbox.project / "fired").exists)
            assert client.popups("It has started anew")
        finally:
            host.terminate()
    assert "A vital task has died" in sandbox.log()
    (sandbox.data / "host.log").unlink()  # It holds the traceback that we asked for.

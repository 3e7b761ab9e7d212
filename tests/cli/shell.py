"""`kanna-ls` as a script uses it."""

import json
import subprocess
from contextlib import contextmanager

from tests.support.sandbox import KANNA_LS


def run(sandbox, *arguments, code=0, **options):
    done = sandbox.run(*arguments, **options)
    assert done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def ask(sandbox, *arguments, **options):
    return json.loads(run(sandbox, *arguments, "--json", **options).stdout)


def arm(sandbox, line, **options):
    """The new job's id."""
    entries = ask(sandbox, "send", line, **options)["entries"]
    return next(entry["jobId"] for entry in entries if entry["kind"] == "cronArmed")


@contextmanager
def started(sandbox, *arguments):
    with subprocess.Popen(
        [KANNA_LS, *arguments],
        cwd=sandbox.project,
        env=sandbox.env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()

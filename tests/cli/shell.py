"""`kanna-ls` as a script uses it."""

import json
import os
import subprocess
import time
from contextlib import chdir, contextmanager
from unittest.mock import patch

from click.testing import CliRunner

from kanna_ls.clients.cli.main import commands
from tests.support.sandbox import KANNA_LS


def run(sandbox, *arguments, code=0, cwd=None, input=None):
    """In this process, against the real host: starting Python would be most of the time."""
    try:
        with patch.dict(os.environ, sandbox.env, clear=True), chdir(cwd or sandbox.project):
            time.tzset()
            words = list(map(str, arguments))
            done = CliRunner().invoke(commands, words, input, catch_exceptions=False)
    finally:
        time.tzset()
    assert done.exit_code == code, done.output
    return done


def spawn(sandbox, *arguments, code=0, **options):
    """As a process of its own, for what depends on being one."""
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


def git(sandbox, *arguments):
    return subprocess.check_output(
        ["git", *arguments], cwd=sandbox.project, env=sandbox.env, text=True
    )

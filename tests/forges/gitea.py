"""A real Gitea on loopback."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import pytest

from tests.forges.github import USERS
from tests.support.tools import INSTALLED

PROGRAM = INSTALLED.parents[1] / "gitea/bin/gitea"
SETTINGS = """\
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$50
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[log]
LEVEL = Error
[cron.update_checker]
ENABLED = false
"""


@contextmanager
def serve(folder):
    if not PROGRAM.exists():
        pytest.skip("gitea is not installed; scripts/check says why it could not install it")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "app.ini").write_text(SETTINGS.format(folder=folder, port=port))
    command = [PROGRAM, "-c", folder / "app.ini"]
    options = {"env": {"PATH": "/usr/bin:/bin", "HOME": str(folder), "USER": "git"}, "cwd": folder}
    server = subprocess.Popen([*command, "web"], stdout=subprocess.DEVNULL, **options)
    try:
        while server.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.05)
        tokens = {}
        for user in USERS:
            words = f"admin user create --username {user} --email {user}@example.com "
            words += "--password Dummy-pass-1 --must-change-password=false --access-token"
            lines = subprocess.check_output([*command, *words.split()], text=True, **options)
            tokens[user] = next(e for e in lines.splitlines() if "token" in e.lower()).split()[-1]
        url = f"http://127.0.0.1:{port}"
        yield SimpleNamespace(kind="gitea", api="/api/v1", url=url, tokens=tokens)
    finally:
        server.kill()
        server.wait()

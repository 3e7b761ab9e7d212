"""A scratch machine: its own HOME, data and project, and an environment built from nothing."""

import asyncio
import json
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path

import psutil

from tests.support import anthropic_api, openai_api

KANNA_LS = str(Path(sys.executable).with_name("kanna-ls"))

CODEX_CONFIG = """\
model_provider = "standin"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
features.unbounded_connection_retries = false

[model_providers.standin]
name = "standin"
base_url = "{url}"
env_key = "STANDIN_KEY"
request_max_retries = 0
stream_max_retries = 0
"""


class Sandbox:
    """`env` makes Claude, OpenRouter and Codex ready, each against a loopback API."""

    def __init__(self, root, anthropic, openrouter, openai):
        self.root = root
        self.anthropic, self.openrouter, self.openai = anthropic, openrouter, openai
        self.home, self.data, self.bin = root / "home", root / "data", root / "bin"
        self.project = self.new_project("project")
        for folder in (self.home / ".claude", self.home / ".codex", self.data, self.bin):
            folder.mkdir(parents=True)
        (self.home / ".codex/config.toml").write_text(CODEX_CONFIG.format(url=openai.url))
        (self.bin / "codex").symlink_to(self.codex_binary)
        (self.bin / "kanna-ls").symlink_to(KANNA_LS)
        # Debian's is a slow shell script, which each start of Codex runs many times.
        (self.bin / "lsb_release").symlink_to(shutil.which("false"))
        self.env = {
            "PATH": f"{self.bin}:/usr/bin:/bin",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "KANNA_LS_HOME": str(self.data),
            "CLAUDE_CONFIG_DIR": str(self.home / ".claude"),
            "ANTHROPIC_BASE_URL": anthropic.url,
            "ANTHROPIC_API_KEY": "sk-ant-dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "OPENROUTER_BASE_URL": f"{openrouter.url}/api",
            "OPENROUTER_API_KEY": "sk-or-dummy",
            "CODEX_HOME": str(self.home / ".codex"),
            "STANDIN_KEY": "dummy",
        }

    @cached_property
    def codex_binary(self):
        import codex_cli_bin

        return Path(codex_cli_bin.__file__).parent / "bin/codex"

    def new_project(self, name):
        """A git root, so that no folder above it counts."""
        project = self.root / name
        (project / ".git").mkdir(parents=True)
        return project

    def api(self, provider):
        return {"claude": self.anthropic, "openrouter": self.openrouter, "codex": self.openai}[
            provider
        ]

    def configure(self, toml):
        (self.data / "config.toml").write_text(toml)

    def keep_in_env_file(self, *names):
        """Returns the setting that names that file."""
        (self.data / "keys.env").write_text("".join(f"{each}={self.env[each]}\n" for each in names))
        return 'env_file = "keys.env"\n'

    def run(self, *arguments, **options):
        """Run `kanna-ls` in the project, to its end."""
        options = {"cwd": self.project, "env": self.env, "timeout": 60, **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        return subprocess.run([KANNA_LS, *arguments], capture_output=True, text=True, **options)

    def host(self):
        """The process of this sandbox's host, or None."""
        with suppress(FileNotFoundError, psutil.NoSuchProcess):
            process = psutil.Process(json.loads((self.data / "host.address").read_text())["pid"])
            if process.environ().get("KANNA_LS_HOME") == str(self.data):
                return process
        return None

    def move_data(self, folder):
        self.data = self.data.rename(folder)
        self.env["KANNA_LS_HOME"] = str(folder)

    def last_request(self, provider="claude"):
        """The conversation that the model was last sent, as JSON."""
        body = self.api(provider).requests[-1]["body"]
        return json.dumps(body.get("messages") or body["input"], ensure_ascii=False)

    async def until(self, holds):
        """For what no message announces, such as a file or a process."""
        async with asyncio.timeout(60):
            while not holds():
                await asyncio.sleep(0.02)

    async def until_ended(self, processes):
        await self.until(lambda: all(has_ended(each, timeout=0.02) for each in processes))

    def log(self):
        path = self.data / "host.log"
        return path.read_text() if path.exists() else ""

    def stop_host(self):
        with suppress(psutil.NoSuchProcess):
            if host := self.host():
                host.terminate()
                if not has_ended(host, timeout=20):
                    host.kill()
                    raise AssertionError("the host did not end on SIGTERM")

    def kill_host(self):
        host = self.host()
        host.kill()
        assert has_ended(host, timeout=20)
        # Its socket answers until its last thread has gone too.
        while self._answers(host.pid):
            time.sleep(0.01)

    def _answers(self, pid):
        address = json.loads((self.data / "host.address").read_text())
        with socket.socket(socket.AF_UNIX) as probe:
            return address["pid"] == pid and probe.connect_ex(address["socket"]) == 0


def has_ended(process, timeout):
    """Wait for a process that is not our child. In a container its zombie may stay."""
    for _ in range(int(timeout / 0.02)):
        try:
            if process.status() == psutil.STATUS_ZOMBIE:
                return True
            process.wait(0.02)
            return True
        except psutil.NoSuchProcess:
            return True
        except psutil.TimeoutExpired:
            continue
    return False


@contextmanager
def open_sandbox(root):
    with ExitStack() as stack:
        apis = (anthropic_api.serve(), anthropic_api.serve(), openai_api.serve())
        sandbox = Sandbox(root.resolve(), *map(stack.enter_context, apis))
        stack.callback(sandbox.stop_host)
        yield sandbox
        # A fault in a background task shows nowhere else.
        assert "Traceback" not in sandbox.log(), sandbox.log()

"""Outside the checkout: installed from a wheel, upgraded from a git URL, and removed."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kanna_ls import __version__

CHECKOUT = Path(__file__).parents[2]
NEWER = "999.0.0"


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


class Installation:
    def __init__(self, root):
        self.root, self.source, self.venv = root, root / "source", root / "venv"
        self.command = (str(self.venv / "bin/kanna-ls"),)
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(CHECKOUT / "kanna_ls", self.source / "kanna_ls", ignore=ignored)
        for name in ("pyproject.toml", "README.md"):
            shutil.copy(CHECKOUT / name, self.source)
        self.uv("venv", "--python", sys.executable, self.venv)

    def uv(self, *arguments):
        run(CHECKOUT / ".tools/uv/bin/uv", *arguments, cwd=self.root)

    def pip(self, *arguments):
        self.uv("pip", *arguments, "--python", self.venv)

    def install_wheel(self):
        self.uv("build", "--wheel", self.source)
        (wheel,) = self.source.glob("dist/*.whl")
        self.pip("install", "--constraints", CHECKOUT / "requirements.lock", wheel)

    def upgrade_from_git(self):
        init = self.source / "kanna_ls/__init__.py"
        init.write_text(init.read_text().replace(__version__, NEWER))
        git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com")
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Newer"]):
            run(*git, *step, cwd=self.source)
        self.pip("install", f"git+{self.source.as_uri()}")


@pytest.mark.timeout(300)
async def test_install_upgrade_and_removal(connect, sandbox):
    installed = Installation(sandbox.root)
    installed.install_wheel()
    old = await connect(command=installed.command)
    old_host = sandbox.host()
    assert old_host.cmdline()[0].startswith(str(installed.venv))
    templates = [*installed.command, "template"]
    assert b"backup" in subprocess.check_output(templates, env=sandbox.env)

    chat = await old.new_chat(permissions="auto")
    job = await chat.arm("check ci spawn @yearly")
    assert (await old.run_now(job))["summary"] == "echo: check ci"
    ticking = await (await old.new_chat()).arm("inline every 1s trigger=date")
    running = await chat.send("[[shell until test -e go; do sleep 0.1; done]] [[say done]]")
    await chat.entry("tool")
    queued = await chat.send("next")

    installed.upgrade_from_git()
    meanwhile = await connect(command=installed.command)
    assert meanwhile.greeting["serverInfo"]["version"] == __version__
    (sandbox.project / "go").touch()
    await old.until(lambda: old.has_ended)
    assert old.said("kanna/host/stopping") == [{"reason": "upgrade"}]
    assert chat.entries(id=running)[0]["state"] == "completed"

    new = await connect(command=installed.command)
    assert new.greeting["serverInfo"]["version"] == NEWER
    assert (await (await new.open_chat(chat.id)).replies(queued))[-1]["text"] == "echo: next"
    assert (await new.run_now(job))["summary"] == "echo: check ci"
    await new.until(lambda: new.runs_of(ticking, "completed"))
    runs = await new.every("kanna/run/list", "runs", jobId=ticking["id"])
    assert "failed" not in {each["status"] for each in runs}

    # The checkout's own relay is older now, and takes nothing over.
    assert (await connect()).greeting["serverInfo"]["version"] == NEWER

    new_host = sandbox.host()
    installed.pip("uninstall", "kanna-ls")
    await sandbox.until_ended([old_host, new_host])
    assert (sandbox.data / "kanna.db").exists()

"""Drives a real editor as a user does: by keys, looking at the screen."""

import json
import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from tests.cli.terminal import until
from tests.support.tools import tool

HERE = Path(__file__).parent
EDITORS = HERE.parents[1] / "editors"
PATIENCE_SECONDS = 60


def jobs_in(sandbox):
    """What the host itself says."""
    listed = sandbox.run("jobs", "--json")
    assert listed.returncode == 0, listed.stderr
    return json.loads(listed.stdout)["jobs"]


def tasks_in(sandbox):
    listed = sandbox.run("tasks", "--json")
    assert listed.returncode == 0, listed.stderr
    return json.loads(listed.stdout)["tasks"]


def leave_tasks_to_review(sandbox, *names):
    """One after the other, so that their order is known. Each writes a file of its name."""
    for name in names:
        text = f"add {name} [[shell echo {name} > {name}]] permissions=auto"
        started = sandbox.run("task", text)
        assert started.returncode == 0, started.stderr
        until(lambda: {it["state"] for it in tasks_in(sandbox)} <= {"review", "done"})


def commit(sandbox, files):
    """Make the project a real repository, whose last commit has these files."""
    for name, text in files.items():
        (sandbox.project / name).parent.mkdir(parents=True, exist_ok=True)
        (sandbox.project / name).write_text(text)
    for arguments in (
        ["init", "--quiet", "--initial-branch=main"],
        ["config", "user.name", "Ada"],
        ["config", "user.email", "ada@example.com"],
        ["add", "."],
        ["commit", "-m", "Start"],
    ):
        git(sandbox, *arguments)


def git(sandbox, *arguments):
    return subprocess.check_output(
        ["git", *arguments], cwd=sandbox.project, env=sandbox.env, text=True
    )


def add_origin(sandbox):
    """Give the project a remote that has its commits. Returns what lists the remote's branches."""
    git(sandbox, "clone", "--quiet", "--bare", ".", sandbox.root / "origin.git")
    git(sandbox, "remote", "add", "origin", sandbox.root / "origin.git")
    git(sandbox, "fetch", "--quiet", "origin")
    return lambda: git(sandbox, "ls-remote", "--heads", "origin")


class Editor:
    def screen(self):
        raise NotImplementedError

    def until(self, condition, what="the condition"):
        deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.02
        while not (result := condition()):
            assert time.monotonic() < deadline, f"Waited in vain for {what}:\n{self.screen()}"
            time.sleep(pause)
            pause = min(pause * 1.5, 0.25)
        return result

    def see(self, pattern):
        return self.until(lambda: re.search(pattern, self.screen()), repr(pattern))

    def see_no(self, pattern):
        self.until(lambda: not re.search(pattern, self.screen()), f"{pattern!r} to go")


class Neovim(Editor):
    def __init__(self, process):
        self._process = process

    def call(self, method, *arguments):
        print(json.dumps([method, *arguments]), file=self._process.stdin, flush=True)
        reply = json.loads(self._process.stdout.readline())
        assert reply["ok"], reply["result"]
        return reply.get("result")

    def lua(self, expression, *arguments):
        return self.call("nvim_exec_lua", f"return {expression}", arguments)

    def type(self, keys):
        """Keys in Vim's notation. Neovim reads them all before it answers the next call."""
        self.call("nvim_input", keys)

    def command(self, line):
        self.type(f"<C-\\><C-n>:{line}<CR>")

    def screen(self):
        return self.lua("Seen.screen()")

    def text(self, filetype):
        return self.lua("Seen.text(...)", filetype)

    def mode(self):
        return self.call("nvim_get_mode")["mode"]

    def go_to(self, filetype, text=""):
        """Put the cursor on the last line of that window which holds `text`."""
        self.until(lambda: text in (self.text(filetype) or "\0") and self.text(filetype), text)
        self.type("<C-\\><C-n>")
        self.lua("vim.api.nvim_set_current_win(Seen.window(...))", filetype)
        lines = self.text(filetype).split("\n")
        self.type(f"{max(n for n, line in enumerate(lines, 1) if text in line)}G")

    def menu(self):
        """The prompt of the open menu, then its items."""
        return self.until(lambda: self.lua("Seen.menu"), "a menu")

    def choose(self, pattern):
        _, *labels = self.menu()
        found = [n for n, label in enumerate(labels, 1) if re.search(pattern, label)]
        assert found, f"{pattern!r} is not in {labels}"
        self.lua("Seen.choose(...)", found[0])

    def choose_and_type(self, pattern, text):
        """For an item that asks for text. Its prompt blocks the call that chooses it."""
        _, *labels = self.menu()
        [index] = [n for n, label in enumerate(labels, 1) if re.search(pattern, label)]
        self.lua(f"vim.schedule(function() Seen.choose({index}) end)")
        self.answer_prompt(text)

    def answer_prompt(self, text):
        self.until(lambda: self.mode() == "c", "a prompt")
        self.type(f"{text}<CR>")

    def notice(self, pattern):
        def shown():
            return [each for each in self.lua("Seen.notices") if re.search(pattern, each)]

        return self.until(shown, f"the notice {pattern!r}")[0]

    def open_chat(self, subcommand=""):
        self.command(f"Kanna {subcommand}")
        self.until(lambda: self.mode() == "i", "Insert mode")
        self.wait_until_attached()

    def wait_until_attached(self):
        self.until(lambda: self.lua("#vim.lsp.get_clients({ bufnr = 0 })"), "the client")

    def send(self, text):
        self.command(f"Kanna send {text.replace('<', '<lt>')}")


@contextmanager
def neovim(sandbox, *arguments):
    command = [tool("nvim"), "--clean", "-l", HERE / "remote.lua", "-u", HERE / "init.lua"]
    with subprocess.Popen(
        [*command, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        cwd=sandbox.project,
        env={**sandbox.env, "PLUGIN": str(EDITORS / "nvim")},
    ) as process:
        editor = Neovim(process)
        yield editor
        messages = editor.lua("vim.fn.execute('messages')")
        assert not re.search(r"stack traceback|\bE\d+:", messages), messages


class Terminal(Editor):
    def __init__(self, sandbox):
        # A relative path, since a socket's may not be long.
        self._tmux = [tool("tmux"), "-u", "-f", "/dev/null", "-S", "tmux.sock"]
        self._options = {"cwd": sandbox.root, "env": sandbox.env, "text": True}

    def tmux(self, *arguments):
        return subprocess.check_output([*self._tmux, *arguments], **self._options)

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def press(self, *keys):
        self.tmux("send-keys", *keys)


@contextmanager
def terminal(sandbox, *command):
    editor = Terminal(sandbox)
    editor.tmux("new-session", "-d", "-x", "140", "-y", "35", "-c", sandbox.project, *command)
    try:
        yield editor
    finally:
        editor.tmux("kill-server")

"""A shell in tmux, in a sandbox's project."""

import os
import re
import subprocess
import tempfile
import time
from contextlib import contextmanager

from tests.support.tools import tool

DEADLINE = float(os.environ.get("KANNA_TEST_PATIENCE", 60))


def until(look, describe=lambda: ""):
    """The first true result of `look`."""
    deadline = time.monotonic() + DEADLINE
    while not (found := look()):
        assert time.monotonic() < deadline, f"waited in vain {describe()}"
        time.sleep(0.04)
    return found


class Terminal:
    def __init__(self, sandbox, socket):
        self._command = [tool("tmux"), "-u", "-f", "/dev/null", "-S", socket]
        self._options = {"env": sandbox.env | {"PS1": "$ "}, "cwd": sandbox.project}

    def tmux(self, *arguments):
        return subprocess.check_output([*self._command, *arguments], text=True, **self._options)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def enter(self, text):
        self.type(text)
        self.press("Enter")

    def paste(self, text):
        self.tmux("set-buffer", "--", text)
        self.tmux("paste-buffer", "-p")

    def text(self, *flags):
        """The scrollback and the screen."""
        return self.tmux("capture-pane", "-p", "-S", "-", *flags)

    def see(self, pattern):
        return until(
            lambda: re.search(pattern, self.text(), re.MULTILINE),
            lambda: f"for {pattern!r} on:\n{self.text()}",
        )

    def see_no_more(self, pattern):
        until(
            lambda: not re.search(pattern, self.text(), re.MULTILINE),
            lambda: f"for {pattern!r} to leave:\n{self.text()}",
        )

    def choose(self, key, *titles):
        """Open a menu with `key`, unless one is open, and go through it by the titles."""
        if key:
            self.press(key)
        for title in titles:
            self.type(self.see(rf"^[❯ ] (\d)\. {title}")[1])

    def chat(self, arguments=""):
        self.enter(f'clear; kanna-ls chat {arguments}; echo "exit $?"')
        self.see_no_more(r"^exit \d")
        self.see(r"^─+\n>\n─+$")


@contextmanager
def open_terminal(sandbox, columns=100, rows=40):
    # pytest's own folders can be too long for a socket's path.
    with tempfile.TemporaryDirectory() as folder:
        terminal = Terminal(sandbox, f"{folder}/tmux")
        terminal.tmux("new-session", "-d", "-x", str(columns), "-y", str(rows), "/bin/sh", "-i")
        try:
            terminal.see(r"^\$$")
            yield terminal
        finally:
            terminal.tmux("kill-server")

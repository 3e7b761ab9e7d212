"""Real Helix in tmux, with only the configuration in editors/helix."""

import re
import shutil
from contextlib import contextmanager

from tests.editors.driving import EDITORS, jobs_in, terminal
from tests.support.tools import tool


@contextmanager
def helix(sandbox, text):
    shutil.copytree(EDITORS / "helix", sandbox.home / ".config/helix")
    (sandbox.project / "team.kanna").write_text(text)
    with terminal(sandbox, tool("hx"), "team.kanna") as editor:
        editor.see("NOR .*team.kanna")
        yield editor


def leave_insert_mode(hx):
    hx.press("Escape")
    hx.see("NOR ")


def act(hx, title):
    """Choose a code action. The menu's items start in the same column, one below another."""
    before = hx.screen().splitlines()
    hx.type(" a")
    found = hx.see(rf"(?m)^(.*?)  ?(?:{title})")
    raise NotImplementedError(before, found)


def test_a_misspelt_line_is_fixed_armed_run_and_paused(sandbox):
    pass

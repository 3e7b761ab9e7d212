"""Real Helix in tmux, with only the configuration in editors/helix."""

import shutil
from contextlib import contextmanager

import pytest

from tests.editors.driving import EDITORS, jobs_in, terminal
from tests.support.tools import tool

pytestmark = pytest.mark.usefixtures("shared_host")


@contextmanager
def helix(sandbox, text):
    shutil.copytree(EDITORS / "helix", sandbox.home / ".config/helix")
    (sandbox.project / "team.kanna").write_text(text)
    with terminal(sandbox, tool("hx"), "team.kanna") as editor:
        editor.see("NOR .*team.kanna")
        yield editor


def act(hx, *menu):
    """Choose the last of these, with which the code actions must start."""
    hx.type(" a")
    hx.see(".*\n.*".join(menu))
    hx.press(*["Down"] * (len(menu) - 1), "Enter")


def test_a_misspelt_line_is_fixed_armed_run_and_paused(sandbox):
    with helix(sandbox, "### nightly\n/cron check ci spwan @yearly\n") as hx:
        hx.see("unknown mode")
        hx.type("j")
        act(hx, "Change “spwan” to “spawn”")
        hx.see("check ci spawn @yearly")
        assert jobs_in(sandbox) == []

        act(hx, "Arm")
        hx.see("armed · next")
        act(hx, "Pause", "Run now")
        hx.see("check ci.* completed: echo: check ci")
        hx.see("last run completed")
        act(hx, "Pause")
        hx.see("paused · last run completed")
        assert "not armed" not in hx.screen()
        [job] = jobs_in(sandbox)
        assert (job["paused"], job["mode"]) == (True, "spawn")

        act(hx, "Resume", "Run now", "Show runs")
        hx.see(f"# Runs of {job['id']}")
        hx.see(": completed · echo: check ci")


def test_a_question_is_answered_and_the_picker_opens_in_a_new_message(sandbox):
    with helix(sandbox, "[[shell touch made]] [[say all done]]\n###\n/cron x spwan @daily\n") as hx:
        hx.see("unknown mode")
        act(hx, "Send")
        hx.see("waiting for your answer, in the code actions")
        act(hx, "Allow — ")
        hx.see("tool result: .* all done")
        assert (sandbox.project / "made").exists()

        hx.type("jo###")
        hx.press("Enter")
        hx.type("/")
        hx.see(r"/clear .*\n.*/compact .*\n.*/cron ")
        assert "folder" not in hx.screen()

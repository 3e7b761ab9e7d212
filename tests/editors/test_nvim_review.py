"""Changes and the inbox in real Neovim, on the real server, git and Claude CLI."""

import re

import pytest

from tests.editors.driving import commit, git, leave_tasks_to_review, neovim

pytestmark = pytest.mark.usefixtures("shared_host")

TRANSCRIPT, JOBS, INBOX = "kanna-chat", "kanna-jobs", "kanna-inbox"
BEFORE = "".join(f"line {number}\n" for number in range(1, 13))


@pytest.fixture
def nvim(sandbox):
    commit(sandbox, {"app.py": BEFORE, "old.txt": "unused\n"})
    with neovim(sandbox) as editor:
        yield editor


def compared(nvim):
    """The first line of each window in diff mode."""
    windows = "vim.tbl_filter(function(win) return vim.wo[win].diff end, vim.api.nvim_list_wins())"
    first_line = "function(win) return vim.fn.getbufoneline(vim.fn.winbufnr(win), 1) end"
    return nvim.lua(f"vim.tbl_map({first_line}, {windows})")


def test_what_a_turn_changed_is_reviewed_and_undone(sandbox, nvim):
    nvim.lua("vim.fn.setqflist(...)", [{"text": "my own list"}])
    nvim.command("edit app.py")
    nvim.command("Kanna permissions auto")
    nvim.see("claude · auto")
    edits = r"sed -i '1s/.*/edited/' app.py; rm old.txt; printf '\0' > blob"
    nvim.send(f"[[shell {edits}; echo x > .gitattributes]]")
    nvim.go_to(TRANSCRIPT, "‹Review›")
    nvim.type("<CR>")
    nvim.choose("Review")
    nvim.until(lambda: compared(nvim) == ["", "x"])
    nvim.see(r"! .*\.gitattributes")
    nvim.type("]q")
    nvim.until(lambda: compared(nvim) == ["line 1", "edited"])
    nvim.type("]q")
    nvim.see("Binary files")
    nvim.go_to("qf", "old.txt")
    nvim.type("<CR>")
    nvim.until(lambda: compared(nvim) == ["unused", ""])

    nvim.lua("vim.fn.appendbufline(...)", str(sandbox.project / "app.py"), "$", "mine")
    nvim.type("u")
    assert "app.py, blob, old.txt" in nvim.menu()[0]
    nvim.choose("Undo")
    assert nvim.menu()[0] == "Unsaved: app.py"
    nvim.choose("Save and undo")
    nvim.see("reverted · 4 files")
    nvim.type("q")
    nvim.until(lambda: nvim.text("python") == BEFORE + "mine")
    assert git(sandbox, "status", "--short") == " M app.py\n"
    assert [each["text"] for each in nvim.lua("vim.fn.getqflist()")] == ["my own list"]


def test_the_inbox_is_cleared_from_the_keyboard(sandbox, nvim):
    nvim.command("Kanna inbox")
    nvim.send("/cron look [[fail 400]] spawn @yearly")
    nvim.go_to(JOBS, "look")
    nvim.type("r")
    nvim.send("[[shell touch made]]")
    # The host is shared, and may hold the open changes of other tests.
    counts = r"1 waiting · \d+ in the inbox"
    nvim.until(lambda: re.match(counts, nvim.lua("require('kanna').statusline()")))

    nvim.command("Kanna close")
    nvim.go_to(INBOX, "waiting for your answer")
    nvim.type("<CR>")
    nvim.choose("Deny$")
    nvim.until(lambda: "waiting for" not in nvim.text(INBOX))
    nvim.go_to(INBOX, "]]” failed")
    nvim.type("<CR>")
    nvim.choose("Run again")
    nvim.see(r"failed \(2×\)")
    nvim.type("dd")
    nvim.until(lambda: "“look" not in nvim.text(INBOX))


def test_applying_an_unproven_change_asks_first(sandbox, nvim):
    nvim.send(
        '/cron [[shell touch test_a.py]] spawn @yearly name=weak worktree verify="ls test_a.py"'
        " permissions=auto"
    )
    nvim.go_to(JOBS, "weak:")
    nvim.type("r")
    nvim.command("Kanna inbox")
    nvim.go_to(INBOX, "unproven · “weak")
    nvim.type("<CR>")
    nvim.choose("Review")
    nvim.see(r"! Unproven: failed before, passes now[\s\S]*added judge")
    nvim.type("a")
    nvim.choose("Apply anyway")
    nvim.until((sandbox.project / "test_a.py").exists)


def test_a_jobs_change_is_branched_reworked_and_applied(sandbox, nvim):
    nvim.send(
        '/cron [[shell sed -i 1d app.py]] spawn @yearly name=trim worktree verify="echo fine"'
        " permissions=auto"
    )
    nvim.go_to(JOBS, "trim:")
    nvim.type("r")
    nvim.command("Kanna inbox")
    nvim.go_to(INBOX, "“trim")
    nvim.type("<CR>")
    nvim.choose("Review")
    nvim.until(lambda: compared(nvim) == ["line 1", "line 2"])
    nvim.see(r"✓ Verified: passes, as before[\s\S]*\nfine")

    nvim.type("gb")
    nvim.answer_prompt("trimmed")
    nvim.see("On the branch trimmed")
    assert git(sandbox, "show", "trimmed:app.py").startswith("line 2")
    git(sandbox, "clone", "-q", "--bare", ".", "../remote")
    git(sandbox, "remote", "add", "origin", "../remote")
    nvim.type("gp")
    nvim.see("Published: pushed to origin/kanna/trim-")
    nvim.type("c")
    nvim.answer_prompt("[[shell sed -i 1d app.py]]")
    nvim.see("‹Allow›")
    nvim.command("Kanna answer")
    nvim.choose("^Allow$")
    nvim.see(r"Change to review: verified · 1 file, \+0 −2")
    assert (sandbox.project / "app.py").read_text() == BEFORE

    nvim.command("Kanna inbox")
    nvim.until(lambda: re.search("“trim.*−2", nvim.text(INBOX)))
    nvim.go_to(INBOX, "“trim")
    nvim.type("a")
    nvim.until(lambda: "“trim" not in nvim.text(INBOX))
    assert (sandbox.project / "app.py").read_text().startswith("line 3")


def test_tasks_are_reviewed_one_after_the_other_and_a_conflict_offers_update(sandbox, nvim):
    leave_tasks_to_review(sandbox, "one", "two", "three")
    commit(sandbox, {"three": "mine\n"})
    nvim.command("Kanna tasks")
    nvim.see("3 to review")
    nvim.go_to("kanna-tasks", "add one")
    nvim.type("<CR>")
    nvim.until(lambda: compared(nvim) == ["", "one"])
    nvim.type("a")
    nvim.see("applied · 1 file")
    nvim.type("]r")
    nvim.until(lambda: compared(nvim) == ["", "two"])
    nvim.type("]r")
    nvim.see(r"U update[\s\S]*no longer merges")
    nvim.type("U")
    nvim.notice("Updating")


def test_a_todo_a_diagnostic_and_a_selection_become_tasks(sandbox, nvim):
    commit(sandbox, {"todo.py": "a = 1  # TODO(ada): set verify=x\nb = 2\n"})
    nvim.command("edit todo.py")
    nvim.command("Kanna task")
    nvim.answer_prompt(" permissions=read")
    nvim.notice("has started")
    problems = [{"lnum": 1, "col": 0, "message": "b is unused"}]
    nvim.lua("vim.diagnostic.set(vim.api.nvim_create_namespace('t'), 0, ...)", problems)
    nvim.type("j")
    nvim.command("Kanna task")
    nvim.answer_prompt(" permissions=read")
    nvim.command("Kanna tasks")
    nvim.see("2 done")
    nvim.see("Do the TODO “set verify=x” in todo.py:1")
    nvim.see("Fix “b is unused” in todo.py:2")
    nvim.type("q")
    nvim.command("1,2Kanna task simplify permissions=read")
    nvim.command("Kanna tasks")
    nvim.see("3 done")
    assert "todo.py:1-2" in str(sandbox.last_request())

"""Reviewing what agents change."""

import re

import pytest

from tests.cli.shell import arm, ask, git, run
from tests.cli.terminal import until

pytestmark = pytest.mark.usefixtures("shared_host")


def test_a_turns_change_is_reviewed_and_undone_in_the_chat(sandbox, repository, terminal):
    file = repository / "a.txt"
    script = r"[[shell printf 'new\033[8m\n' > a.txt]] [[say done]]"
    sent = run(sandbox, "send", "-f", "--permissions", "auto", script)
    assert sent.stdout.endswith("\ndone\n")
    assert "M a.txt (+1 −1)" in sent.stderr
    (change,) = ask(sandbox, "changes", "--project", ".")["changes"]
    assert re.search(rf"{change['id']} .* applied +1 file \+1 −1", run(sandbox, "changes").stdout)
    assert "-old\n+new␛[8m\n" in run(sandbox, "changes", "show", change["id"][7:-2]).stdout

    terminal.chat("--continue")
    terminal.see(r"^± Changed: 1 file")
    terminal.choose("C-o", "Review")
    terminal.see(r"-old\n +\+new")
    terminal.choose(None, "Undo")
    terminal.see(r"Undo restores:\n +modified a.txt")
    assert file.read_text() != "old\n"
    terminal.choose(None, "Undo anyway")
    terminal.see(r"^± Undone")
    assert file.read_text() == "old\n"

    file.write_text("mine\n")
    assert "a.txt" in run(sandbox, "changes", "apply", change["id"], code=1).stderr
    assert file.read_text() == "mine\n"

    terminal.choose("C-o", "Ask for changes")
    terminal.see("What should the agent change")
    terminal.enter("[[say will do]]")
    terminal.see("^● will do")


def test_a_script_must_confirm_publishing_a_turns_ci_file(sandbox, repository):
    script = "[[shell mkdir -p .github/workflows; echo x > .github/workflows/ci.yml]]"
    run(sandbox, "send", "-f", "--permissions", "auto", script)
    (change,) = ask(sandbox, "changes", "--project", ".")["changes"]
    refusal = run(sandbox, "changes", "publish", change["id"], code=1).stderr
    assert re.search(r"ci.yml. A push starts CI[\s\S]*--yes", refusal)
    assert "no remote" in run(sandbox, "changes", "publish", "--yes", change["id"], code=1).stderr


def test_the_chat_asks_before_it_applies_or_publishes_an_unproven_change(
    sandbox, repository, terminal
):
    terminal.chat()
    options = "spawn @yearly worktree permissions=auto name=weak verify='ls test_a.py'"
    terminal.enter(f"/cron [[shell touch test_a.py]] {options}")
    terminal.see("Armed")
    run(sandbox, "jobs", "run", "weak")
    terminal.see("Unproven: failed before, passes now")
    terminal.choose("C-o", "Inbox")
    terminal.choose(None, "unproven")
    terminal.choose(None, "Publish")
    terminal.see("Publish this change")
    terminal.choose(None, "Leave it")
    terminal.see("Nothing was changed")
    terminal.choose("C-o", "Inbox")
    terminal.choose(None, "unproven")
    terminal.choose(None, "Apply")
    terminal.see("Apply this change")
    assert not (repository / "test_a.py").exists()
    terminal.choose(None, "Apply anyway")
    until((repository / "test_a.py").exists)


def test_a_jobs_change_is_shown_amended_branched_and_applied(sandbox, repository):
    arm(
        sandbox,
        '/cron [[shell echo new > a.txt]] spawn @yearly worktree name=fix verify="cat a.txt"'
        " permissions=auto",
    )
    run(sandbox, "jobs", "run", "fix")
    (item,) = until(lambda: ask(sandbox, "inbox", "--project", ".")["items"])
    assert re.search(
        r"verified[\s\S]*output:\n  new[\s\S]*\+new",
        run(sandbox, "inbox", "do", item["id"], "review").stdout,
    )
    first = item["changeId"]
    for listed in (item["id"], item["jobId"][:-2]):
        assert ask(sandbox, "changes", "show", listed)["change"]["id"] == first

    asked = run(
        sandbox,
        "changes",
        "ask",
        first,
        "-f",
        "--permissions",
        "auto",
        "[[shell echo '<<<<<<< x' > b.txt]] [[say added]]",
    )
    assert asked.stdout.endswith("added\n")
    (change,) = ask(sandbox, "changes", "--job", "fix", "--state", "open")["changes"]
    assert "supersede" in run(sandbox, "changes", "apply", first, code=1).stderr.lower()

    assert run(sandbox, "changes", "branch", change["id"], "night").stdout == "night\n"
    assert git(sandbox, "show", "night:b.txt") == "<<<<<<< x\n"
    refusal = run(sandbox, "changes", "apply", change["id"], code=1).stderr
    assert re.search(r"conflict markers\): b.txt[\s\S]*--yes", refusal)
    for verb in ("apply", "publish"):
        assert "--yes" in run(sandbox, "inbox", "do", item["id"], verb, code=1).stderr
    assert ask(sandbox, "changes", "apply", "--yes", change["id"])["change"]["state"] == "applied"
    assert git(sandbox, "status", "--porcelain") == " M a.txt\n?? b.txt\n"
    run(sandbox, "changes", "revert", item["id"])
    assert git(sandbox, "status", "--porcelain") == ""
    assert "Discarded" in run(sandbox, "changes", "discard", change["id"]).stdout


def test_an_ended_jobs_conflict_is_resolved_by_its_agent(sandbox, repository):
    def waiting():
        return ask(sandbox, "changes", "--project", ".", "--state", "open")["changes"]

    # The update's prompt quotes the title, so the scripted model does the same again.
    line = "/cron [[shell echo theirs > a.txt]] spawn @yearly runs=1 worktree permissions=auto"
    job = arm(sandbox, line)
    run(sandbox, "jobs", "run", job)
    until(lambda: job not in run(sandbox, "jobs").stdout)
    [old] = waiting()
    (repository / "a.txt").write_text("mine\n")
    git(sandbox, "commit", "-qam", "Mine")
    assert "no longer merges" in run(sandbox, "changes", "show", old["id"]).stdout
    run(sandbox, "changes", "update", old["id"])
    [new] = until(lambda: [it for it in waiting() if it["id"] != old["id"]])
    run(sandbox, "changes", "apply", new["id"])
    assert (repository / "a.txt").read_text() == "theirs\n"


def test_a_jobs_check_is_tried_on_request(sandbox, repository):
    job = arm(sandbox, "/cron fix it spawn @yearly worktree verify='grep new a.txt'")
    assert "`grep new a.txt` fails now" in run(sandbox, "jobs", "try", job, code=1).stdout
    (repository / "a.txt").write_text("new\n")
    git(sandbox, "commit", "-qam", "Second")
    assert ask(sandbox, "jobs", "try", job)["state"] == "passed"

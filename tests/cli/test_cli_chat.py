"""`kanna-ls chat` in tmux."""

import base64
import json
import re

import pytest

from tests.cli.shell import ask, run
from tests.cli.terminal import open_terminal, until
from tests.editors.driving import add_origin, leave_tasks_to_review

pytestmark = pytest.mark.usefixtures("shared_host")

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
JOB_ROW = r"^◆ cron-\w+ "


def test_a_misspelt_line_is_marked_fixed_armed_run_and_paused(sandbox, terminal):
    terminal.chat()
    terminal.type("/cron check CI every weekday at 9am")
    terminal.see(r"❯ .*spawn.*\n.*inline.*\n.*choose a fix")
    terminal.press("Down", "Tab")
    terminal.see(r"^> /cron check CI inline 0 9 ")
    terminal.press("C-c")
    terminal.type("/cron 🚀 [[say all green]] spwan @yearly")
    terminal.see(r"Tab fixes it: .* spawn @yearly")
    assert "\x1b[4m\x1b[31mspwan\x1b[0m" in terminal.text("-e")
    terminal.press("Tab")
    terminal.see(r"^> /cron .* spawn @yearly\n─+\n◆ .*Jan")
    terminal.press("Enter")
    terminal.see(JOB_ROW + r"in \d")
    (job,) = ask(sandbox, "jobs")["jobs"]

    terminal.choose("C-o", "Run now")
    terminal.see(JOB_ROW + ".* completed")
    terminal.choose("C-o", "Open chat")
    terminal.see(r"^● all green")
    terminal.choose("C-o", "Go back")
    terminal.see(JOB_ROW + r"in \d")

    terminal.press("C-d")
    terminal.see(rf"1 job will keep running[\s\S]*kanna-ls jobs pause {job['id']}[\s\S]*^exit 0")

    terminal.chat("--continue")
    terminal.type("/cron pause ")
    terminal.see(rf"❯ {job['id']}")
    terminal.press("Tab")
    terminal.see(rf"^> /cron pause {job['id']}")
    terminal.press("Enter")
    terminal.see(JOB_ROW + "paused")
    terminal.press("C-o")
    terminal.see(r"\d\. Resume")
    assert not re.search(r"\d\. Pause", terminal.text())
    terminal.press("C-d")
    terminal.see("^exit 0")
    assert "keep running" not in terminal.text()


def test_the_picker_lists_commands_as_they_appear_and_runs_one(sandbox, terminal):
    sandbox.configure('permissions = "read"')
    terminal.chat()
    terminal.see("claude · read")
    terminal.press("BTab")
    terminal.see("^  ask: |claude · ask")
    assert "kanna-ls 0" in terminal.tmux("capture-pane", "-p")

    terminal.type("/")
    terminal.see(r"❯ /clear .*\n  /compact .*\n  /cron ")

    commands = sandbox.home / ".claude/commands"
    commands.mkdir()
    (commands / "greet.md").write_text(
        '---\ndescription: "Say \\e[2Jhello"\nargument-hint: <name>\n---\n[[say Hello $ARGUMENTS]]'
    )
    terminal.see(r"/greet +<name> · Say .*hello")
    terminal.type("gr")
    terminal.see("❯ /greet")
    terminal.press("Enter")
    terminal.see(r"^> /greet\n─+\n  <name> · Say")
    terminal.enter("Ada")
    terminal.see("^● Hello Ada")

    terminal.type("my draft")
    terminal.choose("C-g", "Model")
    terminal.see("type its name")
    terminal.enter("claude-own-model")
    terminal.see(r"^> my draft\n─+\n  claude · claude-own-model · ask")
    terminal.choose("C-g", "Provider", "codex")
    terminal.see("codex · ask")


def test_turns_stream_queue_cancel_and_ask(sandbox, terminal):
    terminal.chat()
    terminal.paste("[[say # Plan\n\n- **one**\n- two]]")
    terminal.press("Enter")
    terminal.see(r"^● Plan\n\n +• one\n +• two")

    terminal.enter("[[sleep 60]]")
    terminal.see(r"^● \.\.\.[\s\S]*Working")
    terminal.enter("[[shell touch made]]")
    terminal.see("queued: ")
    terminal.press("Up", "Up")
    terminal.see(r"^─+\n> \[\[sleep 60")
    terminal.press("Down", "Down")
    terminal.see(r"^─+\n>\n")
    terminal.press("Escape")
    terminal.see(r"Cancelled[\s\S]*Allow .*touch made.*\n❯ 1\. Allow")
    assert not (sandbox.project / "made").exists()
    terminal.type("x")
    terminal.see("erase your draft to answer")
    terminal.press("BSpace", "1")
    terminal.see("^● tool result")
    assert (sandbox.project / "made").exists()
    assert terminal.text().count("? Allow") == 1

    def question(text, many):
        choices = [{"label": each, "description": ""} for each in ("Red", "Green", "Blue")]
        return {"question": text, "header": "Colour", "multiSelect": many, "options": choices}

    questions = {"questions": [question("Which walls?", True), question("Which door?", False)]}
    terminal.enter(f"[[tool AskUserQuestion {json.dumps(questions)}]]")
    terminal.see(r"\[ \] Red")
    terminal.press("Space", "Down", "Down", "Space", "Enter")
    terminal.see(r"❯ 1\. Red")
    terminal.enter("/cron list")
    terminal.see(r"has no jobs.*\n\n\? Which door\?\n❯ 1\. Red")
    terminal.enter("/permissions read")
    terminal.see(r"Permissions: read.*\n\n\? Which door")
    terminal.enter("2 shades of teal")
    terminal.see(r"^● tool result.*\n?.*walls")
    told = sandbox.last_request()
    assert "Red, Blue" in told
    assert "2 shades of teal" in told


@pytest.mark.own_host
@pytest.mark.long
def test_a_narrow_chat_outlives_its_host_and_obeys_no_escape(sandbox, no_login):
    with open_terminal(sandbox, columns=40, rows=16) as terminal:
        terminal.chat()
        terminal.see(r"kanna-ls\s+login")
        title = terminal.tmux("display", "-p", "#{pane_title}")
        terminal.enter(r"""/cron inline every 1s runs=1 trigger="printf '\033]2;mine\007'" """)
        terminal.see("␛]2;mine␇")
        assert terminal.tmux("display", "-p", "#{pane_title}") == title

        terminal.type("/cron li")
        sandbox.kill_host()
        terminal.enter("st")
        terminal.see(r"^> /cron list\n\n◇ ")
        assert terminal.text().count("␛]2;mine␇") == 1

        run(sandbox, "stop")
        terminal.see("The host was stopped")
        run(sandbox, "status", code=1)
        terminal.enter("/cron help")
        terminal.see(r"^> /cron help\n\n◇ ")

        terminal.press("C-c", "C-c")
        terminal.see("^exit 0")


def test_send_draws_cards_and_asks_on_a_terminal(sandbox, terminal):
    terminal.enter("kanna-ls send --follow '/cron inline every 1s trigger=\"echo hi\" runs=1'")
    terminal.see(r"^◆ Armed [\s\S]*\n\n✓ Cron run completed.*\n  └ hi\n\n◇ Ended .*\n\$$")
    assert "Ctrl-O" not in terminal.text()

    terminal.enter("kanna-ls send --follow '[[shell touch made]]'; echo exit $?")
    terminal.see("Answer with a number")
    terminal.enter("deny")
    terminal.see(r"^tool result[\s\S]*^exit 0")

    terminal.enter("clear; kanna-ls send -cf --timeout 3 '[[shell touch made]]'; echo exit $?")
    terminal.see(r"--timeout is up[\s\S]*^exit 124")
    assert not (sandbox.project / "made").exists()


def test_images_are_attached_and_thinking_is_folded(sandbox, terminal):
    image = sandbox.project / "a shot.png"
    image.write_bytes(PNG)
    clipboard = sandbox.bin / "wl-paste"
    clipboard.write_text(f"#!/bin/sh\ncat '{image}'\n")
    clipboard.chmod(0o755)
    terminal.chat()
    terminal.choose("C-g", "Effort", "high")
    terminal.see("high effort")

    terminal.paste(f"'{image}' ")
    terminal.press("C-v")
    terminal.see(r"\+ image a shot.png.*\n\+ image from the clipboard")
    terminal.type("[[think first")
    terminal.paste(f"'{image}' ")
    terminal.see(r"clipboard\n\+ image a shot.png · Ctrl-C removes it")
    terminal.press("C-c")
    terminal.enter(" idea\\")
    terminal.enter("second idea]] [[say a heron]]")
    terminal.see(r"Attached: [\s\S]*shot.png[\s\S]*^✻ Thought .* first idea\n\n● a heron")
    assert sandbox.last_request().count('"image"') == 2
    terminal.choose("C-t", "first idea")
    terminal.see(r"^✻ first idea\n  second idea$")


def test_a_blank_answer_gives_the_keys_back_to_the_choices(sandbox, terminal):
    choices = [{"label": each, "description": ""} for each in ("Red", "Green")]
    item = {"question": "Which door?", "header": "Colour", "multiSelect": False, "options": choices}
    terminal.chat()
    terminal.enter(f"[[tool AskUserQuestion {json.dumps({'questions': [item]})}]]")
    terminal.see(r"❯ 1\. Red")
    terminal.press("Down", "Space")
    terminal.see("Enter sends this as your answer")
    terminal.press("Enter")
    terminal.see(r"❯ 2\. Green|Traceback|Exception")
    assert "Exception" not in terminal.text()
    terminal.press("Enter")
    terminal.see("└ Green")


@pytest.mark.long
@pytest.mark.own_host
def test_refused_messages_return_to_the_draft_in_their_order(sandbox, terminal):
    folder = sandbox.new_project("leaving")
    terminal.enter(f"cd {folder}")
    terminal.chat()
    sandbox.host().suspend()
    try:
        terminal.enter("the first")
        terminal.enter("the second")
        terminal.type("the third")
        terminal.see("^> the third")
        folder.rename(sandbox.root / "moved")
    finally:
        sandbox.host().resume()
    terminal.see(r"^> the first\n +the second\n +the third$")


def test_a_key_that_is_held_down_answers_one_approval(sandbox, terminal):
    terminal.chat()
    terminal.enter("[[shell touch first]] [[shell touch second]]")
    terminal.see(r"❯ 1\. Allow")

    def hold_enter():
        terminal.press("Enter")
        return "? Allow Bash: touch second" in terminal.text()

    until(hold_enter, terminal.text)
    terminal.press("Enter", "Enter")
    terminal.see(r"touch second.*\n❯ 1\. Allow")
    terminal.press("2")
    terminal.see("└ Deny")
    assert [each.name for each in sandbox.project.glob("[fs]*")] == ["first"]


def test_a_denial_has_a_reason_and_its_message_can_be_resent(sandbox, terminal):
    terminal.chat()
    terminal.enter("[[shell touch made]]")
    terminal.see("Tab denies with a reason")
    terminal.type("use")
    terminal.see("Tab makes it your reason")
    terminal.press("Tab")
    terminal.see("tell the agent why")
    terminal.enter(" make")
    terminal.see(r"└ Deny: use make[\s\S]*^● tool result.*\n?.*use make")

    terminal.see_no_more("Working")
    terminal.choose("C-g", "Resume elsewhere")
    until(lambda: re.search(r"--resume [-0-9a-f]{36}$", terminal.text("-J"), re.MULTILINE))
    terminal.choose("C-g", "Edit and resend", r"\[\[shell touch made")
    terminal.see(r"^─+\n> \[\[shell touch made\]\]\n─+")
    assert len(ask(sandbox, "chats", "--project", ".")["chats"]) == 2
    terminal.choose("C-g", "Search")
    terminal.see("Search all chats")
    terminal.enter("made")
    terminal.see("Matches")
    terminal.press("Enter")
    terminal.see(r"━━ The match[\s\S]*touch made")


def test_a_turn_is_steered_and_a_grant_is_taken_back(sandbox, terminal):
    terminal.chat()
    terminal.enter("[[shell sh -c 'until test -e go; do sleep 0.05; done']]")
    terminal.type(terminal.see(r"❯ 1\. Allow[\s\S]*(\d)\. Allow for this chat")[1])
    terminal.see("Ctrl-S steers")
    terminal.type("[[say steered]]")
    terminal.press("C-s")
    terminal.see(r"^> .*say steered\]\]$[\s\S]*^>$")
    (sandbox.project / "go").touch()
    terminal.see(r"Joined the running turn[\s\S]*^● steered")
    terminal.see_no_more("Working")
    (chat,) = ask(sandbox, "chats")["chats"]
    terminal.choose("C-g", chat["grants"][0]["actions"][0]["title"])
    until(lambda: ask(sandbox, "chats")["chats"][0]["grants"] == [])


def test_a_schedule_in_english_is_armed_by_its_ready_answer(sandbox, terminal):
    terminal.chat()
    terminal.type("/cron check CI spawn tomorrow at 3pm")
    terminal.see("reads as")
    terminal.press("Enter")
    terminal.see(r"1\. Run once, tomorrow at 15:00")
    terminal.press("Enter")
    terminal.see(r"Armed cron-")
    assert len(ask(sandbox, "jobs")["jobs"]) == 1


def test_applying_one_task_leads_on_to_the_next_review(sandbox, repository, terminal):
    leave_tasks_to_review(sandbox, "one", "two")
    terminal.chat()
    terminal.press("F2")
    terminal.see(r"Tasks: 2 to review.*\n❯ review +add one")
    terminal.press("Enter")
    terminal.see(r"^\s*\+one[\s\S]*1 of 2 to review")
    terminal.choose(None, "Apply")
    terminal.see(r"^\s*\+two[\s\S]*1 of 1 to review")
    assert (repository / "one").read_text() == "one\n"
    branches = add_origin(sandbox)
    terminal.choose(None, "Publish")
    terminal.see("pushed to")
    assert "refs/heads/kanna/add-two" in branches()

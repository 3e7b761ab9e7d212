"""`kanna-ls chat` in tmux."""

import json

import pytest

from tests.cli.shell import ask, run
from tests.cli.terminal import open_terminal

pytestmark = pytest.mark.usefixtures("shared_host")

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

    press_button(terminal, "Run now")
    terminal.see(JOB_ROW + ".* completed")
    press_button(terminal, "Open chat")
    terminal.see(r"^● all green")
    press_button(terminal, "Go back")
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
    assert ". Pause" not in terminal.text()
    terminal.press("C-d")
    terminal.see("^exit 0")
    assert "keep running" not in terminal.text()


def press_button(terminal, title):
    choose(terminal, "C-o", title)


def choose(terminal, key, *titles):
    terminal.press(key)
    for title in titles:
        terminal.type(terminal.see(rf"^[❯ ] (\d)\. {title}")[1])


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
    choose(terminal, "C-g", "Model")
    terminal.see("type its name")
    terminal.enter("claude-own-model")
    terminal.see(r"^> my draft\n─+\n  claude · claude-own-model · ask")
    choose(terminal, "C-g", "Provider", "codex")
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
    terminal.press("C-c")
    terminal.see(r"Cancelled[\s\S]*Allow .*touch made.*\n❯ 1\. Allow")
    assert not (sandbox.project / "made").exists()
    terminal.press("1")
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
    terminal.enter("2 shades of teal")
    terminal.see(r"^● tool result.*\n?.*walls")
    told = sandbox.last_request()
    assert "Red, Blue" in told
    assert "2 shades of teal" in told


@pytest.mark.own_host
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
    assert not (sandbox.project / "made").exists()

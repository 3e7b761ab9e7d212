"""Chats in real Neovim, on the real server and Claude CLI."""

import json
import re

import pytest

from tests.editors.driving import neovim
from tests.support.client import tool_call

pytestmark = pytest.mark.usefixtures("shared_host")

TRANSCRIPT, COMPOSER = "kanna-chat", "kanna"


@pytest.fixture
def nvim(sandbox):
    with neovim(sandbox) as editor:
        yield editor


def held_until(name):
    """A tool call that lasts until the test creates this file in the project."""
    return f"[[shell until test -e {name}; do sleep 0.05; done]]"


def view_of_transcript(nvim):
    return nvim.lua("vim.api.nvim_win_call(Seen.window(...), vim.fn.winsaveview)", TRANSCRIPT)


def test_the_picker_opens_with_no_completion_plugin(sandbox, nvim):
    commands = sandbox.home / ".claude/commands/team"
    commands.mkdir(parents=True)
    (commands / "code-review.md").write_text("---\ndescription: Read the diff\n---\nReview it.")

    def offered():
        return nvim.lua(
            "vim.tbl_map(function(item) return item.word end, vim.fn.complete_info().items)"
        )

    nvim.open_chat()
    nvim.type("/")
    nvim.until(lambda: {"/cron", "/help", "/team:code-review"} <= {*map(str.strip, offered())})
    assert nvim.text(COMPOSER) == "/"

    nvim.type("team:code-r")
    nvim.until(lambda: len(offered()) == 1)
    nvim.type("<C-n><C-y>")
    assert nvim.text(COMPOSER).strip() == "/team:code-review"

    nvim.type("<C-u>/permissions ed")
    nvim.until(lambda: [word.strip() for word in offered()] == ["edit"])

    (sandbox.project / "notes.md").touch()
    nvim.type("<C-e><C-u>read @no")
    nvim.until(lambda: [word.strip() for word in offered()] == ["@notes.md"])

    nvim.type("<C-e><C-u>/cron check ci sp")
    nvim.until(lambda: [word.strip() for word in offered()] == ["spawn"])

    nvim.type("awn @daily")
    nvim.until(lambda: [word.strip() for word in offered()] == ["@daily"])
    nvim.type("<C-s>")
    nvim.see("Armed cron-")
    assert (nvim.text(COMPOSER), nvim.lua("vim.fn.pumvisible()")) == ("", 0)

    # A second row of jobs makes the transcript shorter, and its end stays in view.
    nvim.send("/cron tidy up spawn @yearly")
    nvim.see("no run .*tidy up")
    nvim.see("Armed cron-.*tidy up")


def test_streaming_follows_the_end_and_leaves_a_scrolled_cursor_alone(sandbox, nvim):
    filler = "<CR>".join(f"line {n}" for n in range(80))
    nvim.open_chat()
    nvim.command("Kanna permissions auto")
    nvim.see("claude · auto")
    nvim.type(f"i{held_until('go')} [[stream 900]] [[say the end]]<CR>{filler}<C-s>")
    nvim.see("● .*until test")
    nvim.see("● running")
    assert nvim.text(COMPOSER) == ""

    nvim.go_to(TRANSCRIPT, "line 20")
    nvim.type("zt$<C-w>p")
    before = view_of_transcript(nvim)
    (sandbox.project / "go").touch()
    nvim.until(lambda: "the end" in nvim.text(TRANSCRIPT))
    nvim.see_no("● running")
    assert view_of_transcript(nvim) == before
    assert "".join(f"{n} " for n in range(900)) in nvim.text(TRANSCRIPT)
    nvim.see(r"▱ \d+% of \d+k")

    nvim.type("i[[stream 900]] [[say back at]] [[say the bottom]]<C-s>")
    nvim.see(r"│the bottom")
    assert nvim.mode() == "i"

    nvim.type(f"{held_until('again')}<C-s>")
    nvim.see("● .*-e again")
    nvim.type("[[say steered]]<M-s>")
    nvim.see("joined the turn")
    (sandbox.project / "again").touch()
    nvim.see_no("● running")

    nvim.type("[[sleep 100]]<C-s>")
    nvim.see(r"│\.\.\.")
    nvim.type("draft<Up><Up>")
    nvim.until(lambda: nvim.text(COMPOSER) == "[[say steered]]")
    nvim.type("<Down><Down>")
    nvim.until(lambda: nvim.text(COMPOSER) == "draft")
    nvim.type("<C-u>first in line<C-s>never mind<C-s>")
    nvim.go_to(TRANSCRIPT, "never mind")
    nvim.type("<CR>")
    nvim.choose("(?i)cancel|withdraw")
    nvim.see("You .* withdrawn")
    nvim.type("Gi")
    nvim.until(lambda: nvim.mode() == "i")
    nvim.type("<C-c>")
    nvim.see("echo: first in line")
    order = r"stopped.*sleep 100.*\.\.\..*withdrawn.*never mind.*│ first in line.*echo: first"
    assert re.search(order, nvim.text(TRANSCRIPT), re.DOTALL)


def test_no_menu_opens_straight_after_an_answer(sandbox, nvim):
    nvim.open_chat()
    nvim.type("[[shell touch first]] [[shell touch second]]<C-s>")
    nvim.see("‹Allow› ‹Deny›")
    nvim.type("<C-s>")
    nvim.menu()
    assert nvim.lua(
        "(function() Seen.choose(1); require('kanna.chat').answer(); return not Seen.menu end)()"
    )
    nvim.see("Allow Bash: touch second")
    assert not (sandbox.project / "second").exists()


def test_questions_are_answered_and_tool_calls_fold(sandbox, nvim):
    nvim.open_chat()
    nvim.type("[[shell touch no]] [[shell touch made; seq 101 103]] [[say done]]<C-s>")
    nvim.see(r"\? waiting")
    nvim.until(lambda: nvim.lua("require('kanna').statusline()").startswith("1 waiting"))
    nvim.see("‹Allow› ‹Deny›")
    nvim.type("not that one<C-s>")
    nvim.choose("Deny, with this as the reason")
    nvim.see("→ Deny: not that one")
    nvim.see("‹Allow for this chat›")
    assert "not that one" in sandbox.last_request()
    nvim.type("<C-s>")
    nvim.choose("Allow for this chat")
    nvim.see("│done")
    assert (sandbox.project / "made").exists()
    nvim.see(r"ask \+\d allowed")
    nvim.command("Kanna grants")
    nvim.choose("touch made")
    nvim.see_no(r"\+\d allowed")

    nvim.see(r"✓ .*touch made.* ▸")
    assert "│    102" not in nvim.screen()
    nvim.go_to(TRANSCRIPT, "✓ ")
    nvim.type("<CR>")
    nvim.see("│    102")

    def question(text, *labels, many):
        options = [{"label": label, "description": "a choice"} for label in labels]
        return {"question": text, "header": "Pick", "options": options, "multiSelect": many}

    questions = [
        question("Which colours?", "red", "green", "blue", many=True),
        question("Which size?", "small", "large", many=False),
    ]
    nvim.send(f"[[tool AskUserQuestion {json.dumps({'questions': questions})}]]")
    nvim.see(r"\? waiting")
    nvim.command("Kanna close")
    nvim.command("Kanna answer")
    for label in ("red", "green", r"\[x\] red", "blue", "Done: green, blue"):
        nvim.choose(label)
    assert nvim.menu()[0] == "Which size?"
    nvim.choose_and_type("Type an answer", "enormous")
    nvim.until(lambda: re.search("tool result:.*green, blue.*enormous", nvim.text(TRANSCRIPT)))


def test_older_pages_load_on_demand(nvim):
    nvim.open_chat()
    for number in range(70):
        nvim.send(f"/cron number {number} {'' if number else 'needle '}spwan @daily")
    nvim.until(lambda: "number 69 spawn" in nvim.text(TRANSCRIPT))
    whole = nvim.text(TRANSCRIPT)

    nvim.command("Kanna close")
    nvim.open_chat()
    nvim.see("number 69 spawn")
    assert "number 0 " not in nvim.text(TRANSCRIPT)
    nvim.go_to(TRANSCRIPT, "loads older messages")
    nvim.type("<CR>")
    nvim.until(lambda: nvim.text(TRANSCRIPT) == whole)
    nvim.see("number 19 spawn")

    nvim.type("gg]]j")
    assert "number 1 spwan" in nvim.lua("vim.fn.getline('.')")

    nvim.open_chat("new")
    nvim.command("Kanna search needle")
    nvim.choose("needle spwan")
    nvim.until(lambda: "needle" in "".join(nvim.lua("vim.fn.getline('.', vim.fn.line('.') + 2)")))


def test_chats_are_picked_renamed_archived_and_deleted(nvim):
    nvim.open_chat()
    nvim.send("/cron check ci spawn @yearly")
    nvim.command("Kanna rename 100% %{nightly}")
    nvim.see(re.escape(" 100% %{nightly}"))
    nvim.see("no run +next in .*check ci")
    nvim.type("ia draft")

    nvim.open_chat("new")
    assert nvim.text(COMPOSER) == ""
    nvim.command("Kanna rename second")
    nvim.see(" second")
    nvim.command("Kanna provider")
    nvim.choose("openrouter")
    nvim.command("Kanna model some/model")
    nvim.command("Kanna permissions")
    nvim.choose("^read")
    nvim.see("openrouter some/model · read")
    nvim.command("Kanna model")
    nvim.choose("provider's default")
    nvim.see("openrouter · read")
    nvim.command("Kanna provider claude")
    nvim.see("claude · read")
    nvim.command("Kanna effort")
    nvim.choose("^high$")
    nvim.see("claude high · read")

    nvim.command("Kanna chats")
    _, newest, older, *_ = nvim.menu()
    assert newest.startswith("second")
    assert ("◆ job" in newest, "◆ job" in older) == (False, True)
    nvim.choose("nightly")
    assert nvim.text(COMPOSER) == "a draft"

    nvim.command("Kanna archive")
    assert "check ci" in nvim.menu()[0]
    nvim.choose("Archive")
    nvim.see("archived")
    nvim.see("paused +check ci")
    nvim.command("Kanna chats archived")
    nvim.choose("nightly")

    nvim.command("Kanna delete")
    assert "check ci" in nvim.menu()[0]
    nvim.choose("Delete")
    nvim.see("New chat")
    nvim.see_no("check ci")
    assert nvim.text(COMPOSER) == "a draft"


def test_what_is_in_the_editor_is_sent_and_a_message_is_resent(sandbox, nvim):
    (sandbox.project / "app.py").write_text('one = 1\ntwo = "```"\nthree = 3\nfour = 4\n')
    quote = 'app.py:2-3\n````python\ntwo = "```"\nthree = 3\n````'
    nvim.command("xmap S <lt>Plug>(kanna-send)")
    nvim.command("edit app.py")
    nvim.type("jVjS")
    nvim.until(lambda: nvim.text(COMPOSER) == quote + "\n" and nvim.mode() == "i")
    nvim.type("why?<C-s>")
    nvim.see("echo: app.py")
    assert json.dumps(f"{quote}\nwhy?")[1:-1] in json.dumps(sandbox.anthropic.requests)

    nvim.lua("vim.fn.setqflist(...)", [{"filename": "app.py", "lnum": 4, "text": "too big"}])
    nvim.command("wincmd t | 1s/1/'unsaved'/")
    nvim.lua(
        "vim.diagnostic.set(vim.api.nvim_create_namespace('lint'), 0, ...)",
        [{"lnum": 2, "col": 0, "message": "odd"}],
    )
    for source in ("file", "nothing", "quickfix", "diagnostics", "file"):
        nvim.command(f"Kanna add {source}")
    nvim.see(re.escape("│ + quickfix (1), diagnostics (1), app.py (unsaved)"))
    nvim.type("[[think hmm]] [[say all read]]<C-s>")
    nvim.see("· Thought ▸")
    nvim.see("│all read")
    for text in ("app.py:4:0: too big", "app.py:3:1: E: odd", "one = 'unsaved'"):
        assert text in sandbox.last_request()

    nvim.see_no("● running")
    nvim.command("Kanna resume")
    nvim.notice("Yanked: .*claude.* --resume")
    nvim.go_to(TRANSCRIPT, "[[think hmm]]")
    nvim.type("<CR>")
    nvim.choose("resend")
    nvim.until(lambda: nvim.text(COMPOSER) == "[[think hmm]] [[say all read]]")
    nvim.see(re.escape("│ + quickfix (1), diagnostics (1), app.py (unsaved)"))
    nvim.see("echo: app.py")
    assert "all read" not in nvim.text(TRANSCRIPT)


def test_open_files_show_what_an_agent_wrote_and_keep_unsaved_changes(sandbox, nvim):
    for name in ("kept.txt", "app.py"):
        (sandbox.project / name).write_text("before\n")
    nvim.command("edit kept.txt | s/before/unsaved/ | split app.py")
    nvim.open_chat()
    nvim.command("Kanna permissions auto")
    nvim.see("claude · auto")
    nvim.type("i[[shell echo by the agent | tee kept.txt app.py]]<C-s>")
    nvim.until(lambda: nvim.text("python") == "by the agent")
    assert (nvim.text("text"), nvim.mode()) == ("unsaved", "i")
    nvim.notice("kept.txt changed on disk, and its buffer is unsaved")
    nvim.lua("vim.cmd('normal! zz')")  # as when the transcript scrolls
    assert not nvim.lua("vim.o.showmode"), "the mode's name would cover the warning"

    write = tool_call("Write", file_path=str(sandbox.project / "new.md"), content="-- one\n")
    nvim.send(f"{write} [[say see found.lua:2]]")
    nvim.see(r"✓ .*new.md \+1 -0 ▸")
    nvim.type("<Esc>")
    nvim.until(lambda: nvim.lua("vim.o.showmode"))
    (sandbox.project / "found.lua").write_text("first\nsecond\n")
    nvim.see("│see found.lua")
    nvim.go_to(TRANSCRIPT, "see found.lua")
    nvim.type("wgF")
    nvim.until(lambda: nvim.lua("vim.fn.getline('.')") == "second")


@pytest.mark.own_host
def test_it_reconnects_with_the_draft_and_stays_away_after_a_stop(sandbox, nvim):
    def notices_when_lost_during(*commands):
        lost = sandbox.host()
        lost.suspend()
        for command in commands:
            nvim.command(command)
        nvim.mode()  # It has read the keys.
        sandbox.kill_host()
        nvim.until(lambda: (host := sandbox.host()) and host.pid != lost.pid)
        nvim.wait_until_attached()
        return nvim.lua("Seen.notices")

    nvim.open_chat()
    # An empty chat that comes into sight asks whether its provider is ready. The user did not.
    assert notices_when_lost_during("Kanna toggle", "Kanna toggle") == []

    nvim.send("/cron check ci spawn @yearly")
    nvim.see("no run +next in .*check ci")
    nvim.until(lambda: "‹Pause›" in nvim.text(TRANSCRIPT), "the card")
    transcript = nvim.text(TRANSCRIPT)
    (notice,) = notices_when_lost_during("Kanna send /cron half a thought")
    assert "was lost" in notice
    nvim.type("A spwan @daily")
    nvim.see("unknown mode")
    draft = "/cron half a thought spwan @daily"
    assert (nvim.text(COMPOSER), nvim.text(TRANSCRIPT)) == (draft, transcript)

    assert sandbox.run("stop").returncode == 0
    nvim.see("host stopped")
    nvim.see("offline +check ci")
    nvim.until(lambda: nvim.lua("#vim.lsp.get_clients()") == 0)
    nvim.command("tabnew | tabclose | sleep 1")
    assert sandbox.run("status").returncode != 0
    assert nvim.lua("require('kanna').statusline()") == "kanna stopped"

    nvim.type("<CR>")
    nvim.see("‹Use the fix›")
    assert nvim.lua("Seen.notices") == [notice]


def test_a_message_that_cannot_be_sent_goes_back_to_the_composer(sandbox, nvim):
    nvim.lua("require('kanna').setup(...)", {"project": str(sandbox.root / "a & b")})
    nvim.open_chat("new")
    nvim.type("/cron list<C-s>")
    nvim.notice("a & b")
    nvim.until(lambda: nvim.text(COMPOSER) == "/cron list")

    sandbox.new_project("a & b")
    nvim.type("<C-s>")
    nvim.see("## You")
    assert nvim.text(COMPOSER) == ""

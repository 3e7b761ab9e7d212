"""Jobs in real Neovim, on the real server and Claude CLI."""

import re

import pytest

from tests.editors.driving import jobs_in, neovim

pytestmark = pytest.mark.usefixtures("shared_host")

TRANSCRIPT, COMPOSER, JOBS = "kanna-chat", "kanna", "kanna-jobs"


@pytest.fixture
def nvim(sandbox):
    with neovim(sandbox) as editor:
        yield editor


def test_a_misspelt_line_is_fixed_armed_run_and_paused(sandbox, nvim):
    nvim.open_chat()
    nvim.type("/cron check ci spawn every weekday at 9am")
    nvim.see("Friday")  # the last word of a message that is wider than the window
    nvim.type("<C-u>/cron check ci spwan every 2s")
    nvim.see("unknown mode")
    nvim.type("<Esc>gra")
    nvim.choose("spawn")
    nvim.until(lambda: nvim.text(COMPOSER) == "/cron check ci spawn every 2s")
    nvim.see("(?i)every 2 seconds")

    nvim.type("<CR>")
    nvim.until(lambda: re.search("(?m)^✓ .*check ci", nvim.text(TRANSCRIPT)), "a completed run")
    nvim.go_to(JOBS, "check ci")
    nvim.type("p")
    nvim.see("paused +check ci")
    [job] = jobs_in(sandbox)
    assert (job["paused"], job["mode"]) == (True, "spawn")

    nvim.until(lambda: not re.search("(?m)^[●○] ", nvim.text(TRANSCRIPT)), "the cards to change")
    nvim.go_to(TRANSCRIPT, "✓ ")
    nvim.type("<CR>")
    nvim.choose("Open chat")
    nvim.see("## Job")
    nvim.see("│echo: check ci")

    nvim.command("Kanna chats")
    _, own, start, *_ = nvim.menu()
    assert (own.startswith("check ci  "), start) == (True, "Start a chat")
    nvim.choose("jobs spawned")
    assert nvim.menu()[1].startswith("↳ check ci")


def test_a_card_offers_its_fix_and_a_job_is_edited_without_losing_the_draft(sandbox, nvim):
    nvim.open_chat()
    nvim.type("/cron check ci spawn every 30min<C-s>")
    nvim.go_to(TRANSCRIPT, "‹Use the fix›")
    nvim.type("<CR>")
    nvim.choose("Use the fix")
    first = nvim.see(r"in (\d+m \d+s) +check ci")[1]
    nvim.see(rf"in (?!{first})\d+m \d+s +check ci")
    assert "next job in " in nvim.lua("require('kanna').statusline()")
    [job] = jobs_in(sandbox)

    nvim.type("ia draft")
    nvim.go_to(JOBS, "check ci")
    nvim.type("e")
    nvim.until(lambda: nvim.text(COMPOSER) == job["editLine"])
    nvim.type("<Esc>ccanother")
    nvim.go_to(JOBS, "check ci")
    nvim.type("e")
    nvim.until(lambda: nvim.text(COMPOSER) == job["editLine"])
    nvim.command("s/30m/5h")
    nvim.type("<CR>")
    nvim.see(r"in \dh \d+m +check ci")
    assert nvim.text(COMPOSER) == "a draft\nanother"
    assert [(each["id"], each["schedule"]) for each in jobs_in(sandbox)] == [
        (job["id"], "every 5h")
    ]


def test_the_jobs_buffer_lists_every_project_and_controls_each_job(sandbox, nvim):
    other = sandbox.new_project("other")
    nvim.command("Kanna jobs")
    nvim.see("No jobs")
    for project, word in ((sandbox.project, "here"), (other, "there")):
        line = f'/cron inline @yearly trigger="echo {word}"'
        assert sandbox.run("send", line, cwd=project).returncode == 0
    nvim.until(lambda: "echo there" in nvim.text(JOBS))
    assert re.fullmatch(".*/other\n.*echo there.*\n\n.*/project\n.*echo here.*", nvim.text(JOBS))

    nvim.go_to(JOBS, "echo here")
    nvim.type("p")
    nvim.see("paused +.*echo here")
    nvim.type("p")
    nvim.see_no("paused")
    nvim.type("r")
    nvim.see("✓ completed .*echo here")

    nvim.type("R")
    nvim.see("Runs of .*echo here")
    nvim.see(r"\d\d:\d\d:\d\d  ✓ completed")
    nvim.type("-")
    nvim.go_to(JOBS, "echo there")
    nvim.type("dd")
    nvim.choose("Remove")
    nvim.see_no("echo there")
    assert [job["project"] for job in jobs_in(sandbox)] == [str(sandbox.project)]


def test_a_run_is_stopped_and_its_job_removed(sandbox, nvim):
    nvim.send('/cron inline @yearly name=slow trigger="sleep 600"')
    nvim.see("Armed")
    nvim.command("Kanna close")
    nvim.command("Kanna jobs")
    nvim.go_to(JOBS, "slow:")
    nvim.type("r")
    nvim.see("○ queued")
    nvim.type("s")
    nvim.see_no("○ queued")
    nvim.type("r")
    nvim.see("○ queued")
    nvim.type("dd")
    nvim.choose("and stop its run")
    nvim.see("No jobs")
    nvim.command("Kanna runs")
    nvim.until(lambda: len(re.findall("(stopped|cancelled) .*slow", nvim.text("kanna-runs"))) == 2)


def test_a_kanna_file_attaches_by_itself_and_arms_by_a_code_action(sandbox):
    text = "### nightly\n/cron check ci spwan @yearly\n###\n/clear\n"
    (sandbox.project / "team.kanna").write_text(text)
    with neovim(sandbox, "team.kanna") as nvim:
        nvim.see("unknown mode")
        nvim.command("lua vim.lsp.codelens.enable()")
        nvim.see("Send")
        nvim.type("jgra")
        nvim.choose("spawn")
        nvim.see("Arm")
        nvim.see_no("unknown mode")
        assert jobs_in(sandbox) == []
        nvim.type("gra")
        nvim.choose("^Arm")
        nvim.see("· armed · next")
        nvim.see("Pause")
        nvim.type("gra")
        nvim.choose("Show runs")
        nvim.see("No runs yet")
        nvim.type("qGgra")
        nvim.choose("Send")
        nvim.see("││ /clear")


def test_findings_show_in_ordinary_buffers_with_their_action(sandbox, nvim):
    (sandbox.project / "app.py").write_text("one = 1\ntwo = 3\n")
    found = sandbox.project / "found"
    found.write_text("app.py:2:7: two is not three\n")

    def marks(editor):
        return editor.lua(
            "vim.tbl_map(function(d) return { d.lnum, d.message } end, vim.diagnostic.get(0))"
        )

    nvim.command("edit app.py")
    nvim.send('/cron inline @yearly trigger="cat found" on=always to=problems')
    nvim.go_to(JOBS, "cat found")
    nvim.type("r")
    nvim.go_to("python")
    assert nvim.until(lambda: marks(nvim)) == [[1, "two is not three"]]

    with neovim(sandbox) as next_morning:
        next_morning.command("doautocmd UIEnter")
        next_morning.until(lambda: next_morning.lua("#vim.diagnostic.get()"))
        next_morning.command("edit app.py")
        assert marks(next_morning) == [[1, "two is not three"]]
        next_morning.type("jgra")
        next_morning.choose("(?i)fix")
        next_morning.until(lambda: "two is not three" in (next_morning.text(TRANSCRIPT) or ""))

    found.write_text("all is well\n")
    nvim.go_to(JOBS, "cat found")
    nvim.type("r")
    nvim.go_to("python")
    nvim.until(lambda: not marks(nvim))


def test_a_pop_up_is_shown_and_its_actions_are_offered(nvim):
    nvim.send('/cron inline @yearly trigger="echo the disk is full" to=notify')
    nvim.go_to(JOBS, "echo")
    nvim.type("r")
    nvim.command("Kanna close")
    nvim.notice(r"disk is full.* \(:Kanna news\)")
    nvim.command("Kanna news")
    nvim.choose("disk is full")
    nvim.choose("Open chat")
    nvim.see("## You")

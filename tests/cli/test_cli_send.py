import json
import re
import signal
import subprocess

import pytest

from tests.cli.shell import arm, ask, run, spawn, started
from tests.cli.terminal import until

pytestmark = pytest.mark.usefixtures("shared_host")


@pytest.mark.own_host
def test_a_job_prints_its_results_and_ends_with_no_login(sandbox, no_login):
    line = "/cron inline every 1s trigger='echo >> runs; grep -c ^ runs' runs=3"
    done = run(sandbox, "send", "--follow", line)

    assert re.findall(r"(?m)^\d+$", done.stdout) == ["1", "2", "3"]
    assert "After a reboot" in done.stdout
    assert ask(sandbox, "jobs") == {"jobs": []}
    assert sandbox.anthropic.requests == []

    refused = run(sandbox, "send", "--follow", "hello", code=1)
    assert "kanna-ls login" in refused.stderr
    assert refused.stdout == ""


def test_a_turn_prints_its_answer_and_the_next_continues_it(sandbox):
    first = spawn(sandbox, "send", "--follow", "[[say Remember 42]]")
    assert first.stdout == "Remember 42\n"

    piped = "\ufeffline one\r\nline two\r\n"
    second = run(sandbox, "send", "--continue", "--follow", "--json", "-", input=piped)
    ids, *entries = map(json.loads, second.stdout.splitlines())
    assert ids["chatId"] in first.stderr
    assert [(each["kind"], each["text"], each["state"]) for each in entries] == [
        ("assistant", "echo: line one\nline two", "done"),
        ("user", "line one\nline two", "completed"),
    ]
    assert "Remember 42" in json.dumps(sandbox.anthropic.requests[-1]["body"]["messages"])

    both = run(sandbox, "send", "-cf", "review this", "-", input="+a\r\n-b\r\n")
    assert both.stdout == "echo: review this\n\n+a\n-b\n"


def test_an_escape_in_an_answer_is_printed_and_exported_as_text(sandbox):
    escaped = run(sandbox, "send", "-f", "[[say a\x1b]0;title\x07b]]")
    assert escaped.stdout == "a␛]0;title␇b\n"
    exported = run(sandbox, "export", "--chat", escaped.stderr.split()[1]).stdout
    assert "a␛]0;title␇b" in exported
    assert "\x1b" not in exported


def test_a_turn_that_fails_or_is_stopped_says_so_and_holds_up_no_other(sandbox):
    failed = run(sandbox, "send", "-f", "[[fail 500]]", code=1).stderr
    assert "500" in failed
    chat = ("--chat", failed.split()[1])

    with started(sandbox, "send", *chat, "-f", "[[sleep 60]]") as sending:
        assert sending.stdout.read(1) == "."
        sending.send_signal(signal.SIGINT)
        assert sending.wait() == 130

    late = run(sandbox, "send", *chat, "-f", "--timeout", "1", "[[sleep 60]]", code=124)
    assert "--timeout" in late.stderr
    run(sandbox, "send", *chat, "[[sleep 60]]")
    assert "Stopped the turn" in run(sandbox, "chats", "cancel", chat[1]).stdout
    assert run(sandbox, "send", *chat, "-f", "not held up").stdout == "echo: not held up\n"


def test_a_question_exits_3_and_is_answered_by_a_command(sandbox):
    waiting = run(sandbox, "send", "-f", "[[shell touch made]]", code=3)
    chat_id = waiting.stderr.split()[1]
    assert f"kanna-ls chat --chat {chat_id}" in waiting.stderr
    assert not (sandbox.project / "made").exists()
    assert [each["status"] for each in ask(sandbox, "chats")["chats"]] == ["waiting"]

    prefix = chat_id.removeprefix("chat-")[:-3]
    assert re.search(r"touch made.*\n +1\. Allow", run(sandbox, "chats", "answer", prefix).stdout)
    run(sandbox, "chats", "answer", prefix, "allow")
    assert "No question" in run(sandbox, "chats", "answer", prefix, "1", code=1).stderr
    run(sandbox, "send", "--chat", prefix, "-f", "after the answer")
    assert (sandbox.project / "made").exists()


def test_piped_input_is_never_read_unasked(sandbox):
    script = "printf 'a\\nb\\n' | while read x; do kanna-ls send '/cron list'; echo got $x; done"
    done = subprocess.run(
        script, shell=True, cwd=sandbox.project, env=sandbox.env, capture_output=True, text=True
    )
    assert re.findall("got .", done.stdout) == ["got a", "got b"]
    assert done.stderr.count("piped input was not sent") == 1
    run(sandbox, "send", "two", "words", code=2)


def test_chats_are_managed_by_a_prefix_and_spawned_ones_stay_out_of_the_way(sandbox):
    job = arm(sandbox, "/cron [[say hi]] spawn @yearly")
    (own,) = (each["id"] for each in ask(sandbox, "chats")["chats"])
    run(sandbox, "jobs", "run", job)
    (spawned,) = until(lambda: [c["id"] for c in ask(sandbox, "chats")["chats"] if c["jobId"]])
    assert spawned not in run(sandbox, "chats").stdout
    assert spawned in run(sandbox, "chats", "--spawned").stdout

    run(sandbox, "send", "/cron list")
    assert ask(sandbox, "send", "--continue", "/cron help")["chatId"] == own

    assert "could be" in run(sandbox, "chats", "archive", own[:7], code=1).stderr
    assert ask(sandbox, "chats", "rename", own[:-2], "my", "jobs")["chat"]["title"] == "my jobs"
    run(sandbox, "chats", "archive", own[:-2])
    assert "my jobs" in run(sandbox, "chats", "--archived").stdout
    assert ask(sandbox, "chats", "unarchive", own)["chat"]["archived"] is False
    assert "--yes" in run(sandbox, "chats", "delete", own, code=1).stderr
    run(sandbox, "chats", "delete", own, "--yes")
    assert ask(sandbox, "jobs") == {"jobs": []}


def test_what_cannot_be_sent_fails_with_the_cause(sandbox):
    assert "empty" in run(sandbox, "send", " ", code=1).stderr
    assert "chat-none" in run(sandbox, "send", "--chat", "chat-none", "hi", code=1).stderr
    assert "gpt" in run(sandbox, "send", "--provider", "gpt", "hi", code=1).stderr
    assert "no chat" in run(sandbox, "send", "--continue", "hi", code=1).stderr
    assert "1,000,000" in run(sandbox, "send", "-", input="x" * 5_000_000, code=1).stderr
    assert "needs a terminal" in run(sandbox, "chat", code=1).stderr
    assert ask(sandbox, "chats")["chats"] == []

    for follow in ([], ["--follow"]):
        misspelt = run(sandbox, "send", *follow, "/cron check ci spwan @daily", code=1)
        assert "/cron check ci spawn @daily" in misspelt.stderr
    run(sandbox, "send", "/cron pause cron-00000000", code=1)
    assert sandbox.anthropic.requests == []


def test_following_a_job_tells_how_it_ended(sandbox):
    sandbox.configure('[jobs]\ntrigger_timeout = "1s"')
    failing = "/cron inline every 1s trigger='sleep 30' runs=1"
    assert "failed" in run(sandbox, "send", "--follow", failing, code=1).stdout.lower()

    line = r"""/cron inline every 1s trigger="printf 'tick \033[2J'" """
    with started(sandbox, "send", "--follow", line) as following:
        assert any("tick ␛[2J" in each for each in following.stdout)
        following.send_signal(signal.SIGINT)
        _, said = following.communicate()
    (job,) = ask(sandbox, "jobs")["jobs"]
    assert following.returncode == 130
    assert f"kanna-ls jobs pause {job['id']}" in said


def test_jobs_are_listed_and_managed_across_projects(sandbox):
    other = sandbox.new_project("other")
    here = arm(sandbox, "/cron inline @daily trigger='echo fine'")
    there = arm(sandbox, "/cron check ci spawn @yearly", cwd=other)

    listed = run(sandbox, "jobs").stdout
    assert re.search(rf"{other}\n.*\n{there} .* spawn .* check ci\n\n.*project\n.*\n{here}", listed)
    assert [job["id"] for job in ask(sandbox, "jobs", "--project", ".")["jobs"]] == [here]

    assert run(sandbox, "jobs", "pause", here[5:12]).stdout.startswith(f"Paused {here}")
    assert [job["id"] for job in ask(sandbox, "jobs", "pause", "--all")["jobs"]] == [there]
    assert ask(sandbox, "jobs", "resume", there)["job"]["paused"] is False

    fired = ask(sandbox, "jobs", "run", here)["run"]
    assert [each["id"] for each in ask(sandbox, "jobs", "runs", here)["runs"]] == [fired["id"]]
    run(sandbox, "jobs", "remove", here)
    assert "STATUS" in run(sandbox, "jobs", "runs", here).stdout

    assert here in run(sandbox, "jobs", "resume", here, code=1).stderr
    run(sandbox, "jobs", "pause", code=2)


def test_scripts_get_the_answer_alone_unless_they_ask_for_more(sandbox):
    (sandbox.project / "notes.txt").write_text("one\ntwo\nthree\n")
    script = "[[think a hunch]] [[say a heron]]"
    plain = run(sandbox, "send", "-f", "--effort", "high", "-a", "notes.txt:2-2", script)
    assert plain.stdout == "a heron\n"
    assert "Thinking: a hunch" in plain.stderr
    assert "two" in sandbox.last_request()

    def kinds(*flags):
        lines = run(sandbox, "send", "-c", "-f", "--json", *flags, script).stdout.splitlines()
        return [json.loads(line)["kind"] for line in lines[1:]]

    assert kinds() == ["assistant", "user"]
    assert kinds("--verbose") == ["thinking", "assistant", "user"]

    match = ask(sandbox, "chats", "--search", '"heron')["matches"][0]
    assert match["entryId"] in run(sandbox, "chats", "--search", "heron").stdout
    assert re.search(
        r"claude · high[\s\S]*--resume", run(sandbox, "chats", "show", match["chatId"]).stdout
    )

    run(
        sandbox,
        "send",
        "-c",
        "--permissions",
        "auto",
        "[[shell touch began; until test -e go; do sleep 0.05; done]]",
    )
    until((sandbox.project / "began").exists)
    with started(sandbox, "send", "-c", "-f", "--steer", "[[say steered]]") as steering:
        assert "Chat:" in steering.stderr.readline()
        (sandbox.project / "go").touch()
        assert "steered" in steering.communicate()[0]
    assert steering.returncode == 0


def test_a_line_that_the_host_answers_itself_exits_as_it_turned_out(sandbox):
    asked = run(sandbox, "send", "/cron check CI spawn every weekday at 9am", code=3)
    assert "/cron check CI spawn 0 9 * * 1-5" in asked.stderr
    sandbox.env["TZ"] = "Asia/Tokyo"
    for _ in range(2):
        run(sandbox, "send", "/cron check CI spawn 0 9 * * 1-5")
    assert [job["timezone"] for job in ask(sandbox, "jobs")["jobs"]] == ["Asia/Tokyo"]
    assert (
        "/cron check CI spawn every 5m" in run(sandbox, "send", "/loop 5m check CI", code=1).stderr
    )
    assert sandbox.anthropic.requests == []
    chat_id, said = run(sandbox, "send", "/permissions read").stdout.splitlines()
    assert said.startswith("Permissions: read")
    assert "/undo" in run(sandbox, "send", "/help").stdout
    assert run(sandbox, "send", "-c", "/cost").stdout.startswith(chat_id)
    assert "Try: /effort high" in run(sandbox, "send", "-c", "/effort hgh", code=1).stderr
    assert sandbox.anthropic.requests == []
    assert "/cost shows" in run(sandbox, "send", "/usage").stderr

"""The parts of the terminal that need no host."""

import json
import re
import socket

import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from kanna_ls.clients.answers import read_answer
from kanna_ls.clients.chat import cards
from kanna_ls.clients.chat.lines import ansi
from kanna_ls.clients.chat.transcript import EntryChunk, Transcript
from kanna_ls.clients.cli.reports import TextReporter
from kanna_ls.clients.client import HostClient, result_of
from kanna_ls.clients.output import ClientError, escape_controls
from kanna_ls.model.limits import one_line
from kanna_ls.server.wire.chats import Choice, Entry, PlanStep, QuestionItem, Tool

FRAGMENTS = [
    *("word ", "\n", "\n\n", "# ", "- ", "1. ", "> ", "```\n", "`", "**", "| a | b |\n", "|-|-|\n"),
    *(
        "\x1b]0;title\x07",
        "\x1b[2J",
        "\x9b2J",
        "\x01",
        "\r",
        "&#27;[2J",
        "[a](b%1Bc)",
        "日本",
        "\t",
    ),
]
markdown = st.lists(st.sampled_from(FRAGMENTS), max_size=20).map("".join)


def entry(text, kind="assistant", format="markdown", **fields):
    return Entry("entry-1", 1, kind, "2027-01-01T00:00:00+00:00", text, format, [], **fields)


def drawn(pieces, width=40):
    return [line.plain.rstrip() for piece in pieces for line in cards.draw(piece, width)]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[31mred\x1b[0m", "red"),
        ("\x1b]52;c;aGk=\x07", "␛]52;c;aGk=␇"),
        ("rm -rf x\recho hi", "rm -rf x␍echo hi"),
        ("one\r\ntwo\tthree", "one\ntwo\tthree"),
        ("\x9b2J \u202egpj.exe", "�2J �gpj.exe"),
        ("\x1b\x1b[m[2J", "␛[2J"),
    ],
)
def test_control_characters_are_shown_and_not_obeyed(text, shown):
    assert escape_controls(text) == shown


@settings(max_examples=80)
@given(markdown, st.sampled_from(["markdown", "plain"]), st.integers(12, 60))
def test_a_card_fits_the_screen_and_holds_no_escape_but_our_styles(text, format, width):
    styled = ansi(cards.draw(EntryChunk(entry(text, format=format)), width))
    for line in re.sub(r"\x1b\[[0-9;]*m", "", styled).split("\n"):
        assert not re.search(r"[\x00-\x1f\x7f-\x9f]", line)
        assert cell_len(line) <= width


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a List<String> of <b>", "a List<String> of <b>"),
        ("[the docs](https://example.org)", "the docs (https://example.org)"),
        ("![chart](a.png)", "chart (a.png)"),
        ("[1]: https://example.org", "[1]: https://example.org"),
        ("[bold]x[/bold] :smile:", "[bold]x[/bold] :smile:"),
    ],
)
def test_markdown_leaves_nothing_out(text, expected):
    assert drawn([EntryChunk(entry(text))]) == ["", f"● {expected}"]


@pytest.mark.parametrize("step", [1, 7, 1000])
def test_a_streamed_answer_looks_like_one_that_came_whole(step):
    text = "# Plan\n\nFirst.\n\n1. one\n\n2. two\n\n```py\na = 1\n\nb = 2\n```\n\n- x\n\nLast."
    transcript, printed = Transcript(), []
    transcript.put(entry("", state="streaming"))
    for at in range(0, len(text), step):
        transcript.append("entry-1", text[at : at + step])
        printed += transcript.take_finished()
    assert printed
    transcript.put(entry(text, state="done"))
    assert drawn(printed + transcript.take_finished()) == drawn([EntryChunk(entry(text))])


@pytest.mark.parametrize("command", ["echo " + "word " * 200 + "; rm last", "true #\nrm last"])
def test_a_command_is_drawn_whole_and_its_output_unfolds(command):
    output = "\n".join(f"line {n}" for n in range(50))
    tool = Tool("Bash", one_line(f"Bash: {command}"), "completed", command, output, None, [])
    called = entry("", "tool", tool=tool)
    folded, whole = ("\n".join(drawn([EntryChunk(called, whole=each)])) for each in (False, True))
    assert re.search(r"[;\n]\s+rm\s+last", folded)
    assert "46 more lines · Ctrl-T" in folded
    assert "line 49" in whole


def test_send_prints_a_command_that_is_told_after_its_tool(capsys):
    report = TextReporter(verbose=False)
    for title, status in [("bash", "running"), ("make", "running"), ("make", "completed")]:
        report.show(entry("", "tool", tool=Tool("Shell", title, status, title, "", None, [])))
    assert capsys.readouterr().err == "* bash\n* make\n"


def test_a_withdrawn_message_looks_unlike_a_stopped_one():
    def message(id, **fields):
        return evolve(entry(id, "user"), id=id, **fields)

    transcript = Transcript()
    transcript.put(message("first", state="running", place=1))
    transcript.put(message("second", state="queued", place=2**50))
    transcript.put(message("second", state="cancelled", place=2, withdrawn=True))
    transcript.put(evolve(entry("answer", "assistant", state="done", place=1), id="answer"))
    transcript.put(message("first", state="cancelled", place=1))
    shown = "\n".join(drawn(transcript.take_finished(), width=80))
    assert re.search(r"first\s+● answer\s+Cancelled: .*has.*\s+> second\s+└ Withdrawn: ", shown)


def test_an_armed_card_is_not_printed_again_for_its_trial():
    transcript = Transcript()
    for trial in ("Trying…", "It passes."):
        transcript.put(entry(f"Armed\nDaily.\n{trial}", "cronArmed", job_id="cron-a"))
    first, second = (each.entry.text for each in transcript.take_finished())
    assert (first, second) == ("Armed\nDaily.\nTrying…", "cron-a: It passes.")


def test_a_plan_is_printed_once_as_its_turn_leaves_it():
    def plan(status):
        steps = [PlanStep("Read", "completed"), PlanStep("Write", status)]
        return evolve(entry(status, "plan", steps=steps, reply_to="entry-1"), id="plan")

    transcript = Transcript()
    for each in (entry("go", "user", state="running"), plan("running"), plan("completed")):
        transcript.put(each)
    assert drawn(transcript.take_finished()) == ["", "> go"]
    transcript.put(entry("go", "user", state="completed"))
    assert drawn(transcript.take_finished()) == ["", "◇ Plan", "  ☑ Read", "  ☑ Write"]


@pytest.mark.parametrize(
    "sent",
    [
        {"id": 1, "result": {"id": "a", "text": "Which?"}},
        {"id": 1, "error": {"code": -32601, "message": "No such method"}},
        {"method": "kanna/chat/changed", "params": {"chat": {"id": "a"}}},
    ],
    ids=["result", "method", "notification"],
)
def test_what_a_host_of_another_version_cannot_give_is_said_plainly(sent):
    ours, theirs = socket.socketpair()
    with HostClient(ours, lambda news: None) as client, theirs:
        asked = client.submit("ask")
        body = json.dumps(sent).encode()
        theirs.sendall(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        with pytest.raises(ClientError, match=r"another version.* makes way"):
            result_of(asked, QuestionItem)


def item(multi_select=False, free_text=False):
    choices = [Choice("Red", ""), Choice("Dark blue", "")]
    return QuestionItem("colour", "", "Which?", choices, multi_select, free_text, "Which?", "")


@pytest.mark.parametrize(
    ("asked", "typed", "answer"),
    [
        (item(), " 2 ", ["Dark blue"]),
        (item(), "dark BLUE", ["Dark blue"]),
        (item(multi_select=True), "2, 1 2", ["Dark blue", "Red"]),
        (item(free_text=True), "3 shades of green", ["3 shades of green"]),
    ],
)
def test_an_answer_is_a_number_a_label_or_own_words(asked, typed, answer):
    assert read_answer(asked, typed) == answer


@pytest.mark.parametrize("typed", ["", "3", "1 2", "green"])
def test_any_other_answer_is_asked_for_again(typed):
    with pytest.raises(ClientError, match="a number from 1 to 2"):
        read_answer(item(), typed)

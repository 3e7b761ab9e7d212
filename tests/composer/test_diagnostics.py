from collections import Counter

import pytest

from kanna_ls.composer.completion import complete
from kanna_ls.composer.context import ComposerContext
from kanna_ls.composer.diagnostics import diagnose
from kanna_ls.composer.explain import hover, inlay_hints
from kanna_ls.jobs.zones import Zones
from kanna_ls.model import limits
from kanna_ls.syntax.document import Document
from kanna_ls.syntax.message import CronError, parse_message
from tests.composer.world import EVERYWHERE, NOW, composer_context, edited
from tests.syntax.slips import mangled_lines


def only_diagnostic(marked, is_file):
    text = marked.replace("«", "").replace("»", "")
    (found,) = diagnose(Document(text, is_file), composer_context())
    assert found.span == (marked.index("«"), marked.index("»") - 1)
    return text, found


@pytest.mark.parametrize(
    ("marked", "severity", "cause", "becomes"),
    [
        ("/cron 🚀 «spwan» @daily", "error", "unknown mode", "spawn"),
        ("/cron a\nb inline every «5min»", "error", "unit", "5m"),
        ("/cron a spawn 0 9 * * «8»", "error", "0-7", None),
        ("/cron a spawn «0 3»", "hint", "2 fields", "0 3 * * *"),
        ("/cron check «ci»", "hint", "missing mode", None),
        ("/cron a spawn @daily «timout»=5m", "error", "unknown option", "timeout"),
        ("/cron a spawn now sandbox each=ls verify=«{item}»", "warning", "never filled", None),
        ("/cron fix «{item}» spawn now", "warning", "no each=", None),
        ("/task a «timout»=5m", "error", "unknown option", "timeout"),
        ("/task a «verify=make» test", "warning", "needs quotes", None),
        ("/cron «/reveiw» src spawn @daily", "warning", "no skill or command", "/review"),
        ('/cron "«/nope» inline" spawn @daily', "warning", "no skill or command", None),
        ("/cron «/deploy» spawn @daily", "warning", "trust", None),
        ("«/deploy» now", "warning", "trust", None),
        ("«/clear» now", "warning", "whole message", None),
        ("«/corn» a spawn @daily", "warning", "as a prompt", "/cron"),
        ("«/reveiw»", "warning", "Did you mean /review?", "/review"),
        ("«/nope» now", "warning", "as a prompt", None),
        ("«/rewind» it", "warning", "/undo takes back", None),
        ("/permissions «atuo»", "error", "read, ask, edit or auto", "auto"),
        ("/permissions «e»", "hint", "read, ask, edit or auto", None),
        ("/model «the data»", "error", "put a word before /model", None),
        ("/cost «now»", "error", "nothing after it", None),
        ("/cron a spawn «* 9 * * *» jitter", "warning", "60 times", "0 9 * * *"),
        ("/cron a spawn @daily provider=«codx»", "warning", "claude or codex", "codex"),
        ("/cron a spawn @daily to=notify,webhook:«alert»", "warning", "webhook", "alerts"),
        ("/cron a spawn @daily to=webhook:alerts,webhook:«a»", "warning", "webhook", None),
        ("/cron explain «{output}» spawn @daily", "warning", "no trigger", None),
        ("/cron a spawn «@monthly» expires=7d", "warning", "before its first fire", None),
        ("/cron pause «cron-e2e2»", "error", "no job", None),
        ("/cron pause «a»", "hint", "2 ids", None),
        ("/cron remove «old»", "hint", "no job", None),
        ("/cron update cron-a9 «inline»", "error", "retain", None),
    ],
)
def test_a_fault_is_marked_on_its_token(marked, severity, cause, becomes):
    in_file = f"\ufeff# 🚀\n### a\n{marked}\n\n### b\nhello".replace("\n", "  \r\n")
    for each, is_file in ((marked, False), (f" {marked} ", False), (in_file, True)):
        text, found = only_diagnostic(each, is_file)
        assert (found.severity, cause in found.message) == (severity, True)
        fixed = becomes and text[: found.span.start] + becomes + text[found.span.end :]
        assert (found.fix and edited(text, found.fix)) == fixed


@pytest.mark.parametrize(
    "text",
    [
        "",
        "hello /corn",
        "/cro",
        "/rev",
        "/model",
        "/model unlisted",
        '/permissions "Edit"',
        "/cron pause Tidy-Up",
        "/cron update tidy-up every 5m",
        "/cron /look here spawn @daily",
        "/cron /usr/bin/df must say ok spawn @daily",
        "/cron explain {output} spawn @daily trigger=x to=webhook:alerts provider=codex model=any",
        "/cron pause A2",
        "/cron update cron-a2 provider= to=",
    ],
)
def test_a_good_message_has_no_diagnostic(text):
    assert diagnose(Document(text), composer_context()) == []


@pytest.mark.parametrize(
    "text", ["/cron /x spawn @daily provider=x to=webhook:x", "/cron pause cron-x"]
)
def test_what_is_not_known_is_not_checked(text):
    assert diagnose(Document(text), ComposerContext(NOW, Zones("UTC"))) == []


def test_a_past_time_is_an_error_to_send_but_may_stay_in_a_file():
    marked = "/cron a spawn «at 2025-06-02 11:59»"
    assert only_diagnostic(marked, is_file=False)[1].severity == "error"
    assert only_diagnostic(marked, is_file=True)[1].severity == "warning"


@pytest.mark.parametrize("above", ["/cron a spawn @daily", "/cron a spawn @daily\n# b", "Our jobs"])
def test_a_forgotten_separator_is_offered(above):
    text, found = only_diagnostic(f"{above}\n«/cron» b spawn @hourly\n", is_file=True)
    fixed = Document(edited(text, found.fix), is_file=True)
    assert diagnose(fixed, composer_context()) == []
    assert fixed.parts[1].message.spec.instruction == "b"


def test_a_huge_document_is_refused():
    document = Document("/cron a spawn @daily\n###\n" * (limits.DOCUMENT_CHARS // 20), is_file=True)
    (found,) = diagnose(document, composer_context())
    assert "the limit is 2,000,000" in found.message


def test_any_line_gets_answers_that_lie_in_the_text():
    context, seen = composer_context(), Counter()
    for number, line in enumerate(mangled_lines(seed=4, count=500)):
        is_file = number % 2 == 0
        text = f"### a\r\n{line}\r\n" if is_file else line
        document = Document(text, is_file)
        for found in diagnose(document, context):
            seen["diagnostic"] += 1
            assert 0 <= found.span.start <= found.span.end <= len(text), text
            if found.fix and not is_file and found.severity != "warning":
                seen["fix"] += 1
                assert edited(text, found.fix).strip() == parse_message(text).fixes[0].line
                assert not isinstance(parse_message(edited(text, found.fix)), CronError)
        for hint in inlay_hints(document, context, EVERYWHERE):
            seen["hint"] += 1
            assert hint.offset <= len(text), text
        for cursor in {*range(number % 13, len(text), 13), len(text)}:
            for each in complete(document, cursor, context):
                seen["completion"] += 1
                assert 0 <= each.span.start <= each.span.end == cursor, text
                assert "\n" not in text[each.span.start : cursor], text
            shown = hover(document, cursor, context)
            seen["hover"] += shown is not None
            assert shown is None or 0 <= shown.span.start <= shown.span.end <= len(text), text
    assert min(seen[each] for each in ("diagnostic", "fix", "hint", "completion", "hover")) > 5


def test_english_is_a_hint_in_a_chat_and_an_error_in_a_file():
    for is_file, severity in ((False, "hint"), (True, "error")):
        text, found = only_diagnostic("/cron a spawn «daily at 9am»", is_file)
        assert (found.severity, "every day at 09:00" in found.message) == (severity, True)
        assert edited(text, found.fix) == "/cron a spawn 0 9 * * *"

import pytest

from kanna_ls.composer.explain import hover, inlay_hints
from kanna_ls.syntax.document import Document
from kanna_ls.syntax.options import OPTIONS
from tests.composer.world import EVERYWHERE, at_cursor, composer_context


def hovered(marked):
    text, cursor = at_cursor(marked)
    found = hover(Document(text), cursor, composer_context())
    return found and (text[slice(*found.span)], found.markdown)


@pytest.mark.parametrize(
    ("marked", "token", "says"),
    [
        ("/rev$0iew src", "/review", "`$0` is the first and `$1` the second; on Codex `$1`"),
        ("/cron /rev$0iew spawn @daily", "/review", "Project command: /p/review.md"),
        ("/lo$0ok", "/look", "**/kit:preview**"),
        ("/dep$0loy", "/deploy", "trust"),
        ("/comp$0act", "/compact", "Summarise"),
        ("/mo$0del", "/model", "Now: **opus**\n\n- default\n- opus: Opus \\<4\\>"),
        ("/permissions re$0ad", "read", "- read: looks"),
        ("/cr$0on", "/cron", "**Schedules**"),
        ("/cron a inl$0ine @daily", "inline", "context cleared"),
        ("/cron a spawn 0 $09 * * 1-5", "9", "The hour field: 0-23"),
        ("/cron a spawn 0 $09 * * * *", "9", "The minute field"),
        ("/cron a spawn 0 9 * * $08", "8", "0-7 or sun-sat"),
        ("/cron a spawn @daily trigger=x o$0n=always", "on=always", "- `changed`: Its result"),
        ("/cron see {std$0err} spawn @daily trigger=x", "{stderr}", "printed to stderr"),
        ("/cron pau$0se a2", "pause", "Stop firing"),
        ("/cron pause a$02", "a2", "`cron-a2b3c4d5` armed · next today 12:05"),
        ("/cron upd$0ate cron-a2 @daily", "update", "keep its history"),
        ("/cron update cron-a2 @da$0ily", "@daily", "**every day at 00:00 (UTC)**"),
    ],
)
def test_hover_explains_the_word_under_the_cursor(marked, token, says):
    shown_token, markdown = hovered(marked)
    assert says in markdown
    assert shown_token == token


def test_hover_gives_the_words_the_rate_and_the_next_fires():
    assert hovered("/cron a spawn @da$0ily tz=Asia/Tokyo runs=2")[1] == (
        "**every day at 00:00 (Asia/Tokyo)** · 1 run a day, 2 runs in all\n\n"
        "Next:\n\n- tomorrow 00:00\n- Wed 4 Jun 2025 00:00"
    )


@pytest.mark.parametrize("option", OPTIONS.values(), ids=OPTIONS)
def test_every_option_has_a_hover(option):
    assert option.help in hovered(f"/cron a spawn @daily $0{option.name}=")[1]


@pytest.mark.parametrize("marked", ["hel$0lo", "/review sr$0c", "/nope$0", "/cron che$0ck", "$0"])
def test_no_hover_where_there_is_nothing_to_say(marked):
    assert hovered(marked) is None


def test_a_description_stays_text():
    assert r"Reviews !\[a\](http://x) \<b\>�" in hovered("/review$0")[1]


@pytest.mark.parametrize(
    ("marked", "label"),
    [
        (
            "/cron a inline every 5m$0 \n",
            "every 5 minutes (UTC) · next today 12:05 · 288 runs a day",
        ),
        ("/cron a inline in 20m$0", "once, on Mon 2 Jun 2025 at 12:20 (UTC)"),
        ("/cron update cron-a2 every 1h$0", "every hour (UTC) · next today 13:00 · 24 runs a day"),
        ("/cron resume a9$0", "standup · paused"),
        ("/cron a inline every$0", None),
        ("hello$0", None),
        ("/compact the au$0", "[focus]"),
        ("/review src$0", None),
        ("/permissions edit$0", "(now: ask)"),
        ("/undo$0", "[change]"),
    ],
)
def test_the_inlay_hint(marked, label):
    text, end = at_cursor(marked)
    hints = inlay_hints(Document(text), composer_context(), EVERYWHERE)
    assert [(hint.offset, hint.label) for hint in hints] == ([(end, label)] if label else [])

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from kanna_ls.model.spec import Budget, Condition, Destination, JobOptions
from kanna_ls.model.turn import Permissions, Usage
from kanna_ls.syntax.message import parse_message
from kanna_ls.syntax.messages import duration_words, time_words, usage_words
from kanna_ls.syntax.options import read_options
from kanna_ls.syntax.template import fill


def test_every_option_is_understood():
    line = (
        "/cron a inline @daily TZ=europe/berlin runs=3 expires=7d jitter catchup=4H context=keep "
        "trigger='echo ''hi''' on=re:^A template=“{output}!” goal to=chat:c1,chat:c1 "
        "provider=codex model=GPT permissions=Read timeout=90s budget=1.5m failures=2"
    )
    spec = parse_message(line).spec
    assert read_options({**spec.options, "retain": "5"}) == JobOptions(
        tz="Europe/Berlin",
        runs=3,
        expires=timedelta(days=7),
        jitter=True,
        catchup=timedelta(hours=4),
        keep_context=True,
        trigger="echo 'hi'",
        on=Condition("regex", "^A"),
        template="{output}!",
        goal=True,
        to=(Destination("chat", "c1"),),
        provider="codex",
        model="GPT",
        permissions=Permissions.READ,
        timeout=timedelta(seconds=90),
        budget=Budget(1_500_000, "tokens"),
        failures=2,
        retain=5,
    )


def test_placeholders_are_filled_in_one_pass():
    values = {"output": "{stdout} \\1 $(x)", "stdout": "out", "exit_code": "0"}
    filled = fill("{output}|{stdout}|{{exit_code}}|{other}|{", values)
    assert filled == "{stdout} \\1 $(x)|out|{0}|{other}|{"


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(1, "1 second"), (90, "90 seconds"), (129_600, "36 hours"), (7_500, "2 hours 5 minutes")],
)
def test_durations_in_words(seconds, words):
    assert duration_words(timedelta(seconds=seconds)) == words


@pytest.mark.parametrize(
    ("usage", "words"),
    [
        (Usage(1, 0), "1 token"),
        (Usage(1_200, 34, 0.0004), "1.2k tokens, $0.0004"),
        (Usage(999_900, 0, 12.5), "1M tokens, $12.50"),
    ],
)
def test_usage_in_words(usage, words):
    assert usage_words(usage) == words


def test_tomorrow_is_by_the_clock_of_the_zone():
    now = datetime.fromisoformat("2025-06-02T14:00Z")
    later = now + timedelta(hours=2)
    assert time_words(later, now, ZoneInfo("Europe/Berlin")) == "today 18:00"
    assert time_words(later, now, ZoneInfo("Asia/Tokyo")) == "tomorrow 01:00"

import random
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from kanna_ls.syntax.foreign_commands import foreign_command_hint
from kanna_ls.syntax.lints import lint
from kanna_ls.syntax.message import CronArm, CronError, parse_message
from kanna_ls.syntax.schedule import read_schedule
from kanna_ls.syntax.spec import format_line
from kanna_ls.syntax.timetable import timetable, with_date
from tests.cases import rows

PHRASES = rows("phrases")


def lines(fixes):
    return [fix.line.removeprefix("/cron ") for fix in fixes]


def test_a_phrase_has_its_one_reading_or_says_why_not():
    for row in PHRASES:
        for phrase in (row["phrase"], f"{row['phrase'].upper()}\r\n"):
            error = parse_message(f"/cron check CI spawn {phrase}")
            if row["schedule"] is None:
                assert len(error.fixes) in (0, 2, 3), phrase
                assert (error.fix, error.repairable) == (None, True), phrase
                assert row["cause"] in error.message.partition("no single reading")[2], phrase
            else:
                zone = f" tz={row['tz']}" if "tz" in row else ""
                (line,) = lines(error.fixes)
                assert line.lower() == f"check CI spawn {row['schedule']}{zone}".lower(), phrase


def test_with_no_mode_a_phrase_is_found_at_either_end():
    for row in (row for row in PHRASES if row["schedule"] and row["phrase"] != "hourly"):
        zone = f" tz={row['tz']}" if "tz" in row else ""
        expected = [f"check  CI {mode} {row['schedule']}{zone}" for mode in ("spawn", "inline")]
        for line in (f"/cron check  CI {row['phrase']}", f"/cron {row['phrase']}, check  CI"):
            error = parse_message(line)
            assert (lines(error.fixes), error.fix) == (expected, None), line


def test_the_reading_is_added_to_the_message_and_titles_the_fix():
    error = parse_message("/cron a spawn every weekday at 9am Europe/Paris")
    assert error.message.startswith("interval “weekday at 9am Europe/Paris” is not valid")
    assert error.message.endswith("“0 9 * * 1-5”: at 09:00, Monday to Friday, Europe/Paris time")
    assert error.fixes[0].title == "Run at 09:00, Monday to Friday, Europe/Paris time (0 9 * * 1-5)"
    assert parse_message("/cron a every hour").message.endswith("“every 1h”: every hour")


def test_generated_phrases_mean_what_they_were_made_from():
    chance = random.Random(7)
    names = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"]
    for _ in range(300):
        hour, minute = chance.randrange(24), chance.choice([0, 0, 5, 30, 59])
        days = sorted(chance.sample(range(7), chance.randint(1, 4)))
        half = chance.choice([["am", "pm"], [" AM", " PM"], [" a.m.", " p.m."]])[hour // 12]
        clock = chance.choice(
            [f"{hour:02}:{minute:02}", f"{hour % 12 or 12}{f':{minute:02}' * bool(minute)}{half}"]
        )
        listed = chance.choice([", ", " and ", "/"]).join
        on = chance.choice(
            [
                f"every {listed(names[day][: chance.choice([3, 9])] for day in days)}",
                f"on {listed(names[day] + 's' for day in days)}",
            ]
        )
        phrase = chance.choice([f"{on} at {clock}", f"at {clock} {on}", f"{clock}, {on}"])
        spec = parse_message(parse_message(f"/cron a spawn {phrase}").readings[0].line).spec
        expected = f"{minute} {hour} * * {','.join(map(str, days))}"
        assert read_schedule(spec.schedule) == read_schedule(expected), phrase


def test_a_jumble_of_schedule_words_gives_valid_fixes_and_a_stray_word_gives_no_reading():
    chance = random.Random(8)
    words = [word for row in PHRASES for word in row["phrase"].split()]
    for _ in range(600):
        phrase = chance.choice(PHRASES)["phrase"].split()
        at = chance.randint(0, len(phrase))
        stray = " ".join([*phrase[:at], "unless", *phrase[at:]])
        assert len(parse_message(f"/cron a spawn {stray}").readings) != 1, stray
        phrase[at : at + chance.randint(0, 1)] = chance.choices(words, k=chance.randint(1, 3))
        error = parse_message(f"/cron a {chance.choice(['spawn', ''])} {' '.join(phrase)}")
        for fix in error.fixes if isinstance(error, CronError) else ():
            assert isinstance(parse_message(fix.line), CronArm), phrase


def in_both_modes(template):
    return [template.format(mode) for mode in ("spawn", "inline")]


@pytest.mark.parametrize(
    ("typed", "fixed"),
    [
        ("check CI 0 9 * * *", "check CI {} 0 9 * * *"),
        ("0 9 * * 1-5 check CI", "check CI {} 0 9 * * 1-5"),
        ("every hour check CI", "check CI {} every 1h"),
        ("check CI every 5m tz=UTC notes", "check CI {} every 5m tz=UTC notes"),
        ("every day at 9am, tidy my notes", "tidy my notes {} 0 9 * * *"),
        ("every weekday check CI at 9am", "check CI {} 0 9 * * 1-5"),
        ("nightly build at 2am", "nightly build {} 0 2 * * *"),
        ("daily standup every weekday at 9am", "daily standup {} 0 9 * * 1-5"),
        ("every monday at 9am weekly review", "weekly review {} 0 9 * * 1"),
        ("say good morning every day at 8am", "say good morning {} 0 8 * * *"),
        ("say what broke today every day at 6pm", "say what broke today {} 0 18 * * *"),
        ("remind me in 20 minutes to stretch", "remind me to stretch {} in 20m"),
        ("check CI every hour and report", "check CI and report {} every 1h"),
        ("check CI today at 5pm", "check CI {} at today 17:00"),
        ("tomorrow check CI at 9am", "check CI {} at tomorrow 09:00"),
        ("at 9am check CI tomorrow", "check CI {} at tomorrow 09:00"),
        ("remind me tomorrow at 9am to pay", "remind me to pay {} at tomorrow 09:00"),
        ("list what is due tomorrow daily at 9am", "list what is due tomorrow {} 0 9 * * *"),
        ("check PR 12 every hour", "check PR 12 {} every 1h"),
        ("see if it is on every 5m", "see if it is on {} every 5m"),
        ("lint first every hour", "lint first {} every 1h"),
        ("every hour first pull, then test", "first pull, then test {} every 1h"),
        ("do a dry run every hour", "do a dry run {} every 1h"),
        ("check every hour for new issues", "check for new issues {} every 1h"),
        ("sum up last week every monday at 9am", "sum up last week {} 0 9 * * 1"),
        ("list what expires in 30 days every hour", "list what expires in 30 days {} every 1h"),
        ("every hour see if it ran at 3am", "see if it ran at 3am {} every 1h"),
        ("daily at 9am list what broke on monday", "list what broke on monday {} 0 9 * * *"),
        ("daily at 9am London, check CI", "check CI {} 0 9 * * * tz=Europe/London"),
        ("fix the inline styles every day at 9am", "fix the inline styles {} 0 9 * * *"),
    ],
)
def test_with_no_mode_both_are_offered_and_the_instruction_stays_whole(typed, fixed):
    assert lines(parse_message(f"/cron {typed}").fixes) == in_both_modes(fixed)


@pytest.mark.parametrize(
    ("typed", "fixed"),
    [
        ("a spwan every day at 9am timout=5m", ["a spawn 0 9 * * * timeout=5m"]),
        ("check CI every weekday at 09:00 spawn", ["check CI spawn 0 9 * * 1-5"]),
        ("spawn check CI every day at 09:00", ["check CI spawn 0 9 * * *"]),
        ("every day at 9am spawn check CI", ["check CI spawn 0 9 * * *"]),
        ("check CI every weekday spawn at 9am", ["check CI spawn 0 9 * * 1-5"]),
        ("write the daily summary spawn at 9am", ["write the daily summary spawn at 09:00"]),
        ("update cron-a1b2 every weekday at 9am", ["update cron-a1b2 0 9 * * 1-5"]),
        ("a spawn every day at 7", ["a spawn 0 7 * * *", "a spawn 0 19 * * *"]),
        ("a spawn on friday at 5pm", ["a spawn 0 17 * * 5", "a spawn 0 17 * * 5 runs=1"]),
        (
            "try port 8 0 3 * * *",
            in_both_modes("try port 8 {} 0 3 * * *") + in_both_modes("try port {} 8 0 3 * * *"),
        ),
        (
            "daily at 9am UK sales",
            in_both_modes("sales {} 0 9 * * * tz=Europe/London")
            + in_both_modes("UK sales {} 0 9 * * *"),
        ),
        (
            "a on weekdays spawn every ten minutes",
            ["a spawn */10 * * * 1-5", "a on weekdays spawn every 10m"],
        ),
        ("remind me tomorrow spawn at 9am", ["remind me spawn at tomorrow 09:00"]),
        ("check CI today spawn at 5pm", ["check CI spawn at today 17:00"]),
        ("a spawn tomorrow at 3pm", ["a spawn at tomorrow 15:00"]),
        ("a spawn tonight at 11", ["a spawn at today 23:00"]),
        ("a spawn tonight at 1", ["a spawn at 01:00"]),
        ("a spawn this evening at 7", ["a spawn at today 19:00"]),
        ("a spawn next monday at 9am", ["a spawn at next mon 09:00"]),
        ("a spawn this friday at 5pm", ["a spawn 0 17 * * 5 runs=1"]),
        ("a spawn tomorrow", ["a spawn at tomorrow 09:00", "a spawn at tomorrow 17:00"]),
        ("a spawn tomorrow at midnight", []),
        ("a spawn tomorrow every hour", []),
        ("remind me on march 3 to renew it spawn at 9am", []),
        ("remind me on the 15th to pay at 9am", []),
        ("check CI every day at 9am Middle Earth time", []),
        ("check CI every day at 9am +0200", []),
        ("check CI at the start of every week at 9am", []),
        ("check CI every 5 minutes, max 10 times", []),
        ("check CI every 5 minutes for the next two hours", []),
        ("a spawn daily at 9am UTC tz=Asia/Tokyo", []),
        ("check CI every weekday except holidays at 9am", []),
        ("every day at 9am except holidays check CI", []),
        ("say what changed on monday every day at 9am", []),
        ("a spawn every 2 weekdays at 9am", []),
        ("a spawn ten to every hour", []),
        ("check CI every 2 weekdays at 9am", []),
        ("check the logs", []),
    ],
)
def test_where_more_than_the_schedule_is_in_doubt_nothing_is_armed_unasked(typed, fixed):
    error = parse_message(f"/cron {typed}")
    assert (lines(error.fixes), error.fix) == (fixed, None)


@pytest.mark.parametrize(
    ("typed", "fixed"),
    [
        ("/loop 5m check CI", in_both_modes("check CI {} every 5m")),
        ("/loop 1d /review", in_both_modes("/review {} every 24h")),
        ("/loop check CI every 2 hours", in_both_modes("check CI {} every 2h")),
        ("/loop check CI", in_both_modes("check CI {} every 10m")),
        ("/schedule review PRs weekdays at 9am", in_both_modes("review PRs {} 0 9 * * 1-5")),
        ("/loop 1h30m check CI", in_both_modes("check CI {} every 90m")),
        ("/loop check CI 5m", in_both_modes("check CI {} every 5m")),
        ("/loop see what ends in 3 days", in_both_modes("see what ends in 3 days {} every 10m")),
        ("/loop 5m", []),
        ("/schedule list", ["list"]),
        ("/schedule something", []),
    ],
)
def test_other_tools_schedulers_get_the_cron_line(typed, fixed):
    assert lines(foreign_command_hint(typed).fixes) == fixed


@pytest.mark.parametrize(
    ("typed", "does", "fixed"),
    [
        ("a spawn */45 * * * * jitter", "minutes 0 and 45", ["a spawn every 45m jitter"]),
        ("a spawn * 9 * * *", "60 times", ["a spawn 0 9 * * *"]),
        ("a spawn * */2 * * *", "60 times", ["a spawn 0 */2 * * *"]),
        ("a spawn * */5 * * * *", "60 times", ["a spawn 0 */5 * * * *"]),
        ("a spawn 0 9 * * 1 *", "in January", ["a spawn 0 9 * * 1"]),
        ("a spawn 0 9 1-7 * 1", "and every Monday", ["a spawn 0 9 */32,1-7 * 1"]),
        ("a spawn 0 9 8-14 * sun", "and every Sunday", ["a spawn 0 9 8-14 * */8,sun"]),
        (
            "a spawn 0 9 13 * 5",
            "and every Friday",
            ["a spawn 0 9 13 * * trigger=\"date +%w | grep -q '[5]'\" on=exit_zero"],
        ),
        ("pay tomorrow spawn at 09:00", "part of the instruction", ["pay spawn at tomorrow 09:00"]),
        ("pay on the 15th spawn at 09:00", "part of the instruction", []),
        ("check CI at 5pm spawn @daily", "so this runs every day at 00:00", []),
        ("check CI on weekdays spawn 0 9 * * *", "“weekdays” is a part of the instruction", []),
        ("update cron-a1b2 * 9 * * *", "60 times", ["update cron-a1b2 0 9 * * *"]),
    ],
)
def test_a_valid_line_that_seldom_means_what_it_says(typed, does, fixed):
    (found_lint,) = lint(f"/cron {typed}")
    assert does in found_lint.message
    assert lines(found_lint.fixes) == fixed
    for fix in found_lint.fixes:
        assert not isinstance(parse_message(fix.line), CronError)
        assert lint(fix.line) == []


def test_ordinary_lines_raise_no_doubt():
    schedules = ["*/60 * * * *", "*/7 * * * *", "0 */12 * * *", "* 9-17 * * *", "* * * * * *"]
    schedules += ["0 0 * * * *", "0 0 9 * 1 *", "0 0 1,15 * 1", "0 0 */2 * 1", "EVERY 5M"]
    typed = [f"/cron a spawn {each}" for each in schedules]
    typed += ["/cron write the daily summary spawn at 09:00", "/cron lint every file spawn in 5m"]
    typed += ['/cron "what is due tomorrow" spawn @daily', "/cron report daily spawn @daily"]
    typed += [row["line"] for row in rows("cron_lines") if row["ok"]]
    assert [line for line in typed if lint(line)] == []


@pytest.mark.parametrize(
    ("typed", "does", "fixed"),
    [
        ("a spawn */90 * * * *", "run every hour", "a spawn every 90m"),
        ("a spwan 0-59/90 * * * * jitter", "spwan", "a spawn every 90m jitter"),
        ("a spawn */90 * * * 1-5", "run every hour", None),
        ("a spawn '0 */48 * * *'", "every day at 00:00", "a spawn every 48h"),
        ("a spawn 0 0 1 */18 *", "each year", None),
        ("a spawn every 1M", "every minute", "a spawn @monthly"),
        ("a spawn every 5M", "write every 5m", None),
        ("every weekday check ci spawn at 09:00", "only once", "check ci spawn 0 9 * * 1-5"),
        ("a every day spawn at 5:00 tz=UTC", "only once", "a spawn 0 5 * * * tz=UTC"),
        ("nightly build spawn at 02:00", "only once", "nightly build spawn 0 2 * * *"),
        ("a every hour spawn in 5m", "only once", "a spawn every 1h"),
        ("every other monday check spawn at 09:00", "only once", None),
    ],
)
def test_a_line_that_cannot_do_what_it_says_is_an_error(typed, does, fixed):
    error = parse_message(f"/cron {typed}")
    assert does in error.message
    assert error.fix == (fixed and f"/cron {fixed}")


def test_quotes_make_a_repeating_phrase_mere_text():
    spec = parse_message('/cron "see why it fails every night" spawn in 5m').spec
    assert (parse_message(format_line(spec)).spec, lint(format_line(spec))) == (spec, [])


@pytest.mark.parametrize(
    ("day", "date"),
    [("today", "06-02"), ("tomorrow", "06-03"), ("next tue", "06-03"), ("NEXT MON", "06-09")],
)
def test_a_named_day_counts_from_the_day_in_the_zone(day, date):
    zone, now = ZoneInfo("Asia/Tokyo"), datetime(2025, 6, 1, 20, tzinfo=UTC)  # Monday there
    assert with_date(f"at {day} 9:00", zone, now) == f"at 2025-{date} 09:00"
    fire = timetable(f"at {day} 9:00", zone, now).next_after(now)
    assert fire.isoformat() == f"2025-{date}T00:00:00+00:00"

import pytest
from attrs import evolve

from kanna_ls.model import limits
from kanna_ls.model.errors import UserError
from kanna_ls.model.spec import JobPatch, JobSpec, Mode
from kanna_ls.syntax.message import (
    Clear,
    Compact,
    CronArm,
    CronError,
    CronUpdate,
    PlainText,
    parse_message,
)
from kanna_ls.syntax.schedule import read_schedule
from kanna_ls.syntax.spec import apply_patch, check_options, check_spec, typed_options
from tests.cases import rows

AS_TYPED_OR_PASTED = [
    lambda line: line,
    lambda line: f"\ufeff \n{line} \r\n",
    lambda line: line.replace("/cron", "/Cron", 1),
]


def meaning(line):
    message = parse_message(line)
    if isinstance(message, CronArm):
        return evolve(message.spec, schedule=read_schedule(message.spec.schedule))
    return message.subcommand, message.job


@pytest.mark.parametrize(
    "row", rows("cron_lines") + rows("cron_options"), ids=lambda row: row["kind"]
)
def test_the_labelled_lines(row):
    for retype in AS_TYPED_OR_PASTED:
        message = parse_message(retype(row["line"]))
        if not row["ok"]:
            assert row["cause"] in message.message.lower()
            assert (message.fix and meaning(message.fix)) == (row["fix"] and meaning(row["fix"]))
        elif "subcommand" in row:
            assert message.subcommand == row["subcommand"]
        else:
            assert message.spec == JobSpec(
                row["instruction"], row["mode"], row["schedule"], row.get("options", {})
            )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/clear", Clear()),
        (" /clear\n", Clear()),
        ("/clear now", PlainText("/clear now", "clear", "now")),
        ("/compact", Compact()),
        ("/compact  the auth work\n", Compact("the auth work")),
        ("/cronjob x", PlainText("/cronjob x", "cronjob", "x")),
        ("/usr/bin is full", PlainText("/usr/bin is full")),
        ("what does /cron do?", PlainText("what does /cron do?")),
        ("/", PlainText("/")),
    ],
)
def test_what_a_message_is(text, expected):
    assert parse_message(text) == expected


@pytest.mark.parametrize(
    ("typed", "fixed"),
    [
        ("a --inline every 5m", "a inline every 5m"),
        ("a <spawn> @daily", "a spawn @daily"),
        ("a inline, every 5m", "a inline every 5m"),
        ("a spawn\u200b @daily", "a spawn @daily"),
        ("fix the inline styles spwan @daily", "fix the inline styles spawn @daily"),
        ("inline check ci every 5m", "check ci inline every 5m"),
        ("a spwan every 5min timout=5mins", "a spawn every 5m timeout=5m"),
        ("a inline every hour", "a inline every 1h"),
        ("a inline every5m", "a inline every 5m"),
        ("a inline evrey 5 m", "a inline every 5m"),
        ("a inline in 20 minutes", "a inline in 20m"),
        ("a spawn @daily.", "a spawn @daily"),
        ("a spawn 0 9, 17 * * *", "a spawn 0 9,17 * * *"),
        ("a spawn 0 9 * * tues", "a spawn 0 9 * * tue"),
        ("a spawn 0 9 * nov-feb *", "a spawn 0 9 * nov,dec,jan,feb *"),
        ("a spawn 0 9 * * * UTC", "a spawn 0 9 * * * tz=UTC"),
        ("a spawn @daily Asia/Tokyo runs=2", "a spawn @daily tz=Asia/Tokyo runs=2"),
        ("a spawn TZ=UTC 0 9 * * *", "a spawn 0 9 * * * TZ=UTC"),
        ("a spawn @daily tz=berlin", "a spawn @daily tz=Europe/Berlin"),
        ("a spawn @daily --jitter --timezone=UTC", "a spawn @daily jitter tz=UTC"),
        ("a spawn @daily jitter=true", "a spawn @daily jitter"),
        ("a spawn @daily tz=UTC, runs=3", "a spawn @daily tz=UTC runs=3"),
        ("a spawn @daily to=notify, problems", "a spawn @daily to=notify,problems"),
        ("a spawn @daily to=notify,webhok:ops", "a spawn @daily to=notify,webhook:ops"),
        ("a spawn @daily budget=$2", "a spawn @daily budget=2usd"),
        ("a spawn @daily trigger_cmd=x on=exit-zero", "a spawn @daily trigger=x on=exit_zero"),
        ("rm cron-a1b2", "remove cron-a1b2"),
        ("update a1b2 every 5m", "update cron-a1b2 every 5m"),
        ("update cron-a1b2 5m", "update cron-a1b2 every 5m"),
    ],
)
def test_a_slip_with_one_meaning_gets_a_fix_and_no_repair(typed, fixed):
    error = parse_message(f"/cron {typed}")
    assert (error.fix, error.repairable) == (f"/cron {fixed}", False)


@pytest.mark.parametrize(
    ("marked", "cause", "repairable"),
    [
        ("check the site is online «every 5m»", "missing mode", True),
        ("a spawn every «day at 9»", "cron fields", True),
        ("a spawn at «9am»", "at 15:00", True),
        ("a spawn at «2027-02-30 09:00»", "never", True),
        ("a spawn 0 0 «31 4,6» *", "never", True),
        ("a spawn «0 9 * * 1 - 5»", "not a schedule", True),
        ("a spawn 0 «９» * * *", "hour", True),
        ("a spawn every «99999999999999999999h»", "100 years", True),
        ("a spawn @daily tz=«UTC+2»", "time zone", True),
        ("a spawn @daily budget=«2»", "dollars", True),
        ("a spawn @daily trigger=git «status»", "needs quotes", True),
        ('a spawn @daily «trigger="echo \\"hi\\""»', "double a quote", True),
        ("a spawn @daily trigger=x on=«regex:(a{999}){999}»", "repeats", True),
        ("a inline @daily «retain=3»", "spawn jobs only", True),
        ("«/clear» inline @daily", "built-in", False),
        ("a spawn @daily\n«/cron» b spawn @hourly", "second /cron", False),
        ("list\r\n  «/cron» b spawn @hourly", "second /cron", False),
        ("«stop» cron-a1b2", "unknown subcommand", False),
        ("update cron-a1b2 «new» words", "instruction=", False),
    ],
)
def test_a_fault_with_no_certain_fix_is_named_and_marked(marked, cause, repairable):
    marked = f"/cron {marked}"
    error = parse_message(marked.replace("«", "").replace("»", ""))
    assert cause in error.message
    assert error.span == (marked.index("«"), marked.index("»") - 1)
    assert (error.fix, error.repairable) == (None, repairable)


@pytest.mark.parametrize(
    "line",
    [
        "/cron check CI and report failures inline every 15m",
        "/cron write the summary spawn */15 9-17 * jan-mar mon-fri tz=Europe/Berlin jitter",
        "/cron remove old branches spawn @weekly permissions=edit budget=1.5usd retain=3",
        "/cron call Ada inline at 2027-01-05 09:00 context=keep to=notify,webhook:ops",
        '/cron inline every 5s trigger="grep -c x app.log" on=regex:^3 timeout=5m',
        '/cron update cron-a1b2 spawn every 2h runs=3 instruction="say hi"',
        "/cron pause cron-a1b2",
    ],
)
def test_no_error_shows_on_the_way_to_a_valid_line(line):
    on_the_way = {line[:end]: parse_message(line[:end]) for end in range(len(line) + 1)}
    assert [
        text
        for text, each in on_the_way.items()
        if isinstance(each, CronError) and not each.unfinished
    ] == []


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("every 2h", JobSpec("a", Mode.INLINE, "every 2h", {"runs": "3"})),
        ("spawn", JobSpec("a", Mode.SPAWN, "@daily", {"runs": "3"})),
        ("runs= jitter", JobSpec("a", Mode.INLINE, "@daily", {"jitter": True})),
        ('instruction="b spawn c"', JobSpec("b spawn c", Mode.INLINE, "@daily", {"runs": "3"})),
        ("b spawn @hourly", JobSpec("b", Mode.SPAWN, "@hourly")),
    ],
)
def test_an_update_changes_what_it_names(typed, expected):
    message = parse_message(f"/cron UPDATE cron-A1b2 {typed}")
    assert isinstance(message, CronUpdate)
    assert message.job == "cron-a1b2"
    assert (
        apply_patch(JobSpec("a", Mode.INLINE, "@daily", {"runs": "3"}), message.patch) == expected
    )


def test_fields_get_the_error_and_the_fix_of_the_typed_line():
    spec = JobSpec("a", Mode.INLINE, "@daily")
    assert check_spec(spec) is None
    slip = apply_patch(spec, JobPatch(schedule="every 5min"))
    assert check_spec(slip) == parse_message("/cron a inline every 5min")
    assert check_options({"timout": "5m"}, Mode.INLINE, "a").fix == "timeout=5m"


def test_options_from_json_read_as_if_typed():
    given = {"tz": "UTC", "runs": 3, "retain": 0, "jitter": True}
    assert typed_options(given) == {"tz": "UTC", "runs": "3", "retain": "0", "jitter": True}
    removed = {"tz": None, "runs": "", "model": " ", "jitter": False}
    assert typed_options(removed) == dict.fromkeys(removed)


@pytest.mark.parametrize("value", [1.5, [], ["notify"], {}])
def test_an_option_of_another_json_type_is_refused_by_name(value):
    with pytest.raises(UserError, match="“to”") as refused:
        typed_options({"runs": 3, "to": value})
    assert (refused.value.reason, refused.value.field) == ("invalid", "options")


@pytest.mark.parametrize(
    "fields",
    [
        {"schedule": '@daily trigger="touch x"'},
        {"schedule": "@daily spawn @hourly"},
        {"options": {"jitter trigger": "touch x"}},
        {"options": {"TRIGGER": "touch x"}},
        {"options": {"trigger": True}},
    ],
)
def test_no_field_can_pass_for_another(fields):
    assert check_spec(evolve(JobSpec("a", Mode.INLINE, "@daily"), **fields))


@pytest.mark.parametrize("unit", ['"', "a=' ", "inline ", "* ", "1,", "9", "to=a, ", "“", " "])
def test_long_lines_are_answered_and_longer_ones_refused(unit):
    line = "/cron a spawn " + unit * ((limits.CRON_LINE_CHARS - 14) // len(unit))
    assert len(parse_message(line).message) < 300
    assert "the limit is 100,000" in parse_message(line + "x" * 20).message

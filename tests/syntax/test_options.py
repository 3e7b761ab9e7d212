from datetime import UTC, datetime, timedelta

import pytest

from kanna_ls.model.spec import Budget, JobOptions, JobPatch, JobSpec, Mode
from kanna_ls.model.turn import Usage
from kanna_ls.syntax.cost_estimate import estimate_cost
from kanna_ls.syntax.message import parse_message
from kanna_ls.syntax.options import OPTIONS, options_where, read_options
from kanna_ls.syntax.timetable import timetable

NOW = datetime(2027, 1, 4, 10, 2, tzinfo=UTC)


def test_the_options_of_a_nights_work():
    spec = parse_message(
        '/cron fix it spawn @daily sandbox base=origin/main setup="npm ci" name=Deps notes cap=200k'
        " hosts=API.example.com,*.example.org:8443,[::1]:80 verify='make test' rounds=2"
        " trigger=true trigger_timeout=5m effort=High fallback=codex"
    ).spec
    options = read_options(spec.options)
    assert options.is_isolated
    assert options == JobOptions(
        sandbox=True,
        base="origin/main",
        setup="npm ci",
        name="Deps",
        notes=True,
        cap=Budget(200_000, "tokens"),
        hosts=("api.example.com", "*.example.org:8443", "[::1]:80"),
        verify="make test",
        rounds=2,
        trigger="true",
        trigger_timeout=timedelta(minutes=5),
        effort="high",
        fallback="codex",
    )


@pytest.mark.parametrize(
    ("marked", "cause", "fixed"),
    [
        ("a inline @daily worktree «context=keep»", "session of their own", None),
        ("a inline @daily «goal» sandbox", "session of their own", None),
        ("a spawn @daily «base=main»", "needs worktree or sandbox", None),
        ("a spawn @daily «setup=make»", "needs worktree or sandbox", None),
        ("a spawn @daily worktree «hosts=a.org»", "needs sandbox", None),
        ("a spawn @daily «rounds=2»", "verify=", None),
        ("a spawn @daily «trigger_timeout=1m»", "needs a trigger", None),
        ("spawn @daily trigger=x «verify=y»", "needs a turn", None),
        ("a inline @daily goal «notes»", "needs a turn", None),
        ("a spawn @daily provider=codex «fallback=codex»", "another provider", None),
        ("a spawn @daily worktree base=«--upload-pack=x»", "not a branch", None),
        ("a spawn @daily worktree base=«origin/a:main»", "not a branch", None),
        ("a spawn @daily sandbox hosts=«*»", "not a host", None),
        ("a spawn @daily sandbox hosts=«a.org:0»", "port", None),
        ("a spawn @daily sandbox hosts=«b,https://a.org/»", "not a host", "hosts=b,a.org"),
        ("a spawn @daily sandbox hosts=a.org«,» b.org", "no space", "hosts=a.org,b.org"),
        ("a spawn @daily name=«cron-x»", "an id", None),
        ("a spawn @daily name=«Spawn»", "a mode", None),
        ('a spawn @daily name=«"my deps"»', "not a name", "name=my-deps"),
        ("a spawn @daily cap=«$1»", "not a cap", "cap=1usd"),
        ("a spawn @daily effort=«hihg»", "unknown level", "effort=high"),
        ("a spawn @daily «sandbx»", "unknown option", "sandbox"),
        ('a spawn @daily «verify="make test»', "not closed", None),
        ('a inline @daily «name="a spawn @daily»', "not closed", None),
    ],
)
def test_a_wrong_option_is_named_and_marked(marked, cause, fixed):
    marked = f"/cron {marked}"
    error = parse_message(marked.replace("«", "").replace("»", ""))
    assert cause in error.message
    assert error.span == (marked.index("«"), marked.index("»") - 1)
    assert (error.fix and error.fix.split()[-1]) == fixed


@pytest.mark.parametrize(
    "instruction",
    [
        "tidy my notes",
        "prune the worktree sandbox",
        "notes",
        "find inline name=a",
        "update deps",
    ],
)
def test_the_name_of_an_option_or_a_job_is_plain_text_in_an_instruction(instruction):
    message = parse_message(f"/cron {instruction} spawn 0 9 * nov sun", {"deps"})
    assert message.spec == JobSpec(instruction, Mode.SPAWN, "0 9 * nov sun")


def test_an_update_takes_a_name():
    message = parse_message("/cron update Deps every 5m notes", {"deps"})
    assert message.job == "deps"
    assert message.patch == JobPatch(schedule="every 5m", options={"notes": True})
    assert "missing mode" in parse_message("/cron update deps every 5m").message


DIME = Usage(input_tokens=1_000, cost=0.1)


@pytest.mark.parametrize(
    ("rest", "known", "words"),
    [
        ("every 20s", {}, "4,320 runs a day"),
        ("every 20s runs=2", {}, "2 runs in all"),
        ("every 20s runs=3", {"runs_done": 1, "per_run": DIME}, "2 runs left, about $0.20"),
        ("every 10m expires=1h", {}, "6 runs in all"),
        ("every 10m expires=1h", {"expires_at": NOW + timedelta(minutes=25)}, "2 runs in all"),
        ("@daily expires=7d runs=30", {}, "1 run a day, 7 runs in all"),
        ("@hourly", {"per_run": DIME}, "24 runs a day, about $2.40 a day"),
        ("@hourly budget=5usd", {"per_run": DIME}, "24 runs a day, about $2.40 a day"),
        ("@hourly budget=1usd", {"per_run": DIME}, "24 runs a day, within a budget of $1.00 a day"),
        ("@hourly budget=2k", {}, "24 runs a day, within a budget of 2k tokens a day"),
        ("@hourly", {"per_run": Usage(input_tokens=500)}, "24 runs a day, about 12k tokens a day"),
        ("in 5m budget=1usd", {}, "1 run"),
    ],
)
def test_the_outlook_respects_a_jobs_limits(rest, known, words):
    spec = parse_message(f"/cron a spawn {rest}").spec
    table = timetable(spec.schedule, UTC, NOW)
    assert estimate_cost(table, read_options(spec.options), NOW, **known) == words


@pytest.mark.parametrize(
    ("test", "names"),
    [
        (lambda it: it.runs_shell, "trigger setup verify each"),
        (lambda it: it.reaches_out, "to hosts pr issues"),
        (lambda it: it.only_by_person, "judges pr followups each issues"),
        (lambda it: it.fixed_in_sandbox, "to provider fallback sandbox base hosts"),
        (lambda it: it.inherited_by == "isolated", "worktree sandbox base setup"),
        (lambda it: it.inherited_by == "goals", "failures"),
        (
            lambda it: it.inherited_by == "continuations",
            "provider model effort fallback timeout cap",
        ),
    ],
)
def test_the_table_says_which_options_grant_a_right(test, names):
    assert options_where(test) == names.split()


def test_every_option_whose_value_is_a_command_is_known_to_run_a_shell():
    commands = [name for name, option in OPTIONS.items() if option.hint == '"<command>"']
    assert commands == options_where(lambda it: it.runs_shell)

import pytest
from attrs import evolve

from kanna_ls.composer.diagnostics import diagnose
from kanna_ls.composer.explain import hover, inlay_hints
from kanna_ls.jobs.files.matching import compare_file
from kanna_ls.jobs.files.reconcile import drifted
from kanna_ls.model.job import JobStats, Run, RunStatus
from kanna_ls.syntax.document import Document
from tests.composer.world import EVERYWHERE, NOW, composer_context, file_job, job

BUILD = "/cron build spawn 0 3 * * *"
CHECK = "/cron check ci inline every 5m"
JOBS = [file_job("build", BUILD, name="nightly"), file_job("check", CHECK)]


@pytest.mark.parametrize(
    ("text", "states", "orphans"),
    [
        (f"{CHECK}\n### nightly\n{BUILD}", "armed:check armed:build", ""),
        (
            f"\ufeff### nightly \r\n{BUILD}  \r\n###\r\n###\r\n{CHECK}\r\n",
            "armed:build armed:check",
            "",
        ),
        ("", "", "build check"),
        ("hello\n###\nhello\n###\n/cron list", "plain plain plain", "build check"),
        ("### nightly\n/cron other inline @daily", "changed:build", "check"),
        ("### nightly\n/cron build spwan 0 3 * * *", "invalid:build", "check"),
        ("### nightly\nhello", "plain", "build check"),
        # Renamed, or named for the first time.
        (f"### a\n{BUILD}\n### b\n{CHECK}", "armed:build armed:check", ""),
        # A line with no name is recognised by what is left of it, unless there is doubt.
        ("/cron check ci spawn @daily runs=2", "changed:check", "build"),
        ("/cron check the ci inline every 5m", "changed:check", "build"),
        ("/cron something new spawn @daily", "unarmed", "build check"),
        ("/cron x inline every 5m\n###\n/cron y inline every 5m", "unarmed unarmed", "build check"),
        (f"/cron check ci spawn @daily\n###\n{CHECK}", "unarmed armed:check", "build"),
        ("### deploy\n/cron deploy spawn 0 3 * * *", "unarmed", "build check"),
        (f"{CHECK}\n###\n{CHECK}", "armed:check duplicate", "build"),
        (f"### nightly\n{BUILD}\n### nightly\n{CHECK}", "armed:build duplicate", "check"),
    ],
)
def test_each_message_finds_its_job(text, states, orphans):
    ended = file_job("ended", "/cron something new spawn @daily", ended="removed")
    found = compare_file(Document(text, is_file=True), [*JOBS, ended])
    assert [
        f"{each.state}:{each.job.id}" if each.job else each.state for each in found.messages
    ] == states.split()
    assert [each.id for each in found.orphans] == orphans.split()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{CHECK}\n### nightly\n{BUILD}", []),
        (f"{CHECK}\n### nightly\n{BUILD} runs=1", [(f"{BUILD} runs=1", "has changed")]),
        (f"# jobs\r\n{CHECK}", [("# jobs", "build (build) is no longer in this file")]),
        (f"{CHECK}\n###\n/cron buil", [("buil", "missing mode")]),
        (f"{CHECK}\n### nightly\n{BUILD}\n### nightly\nhi", [("nightly", "also named")]),
    ],
)
def test_a_file_that_differs_from_its_jobs_is_flagged(text, expected):
    context = composer_context(jobs=[*JOBS, job("of-a-chat", "/cron x spawn @daily")])
    found = diagnose(Document(text, is_file=True), context)
    assert [text[slice(*each.span)] for each in found] == [token for token, _ in expected]
    assert all(cause in each.message for each, (_, cause) in zip(found, expected, strict=True))


def test_hints_and_hover_show_the_live_state():
    failed = Run("run-1", "check", "chat-1", NOW, RunStatus.FAILED, reason="timed <out>")
    context = composer_context(
        last_run=lambda job: failed if job.id == "check" else None,
        jobs=[
            file_job("check", CHECK, next_fire=NOW.replace(minute=5), stats=JobStats(runs_done=4)),
            file_job("build", BUILD, name="nightly", paused=True, paused_reason="3 failures"),
        ],
    )
    text = f"{CHECK} \r\n### nightly\r\n{BUILD}\r\n###\r\n/cron new spawn @hourly"
    document = Document(text, is_file=True)
    assert [
        (text[: h.offset][-6:], h.label) for h in inlay_hints(document, context, EVERYWHERE)
    ] == [
        ("ery 5m", "every 5 minutes (UTC) · armed · next today 12:05 · last run failed"),
        (" * * *", "every day at 03:00 (UTC) · paused"),
        ("hourly", "every hour (UTC) · next today 13:00 · 24 runs a day · not armed"),
    ]
    running = hover(document, text.index("ci"), context).markdown
    assert "Last run: timed \\<out\\>\n\n4 runs so far" in running
    assert "- today 12:05\n- today 12:10" in running
    spent = evolve(context, status_text=lambda _job: "budget spent")
    assert "armed · budget spent · last" in inlay_hints(document, spent, EVERYWHERE)[0].label
    paused = hover(document, text.index("nightly"), context).markdown
    assert "Paused: 3 failures" in paused
    assert "Next" not in paused


def test_a_job_has_drifted_once_its_file_says_something_else(tmp_path):
    path = tmp_path / "jobs.kanna"
    jobs = [evolve(each, origin=evolve(each.origin, file=str(path))) for each in JOBS]
    assert drifted([*jobs, job("typed", CHECK)]) == {"build", "check"}
    for text, expected in (
        (f"\ufeff# a comment\r\n{CHECK}\r\n### nightly\r\n{BUILD}", set()),
        (f"{CHECK}\n### nightly\n{BUILD} runs=1", {"build"}),
        (f"### nightly\n{BUILD}", {"check"}),
    ):
        path.write_text(text)
        assert drifted(jobs) == expected

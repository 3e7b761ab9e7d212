"""Where an isolated job starts from, which folder it gets, and the trial of its check."""

import pytest

from kanna_ls.jobs.results import buttons
from kanna_ls.jobs.trials import Trials
from kanna_ls.model.chat import CronArmedEntry
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import Cause
from kanna_ls.model.spec import JobPatch
from kanna_ls.server.views import chats as views
from kanna_ls.worktrees.service import Worktrees
from tests.changes.rig import COMMIT
from tests.jobs.story import DAY, MINUTE

LISTS = "inline @yearly worktree trigger='echo *'"


@pytest.mark.parametrize(
    ("before", "option", "named", "files"),
    [
        (":", "", "from main", "first later"),
        ("git checkout -q --detach", "", "from COMMIT", "first"),
        (":", "base=HEAD", "from whatever is checked out", "elsewhere first later"),
    ],
)
async def test_a_run_starts_from_the_base_of_its_job(host, scripted, before, option, named, files):
    commit = scripted.user(f"{before}; git rev-parse HEAD")
    job = await host.arm(f"{LISTS} {option}")
    scripted.user(f"git checkout -q main; touch later; {COMMIT}")
    scripted.user(f"git checkout -qb other; touch elsewhere; {COMMIT}")
    assert (await host.run_now(job)).summary == files
    assert named.replace("COMMIT", commit) in host.cards("cronArmed")[0].text


async def test_a_runs_card_names_its_base_and_commit(host, scripted):
    await host.run_now(await host.arm(LISTS))
    assert f"Base: main ({scripted.user('git rev-parse HEAD')[:7]})" in host.cards("run")[0].text


async def test_a_job_whose_branch_is_gone_stops_and_offers_another(host, scripted):
    scripted.user("git checkout -qb topic")
    job = await host.arm(LISTS)
    scripted.user("git checkout -q main; git branch -qD topic")
    run = await host.run_now(job)
    assert (run.cause, host.store.jobs.get(job.id).paused) == (Cause.BASE_GONE, True)
    [offer] = [each for each in host.cards("run")[0].actions if each.command == buttons.UPDATE]
    assert offer.title == "Use main"
    patch = JobPatch(options={"base": "main"})
    assert host.jobs.update(await host.jobs.plan_update(job.id, patch)).is_active
    assert (await host.run_now(job)).summary == "first"


async def test_jobs_that_fire_once_share_a_folder_and_nothing_in_it(host, scripted):
    scripted.user(f"echo ignored > .gitignore; {COMMIT}")
    trigger = "echo $PWD *; touch ignored made"
    said = []
    for _ in range(2):
        job = await host.arm(f"inline in 1m worktree trigger='{trigger}'")
        await host.jump(MINUTE)
        said += [run.summary for run in host.runs(job)]
        assert len(scripted.open_changes(job)) == 1
    assert said[0] == said[1]
    assert said[0].endswith("project first")
    host.time += 2 * DAY
    await host.container[Worktrees].prune()
    assert host.store.worktrees.all() == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("verify='touch junk; test -e first'", "passes now"),
        ("verify='echo 3 failed; false'", "fails now. It ended with:\n  3 failed"),
        ("verify=true setup='echo no registry; false'", "could not be tried"),
    ],
)
async def test_a_typed_jobs_card_shows_how_its_check_does_now(host, scripted, options, words):
    job = await host.arm(f"work spawn @yearly worktree {options}")
    assert "Trying `" in host.cards("cronArmed")[0].text
    await scripted.restart()
    await host.until(lambda: "Trying `" not in host.cards("cronArmed")[0].text)
    assert words in host.cards("cronArmed")[0].text
    assert (scripted.turns, scripted.open_changes(job), scripted.user("ls")) == ([], [], "first")


def test_a_warning_above_a_trial_is_drawn_once():
    card = CronArmedEntry("chat", "Armed\nDaily\nCareful\nTried", job_id="j", warnings=("Careful",))
    shown = views.entry(card)
    assert (shown.detail, shown.warnings) == ("Daily\nTried", ["Careful"])


async def test_a_trial_on_request_sees_the_base_as_it_is_now(host, scripted):
    job = await host.arm("work spawn @yearly worktree verify='test -e fixed'")
    assert (await host.container[Trials].run(job)).state == "failed"
    scripted.user(f"touch fixed; {COMMIT}")
    assert (await host.container[Trials].run(job)).state == "passed"
    assert "fails now" not in host.cards("cronArmed")[0].text
    with pytest.raises(UserError, match="has no verify="):
        await host.container[Trials].run(await host.arm(LISTS))

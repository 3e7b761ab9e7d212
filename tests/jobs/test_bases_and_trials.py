"""Where an isolated job starts from, which folder it gets, and the trial of its check."""

import pytest

from kanna_ls.jobs.results import buttons
from kanna_ls.jobs.trials import Trials
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import Cause
from kanna_ls.model.spec import JobPatch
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
async def test_a_run_starts_from_the_base_of_its_job(rooms, scripted, before, option, named, files):
    commit = scripted.user(f"{before}; git rev-parse HEAD")
    job = await rooms.arm(f"{LISTS} {option}")
    scripted.user(f"git checkout -q main; touch later; {COMMIT}")
    scripted.user(f"git checkout -qb other; touch elsewhere; {COMMIT}")
    assert (await rooms.run_now(job)).summary == files
    assert named.replace("COMMIT", commit) in rooms.cards("cronArmed")[0].text


async def test_a_runs_card_names_its_base_and_commit(rooms, scripted):
    await rooms.run_now(await rooms.arm(LISTS))
    assert f"Base: main ({scripted.user('git rev-parse HEAD')[:7]})" in rooms.cards("run")[0].text


async def test_a_job_whose_branch_is_gone_stops_and_offers_another(rooms, scripted):
    scripted.user("git checkout -qb topic")
    job = await rooms.arm(LISTS)
    scripted.user("git checkout -q main; git branch -qD topic")
    run = await rooms.run_now(job)
    assert (run.cause, rooms.store.jobs.get(job.id).paused) == (Cause.BASE_GONE, True)
    [offer] = [each for each in rooms.cards("run")[0].actions if each.command == buttons.UPDATE]
    assert offer.title == "Use main"
    patch = JobPatch(options={"base": "main"})
    assert rooms.jobs.update(await rooms.jobs.plan_update(job.id, patch)).is_active
    assert (await rooms.run_now(job)).summary == "first"


async def test_jobs_that_fire_once_share_a_folder_and_nothing_in_it(rooms, scripted):
    scripted.user(f"echo ignored > .gitignore; {COMMIT}")
    trigger = "echo $PWD *; touch made"
    said = []
    for _ in range(2):
        job = await rooms.arm(f"inline in 1m worktree trigger='{trigger}'")
        await rooms.jump(MINUTE)
        said += [run.summary for run in rooms.runs(job)]
        assert len(scripted.open_changes(job)) == 1
    assert said[0] == said[1]
    assert said[0].endswith("project first")
    rooms.time += 2 * DAY
    await rooms.parts[Worktrees].prune()
    assert rooms.store.worktrees.all() == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("verify='touch junk; test -e first'", "passes now"),
        ("verify='echo 3 failed; false'", "fails now. It ended with:\n  3 failed"),
        ("verify=true setup='echo no registry; false'", "could not be tried"),
    ],
)
async def test_a_typed_jobs_card_shows_how_its_check_does_now(rooms, scripted, options, words):
    job = await rooms.arm(f"work spawn @yearly worktree {options}")
    assert "Trying `" in rooms.cards("cronArmed")[0].text
    await scripted.restart()
    await rooms.until(lambda: "Trying `" not in rooms.cards("cronArmed")[0].text)
    assert words in rooms.cards("cronArmed")[0].text
    assert (scripted.turns, scripted.open_changes(job), scripted.user("ls")) == ([], [], "first")


async def test_a_trial_on_request_sees_the_base_as_it_is_now(rooms, scripted):
    job = await rooms.arm("work spawn @yearly worktree verify='test -e fixed'")
    assert (await rooms.parts[Trials].run(job)).state == "failed"
    scripted.user(f"touch fixed; {COMMIT}")
    assert (await rooms.parts[Trials].run(job)).state == "passed"
    assert "fails now" not in rooms.cards("cronArmed")[0].text
    with pytest.raises(UserError, match="has no verify="):
        await rooms.parts[Trials].run(await rooms.arm(LISTS))

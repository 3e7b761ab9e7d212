"""A change becomes one pull request, on a real Gitea and on the GitHub stand-in."""

import asyncio

import pytest

from kanna_ls.changes.remotes import PushRemote
from kanna_ls.forges.forge import Forge
from kanna_ls.model.change import ChangeState
from kanna_ls.model.errors import UserError
from tests.forges.conftest import gitea_if_long, on_github
from tests.jobs.conftest import scripted  # noqa: F401
from tests.publishing.rig import CHECKED, UNATTENDED, Rig


@pytest.fixture
def rig(host, scripted, site):  # noqa: F811
    """git has no login of its own, so the token does the pushing too."""
    (host.folder / "config.toml").write_text(site.config)
    host.environment |= site.env
    scripted.connect()
    scripted.user(f"git push -q {site.url_as()} main; git remote add origin {site.url}")
    return Rig(host, scripted)


@gitea_if_long
async def test_each_change_of_a_job_updates_its_one_pull_request(rig, site):
    issue = site.issue("Keep me open", "")
    script = f"touch new; git add -A; git commit -qm 'Add new' -m 'Fixes #{issue}, @writer'"
    first = await rig.change(UNATTENDED, script)
    [pull] = site.pulls()
    assert (pull["draft"], pull["html_url"]) == (True, first.pull_request.url)
    assert pull["title"].removeprefix("WIP: ") == "Add new"
    assert "Verified: failed before, passes now." in pull["body"]
    assert f"Fixes #\u200b{issue}, @\u200bwriter" in pull["body"]

    second = await rig.again("echo 2 > new; git commit -qam 'Fill new'")
    [pull] = site.pulls()
    assert pull["title"].removeprefix("WIP: ") == "Fill new"
    assert rig.branches() == {pull["head"]["ref"]: second.pull_request.commit}
    assert pull["html_url"] in rig.inbox()[0]


@gitea_if_long
async def test_a_fork_gets_the_branch_and_its_upstream_the_pull_request(rig, site):
    fork = site.fork("stranger")
    rig.user(f"git remote add mine {fork}; git config remote.pushDefault mine")
    change = await rig.change(CHECKED)
    await rig.publish(change, environment={"FORGE_TOKEN": site.server.tokens["stranger"]})
    [pull] = site.pulls()
    assert (pull["user"]["login"], pull["draft"]) == ("stranger", False)
    assert (rig.branches(), list(rig.branches("mine"))) == ({}, [pull["head"]["ref"]])


@pytest.mark.long
async def test_a_closed_pull_request_keeps_its_branch_and_its_edit_is_not_offered_again(rig, site):
    first = await rig.change(UNATTENDED)
    site.close(first.pull_request.number)
    rig.host.store.execute("DELETE FROM pull_requests")
    assert (await rig.change(UNATTENDED)).state is ChangeState.DISCARDED
    other = await rig.again("echo other > new")
    assert [it["state"] for it in site.pulls()] == ["closed", "open"]
    assert rig.branches() == {
        first.pull_request.branch: first.pull_request.commit,
        f"{first.pull_request.branch}-2": other.pull_request.commit,
    }


@on_github
async def test_each_failure_is_one_inbox_item_and_loses_nothing(rig, site):
    change = await rig.change(CHECKED)
    for token, outage, words in [
        ("", None, "FORGE_TOKEN is not set"),
        ("expired", None, "expired"),
        (site.token, (503, {}, "Unavailable"), "is down"),
        (site.token, (429, {"retry-after": "0"}, "Slow down"), "rate limit"),
    ]:
        site.server.outage = outage
        with pytest.raises(UserError, match=words):
            await rig.publish(change, environment={"FORGE_TOKEN": token})
        [item] = rig.inbox()
        assert words in item
    site.server.outage = None
    assert (await rig.publish(change)).not_published is None
    assert (len(site.pulls()), len(rig.branches())) == (1, 1)


@gitea_if_long
@pytest.mark.parametrize(
    ("owner", "step"),
    [
        pytest.param(PushRemote, "branches", marks=pytest.mark.long),
        pytest.param(PushRemote, "push", marks=pytest.mark.long),
        (Forge, "ensure_pull"),
    ],
)
async def test_a_host_that_stops_after_any_step_leaves_one_pull_request(rig, site, owner, step):
    real, reached = getattr(owner, step), asyncio.Event()

    async def then_hang(*given, **named):
        await real(*given, **named)
        reached.set()
        await asyncio.Future()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, step, then_hang)
        job = await rig.host.arm(UNATTENDED)
        rig.host.jobs.run(job.id)
        rig.scripted.complete(await rig.scripted.next_turn(), "touch new")
        await reached.wait()
    await rig.scripted.restart()
    await rig.host.settle()
    [change], [pull] = rig.scripted.open_changes(job), site.pulls()
    assert (change.pull_request.number, len(rig.branches())) == (pull["number"], 1)

"""What following pull requests costs of GitHub's rate limit, on the stand-in."""

import asyncio
from datetime import timedelta

import pytest
from attrs import evolve

from kanna_ls.jobs.sources.pull_requests import PullRequestSource
from tests.forges import github
from tests.forges.site import Site
from tests.forges.test_follow_ups import Followed
from tests.jobs.scripted import Scripted
from tests.support.in_process import open_host

PULLS, LOOKS = 50, 30


def pull_requests(sandbox):
    """One job's pull request is copied 49 times, each with its own commit and passed check."""

    async def first_hour(site, monkeypatch):
        async with open_host(sandbox.data, monkeypatch) as host:
            first = Followed(site, Scripted(host, monkeypatch))
            await first.open()
            for number in range(2, PULLS + 1):
                branch = f"kanna/{number}"
                first.scripted.user(
                    f"git commit -q --allow-empty -m {number}; {first.push(branch)}"
                )
                made = site.call("POST", "pulls", {"head": branch, "base": "main", "title": "T"})
                fields = {"number": number, "branch": branch, "commit": made["head"]["sha"]}
                host.store.pull_requests.save(evolve(first.pull, subject=branch, **fields))
            for each in host.store.pull_requests.open():
                site.server.end_job(site.name, each.commit, "tests", "success", "")
            site.server.requests.clear()
            for _ in range(LOOKS):
                host.time += timedelta(hours=1) / LOOKS
                await host.container[PullRequestSource].poll()
            assert [each.ci for each in host.store.pull_requests.open()] == ["passed"] * PULLS
            return [status for *_, status in site.server.requests]

    with github.serve(sandbox.root / "github") as server, pytest.MonkeyPatch.context() as patch:
        sent = asyncio.run(first_hour(Site(server), patch))
    what = f"Counted requests in the first hour of {PULLS} quiet pull requests, of all sent"
    yield what, len(sent) - sent.count(304), len(sent), round(300 / len(sent), 3)

"""Publishing from the terminal, with a real host and a real agent."""

import json

import pytest

from tests.changes.rig import COMMIT, INIT, shell
from tests.cli.shell import ask, run, spawn
from tests.forges.conftest import on_github


@pytest.fixture(autouse=True)
def project(sandbox, site):
    sandbox.configure(site.config)
    sandbox.env |= site.env
    script = f"{INIT}; touch first; {COMMIT}; git push -q {site.url_as()} main"
    shell(f"{script}; git remote add origin {site.url}", sandbox.project, sandbox.env)


@pytest.mark.long
def test_run_finds_its_earlier_pull_request_with_nothing_stored(sandbox, site):
    def run_job(text, **options):
        (file := sandbox.root / "jobs.kanna").write_text(
            f"/cron [[shell echo {text} > new]] spawn @daily name=fix worktree permissions=auto"
            ' verify="test -e new" pr=ready'
        )
        return spawn(sandbox, "run", str(file), "--project", ".", "--json", **options)

    first, second = (json.loads(run_job(it).stdout)["change"] for it in ("one", "two"))
    [pull] = site.pulls()
    assert first["pullRequest"]["url"] == second["pullRequest"]["url"] == pull["html_url"]
    assert "Cost: " in pull["body"]
    fetch = f"git fetch -q origin {pull['head']['ref']}; git show FETCH_HEAD:new"
    assert shell(fetch, sandbox.project, sandbox.env) == "two"


@on_github
@pytest.mark.long
def test_a_host_that_is_killed_at_every_request_makes_one_pull_request(sandbox, site, monkeypatch):
    (sandbox.project / "first").write_text("uncommitted")
    run(sandbox, "send", "-f", "--permissions", "auto", "[[shell echo 1 > new]]")
    [change] = ask(sandbox, "changes")["changes"]
    answer, killed_at = site.server.answer, []

    def answer_and_kill(method, target, *rest):
        reply = answer(method, target, *rest)
        if (method, target, reply[0]) not in killed_at and sandbox.host():
            killed_at.append((method, target, reply[0]))
            sandbox.kill_host()
        return reply

    with monkeypatch.context() as patch:
        patch.setattr(site.server, "answer", answer_and_kill)
        for _ in range(20):
            if not (done := sandbox.run("changes", "publish", change["id"])).returncode:
                break
    [pull] = site.pulls()
    assert pull["html_url"] in done.stdout, done.stderr
    assert any(target.endswith("git-receive-pack") for _, target, _ in killed_at)
    assert any(target.endswith("/pulls") and status == 201 for _, target, status in killed_at)
    fetch = f"git fetch -q origin {pull['head']['ref']}; git diff --name-only main FETCH_HEAD"
    assert shell(fetch, sandbox.project, sandbox.env) == "new"

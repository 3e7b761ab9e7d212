"""Publishing from the terminal, with a real host and a real agent."""

import json

import pytest

from tests.changes.rig import COMMIT, INIT, shell
from tests.cli.shell import ask, run, spawn
from tests.cli.terminal import until
from tests.forges.conftest import gitea_if_long, on_github
from tests.jobs.test_delivery import hook  # noqa: F401


@pytest.fixture(autouse=True)
def project(sandbox, site):
    sandbox.configure(site.config)
    sandbox.env |= site.env
    script = f"{INIT}; touch first; {COMMIT}; git push -q {site.url_as()} main"
    shell(f"{script}; git remote add origin {site.url}", sandbox.project, sandbox.env)


@on_github
@pytest.mark.long
def test_a_projects_task_publishes_and_its_row_and_webhook_link_to_that(sandbox, site, hook):  # noqa: F811
    options = 'verify = "ls new"\npr = "draft"\nto = "webhook:team"\nprovider = "codex"'
    sandbox.configure(f'{site.config}{hook.settings}\n[tasks."{sandbox.project}"]\n{options}')
    run(sandbox, "task", "[[shell touch new; test -z $FORGE_TOKEN || touch has-token]]")
    until(lambda: len(hook.posts) == 2)
    [pull], [task] = site.pulls(), ask(sandbox, "tasks")["tasks"]
    assert pull["draft"]
    assert pull["html_url"] in task["detail"]
    for _, post in hook.posts:
        assert post["change"]["files"] == ["new"]
        assert post["change"]["pullRequest"]["url"] == pull["html_url"]


@gitea_if_long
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

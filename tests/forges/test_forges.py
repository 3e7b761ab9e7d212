"""The same verbs on a real Gitea and on the GitHub stand-in."""

import json
import re
import socket
import time
from datetime import timedelta

import pytest

from kanna_ls.config import Config
from kanna_ls.forges.base import BadToken, CiCheck, ForgeDown, Head, RateLimited, Refused, ci_state
from kanna_ls.forges.remotes import Forges, api_url, parse_remote
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ProcessRunner
from tests.changes.rig import COMMIT, INIT, shell
from tests.forges.conftest import gitea_if_long, on_github

HEAD = Head("owner", "kanna/a")


@pytest.fixture
async def find(tmp_path):
    processes = ProcessRunner()
    forges = Forges(Config(tmp_path / "config.toml", pytest.fail), processes)

    def find(url, config="", **variables):
        (tmp_path / "config.toml").write_text(config)
        environment = {"PATH": f"{tmp_path}:/usr/bin:/bin", "HOME": str(tmp_path), **variables}
        return forges.find(url, Workspace(tmp_path, environment))

    yield find
    await forges.close()
    await processes.close()


@pytest.fixture
def forge(site, find):
    return find(site.url, site.config, **site.env)


@pytest.fixture
def user(tmp_path):
    return lambda script: shell(script, tmp_path, {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path)})


def push_branch(site, user):
    user(f"{INIT}; touch a; {COMMIT}; echo b >b; {COMMIT}")
    user(f"git push -q {site.url_as()} HEAD~:refs/heads/main HEAD:refs/heads/{HEAD.branch}")
    # Gitea has no list of pull requests until it has noticed the first push.
    for _ in range(200):
        if not site.call("GET", f"/repos/owner/{site.name}").get("empty"):
            break
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://github.com/me/tool", "github.com/me/tool"),
        ("https://me:secret@GitHub.com:443/me/tool.git/", "github.com/me/tool"),
        ("git@github.com:me/tool.git", "github.com/me/tool"),
        ("ssh://git@ssh.github.com:443/me/tool.git", "github.com/me/tool"),
        ("ssh://git@codeberg.org:22/me/tool", "codeberg.org/me/tool"),
        ("work:me/tool", "git.example.com/me/tool"),
        ("https://github.com:8443/me/tool", None),
        ("git@gitlab.com:me/tool.git", None),
        ("/srv/git/tool.git", None),
        ("file:///srv/git/tool.git", None),
    ],
)
async def test_a_remote_names_its_forge(find, url, name):
    found = find(url, '[forges.work]\nkind = "gitea"\nurl = "https://git.example.com/"')
    assert (found and found.name) == name


@pytest.mark.parametrize(
    ("kind", "remote", "api"),
    [
        ("github", "https://github.com/a/b", "https://api.github.com"),
        ("github", "https://acme.ghe.com/a/b", "https://api.acme.ghe.com"),
        ("github", "https://git.example.com/a/b", "https://git.example.com/api/v3"),
        ("gitea", "http://example.com:81/git/a/b.git", "http://example.com:81/git/api/v1"),
    ],
)
def test_the_api_is_where_the_remote_is(kind, remote, api):
    assert api_url(kind, parse_remote(remote).site) == api


@pytest.mark.parametrize(
    ("states", "summed"),
    [
        ([], "none"),
        (["passed", "passed"], "passed"),
        (["failed", "pending"], "pending"),
        (["passed", "broken"], "failed"),
    ],
)
def test_checks_are_summed_up(states, summed):
    assert ci_state(CiCheck("", each) for each in states) == summed


async def test_a_pull_request_from_opening_to_its_close(site, forge, user):
    push_branch(site, user)
    first = await forge.ensure_pull(HEAD, "main", title="One", body="1", draft=True)
    pull = await forge.ensure_pull(HEAD, "main", title="Two", body="2", draft=False)
    assert (pull.number, pull.title, pull.body, pull.draft) == (first.number, "Two", "2", True)
    assert (pull.head, pull.base, len(site.pulls())) == (HEAD, "main", 1)
    assert await forge.find_pull(Head("owner", "kanna/b"), "main") is None

    site.comment(1, "<!-- kanna-ls: k -->\nforged", "stranger")
    site.comment(1, "/kanna shorter")
    for text in ("first", "second", "second"):
        await forge.ensure_comment(1, "k", text)
    assert [each.split("\n")[-1] for each in site.comments(1)][::2] == ["forged", "second"]
    assert [(e.author, e.text) for e in await forge.comments(1)] == [("owner", "/kanna shorter")]

    site.review(1, "No.", lines=[("b", 1, "Not b.")])
    assert [(e.author, e.text) for e in await forge.reviews(1)] == [
        ("writer", "No.\n\nb:1: Not b.")
    ]
    site.review(1, "Yes.", approves=True)
    assert await forge.reviews(1) == []

    assert await forge.checks(pull.head_sha) == []
    site.status(pull.head_sha, "pending")
    site.status(pull.head_sha, "failure", description="2 failed")
    assert await forge.checks(pull.head_sha) == [CiCheck("tests", "failed", "2 failed")]

    site.close(1)
    assert (await forge.find_pull(HEAD, "main")).state == "closed"
    assert (await forge.ensure_pull(HEAD, "main", title="3", body="", draft=False)).number == 2


@gitea_if_long
async def test_a_forks_branch_is_offered_and_merged(site, find, user):
    push_branch(site, user)
    site.fork("stranger")
    user(f"git push -q {site.url_as('stranger', 'stranger')} HEAD:refs/heads/kanna/b")
    forge = find(site.url, site.config, FORGE_TOKEN=site.server.tokens["stranger"])
    head = Head("stranger", "kanna/b")
    assert (await forge.ensure_pull(head, "main", title="T", body="", draft=False)).head == head
    assert await forge.find_pull(Head("owner", "kanna/b"), "main") is None
    assert (await forge.can_push(), await forge.is_writer("writer")) == (False, None)
    site.merge(1)
    assert (await forge.find_pull(head, "main")).state == "merged"


async def test_issues_are_those_with_the_label(site, forge):
    site.issue("Plain", "")
    assert await forge.issues("kanna") == []
    site.label(number := site.issue("Crash", "It does.", "stranger"), "Kanna", user="writer")
    [issue] = await forge.issues("kanna")
    assert (issue.number, issue.author, issue.body) == (number, "stranger", "It does.")
    assert await forge.labeller(number, "kanna") == "writer"
    rights = [await forge.is_writer(each) for each in ("owner", "writer", "stranger", "")]
    assert rights == [True, True, False, False]


@gitea_if_long
async def test_every_page_is_read(site, forge):
    number = site.issue("Long", "")
    for each in range(101):
        site.comment(number, str(each))
    assert [each.text for each in await forge.comments(number)] == [*map(str, range(101))]


async def test_a_token_is_found_or_its_lack_is_explained(site, find, tmp_path):
    with pytest.raises(BadToken, match="FORGE_TOKEN is not set"):
        await find(site.url, site.config).user()
    with pytest.raises(BadToken, match="does not accept the token from FORGE_TOKEN"):
        await find(site.url, site.config, FORGE_TOKEN="expired").user()
    config = site.config.replace("token_env", "#")
    with pytest.raises(BadToken, match="There is no token"):
        await find(site.url, config, GH_TOKEN=site.token).user()  # That one is github.com's.
    (tmp_path / ".git-credentials").write_text(site.url_as("writer").rsplit("/", 2)[0] + "\n")
    (tmp_path / ".gitconfig").write_text("[credential]\nhelper = store\n")
    assert await find(site.url, config, GH_TOKEN=site.token).user() == "writer"
    with pytest.raises(Refused, match="Check the remote"):
        await find(site.url.replace(site.name, "other"), site.config, **site.env).can_push()


@on_github
async def test_what_only_github_has(site, forge, user):
    push_branch(site, user)
    site.server.has_drafts = False
    pull = await forge.ensure_pull(HEAD, "main", title="T", body="", draft=True)
    site.server.end_job(site.name, pull.head_sha, "unit", "failure", "x" * 99_999 + "the end")
    site.server.end_job(site.name, pull.head_sha, "slow", "cancelled", "")
    unit, slow = await forge.checks(pull.head_sha)
    assert (pull.draft, unit.state, slow.state) == (False, "failed", "broken")
    assert (log := await forge.log(unit)).endswith("the end")
    assert len(log) < 99_999
    assert await forge.checks(pull.head_sha) == [unit, slow]
    assert [status for *_, status in site.server.requests[-2:]] == [304, 304]


@on_github
async def test_an_outage_and_a_rate_limit_are_told_apart(site, forge, find):
    site.server.outage = (503, {}, "Unicorn")
    with pytest.raises(ForgeDown, match="503"):
        await forge.user()
    site.server.outage = (403, {"Retry-After": "600"}, "You have exceeded a secondary rate limit")
    for _ in range(2):
        with pytest.raises(RateLimited) as limit:
            await forge.user()
        assert timedelta(minutes=8) < limit.value.wait <= timedelta(minutes=10)
    assert [status for *_, status in site.server.requests[-2:]] == [503, 403]
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        config = f'{site.config}url = "http://127.0.0.1:{deaf.getsockname()[1]}"'
        with pytest.raises(ForgeDown, match="Cannot reach"):
            await find(site.url, config, **site.env).user()


@on_github
def test_doctor_checks_each_remote(site, sandbox):
    remotes = {"origin": site.url, "lab": "git@lab.invalid:me/tool.git"}
    adding = "; ".join(f"git remote add {name} {url}" for name, url in remotes.items())
    shell(f"{INIT}; {adding}", sandbox.project, sandbox.env)
    sandbox.configure(site.config)

    def found(token):
        said = sandbox.run("doctor", "--json", env=sandbox.env | {"FORGE_TOKEN": token}).stdout
        return {e["subject"]: f"{e['state']}: {e['text']}" for e in json.loads(said)["findings"]}

    good = found(site.token)
    assert good["remote origin"].startswith("ok: The token may write")
    assert '[forges."lab.invalid"]' in good["remote lab"]
    assert re.match("problem: .* may have expired", found("old")["remote origin"])

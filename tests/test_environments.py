"""What a job's commands and agent are given, as clients come and go."""

import pytest

from kanna_ls.config import Config
from kanna_ls.events import Events
from kanna_ls.projects import projects
from kanna_ls.projects.env_file import EnvFile
from kanna_ls.projects.environment import storable
from kanna_ls.store.store import Store

VENV = {"PATH": "/venv/bin", "VIRTUAL_ENV": "/venv", "STAGE": "dev", "ANTHROPIC_API_KEY": "old"}


@pytest.fixture
def new_host(tmp_path, monkeypatch):
    monkeypatch.setattr(projects, "FIRST_CLIENT_SECONDS", 0)
    (tmp_path / "config.toml").write_text(
        '[webhooks.team]\nurl_env = "TEAM_URL"\n[forges.git]\nkind = "gitea"\ntoken_env = "PAT"'
    )
    config = Config(tmp_path / "config.toml", pytest.fail)
    store = Store(tmp_path / "kanna.db", Events())
    yield lambda: projects.Projects(store, config, {"PATH": "/bin"})
    store.close()


@pytest.mark.parametrize(
    ("later", "changes"),
    [
        ([{"PATH": "/other", "STAGE": "live", "NEW": "1"}], {}),
        ([{"ANTHROPIC_API_KEY": ""}], {}),
        ([{"ANTHROPIC_API_KEY": "new"}, {}], {"ANTHROPIC_API_KEY": "new"}),
        ([{"GH_TOKEN": "t", "TEAM_URL": "u"}], {"GH_TOKEN": "t", "TEAM_URL": "u"}),
        ([{"PAT": "renewed"}], {"PAT": "renewed"}),
        ([{"ANTHROPIC_API_KEY": "for another server", "ANTHROPIC_BASE_URL": "http://x"}], {}),
    ],
)
async def test_later_clients_only_supply_secrets(new_host, later, changes):
    host = new_host()
    host.record_environment("/p", {"ANTHROPIC_API_KEY": "older"})
    host.record_environment("/p", VENV)
    stored = host.keep_for_job("job", "/p")
    host.of_jobs.pass_on("job", "offspring")
    for environment in later:
        host.record_environment("/p", environment)
    host.record_environment("/elsewhere", {"ANTHROPIC_API_KEY": "another project's"})
    for job in ("job", "offspring"):
        assert await host.job_environment(job, "/p", stored) == VENV | changes


async def test_an_open_editor_fills_gaps_and_renews_nothing(new_host):
    host = new_host()
    stored = host.keep_for_job("job", "/p", VENV)
    host.offer_environment("/p", {"ANTHROPIC_API_KEY": "stale", "GH_TOKEN": "t"})
    assert await host.job_environment("job", "/p", stored) == VENV | {"GH_TOKEN": "t"}


async def test_after_a_restart_clients_fill_in_what_was_not_stored(new_host):
    stored = new_host().keep_for_job("job", "/p", VENV)
    host = new_host()
    assert await host.job_environment("job", "/p", stored) == stored
    host.offer_environment("/p", VENV | {"PATH": "/editor", "VIRTUAL_ENV": "/editor"})
    host.record_environment("/p", {"PATH": "/keyless"})
    assert await host.job_environment("job", "/p", stored) == VENV


def test_only_what_holds_no_secret_is_stored():
    harmless = {"PATH": "/bin", "https_proxy": "proxy:3128", "NO_PROXY": "localhost"}
    secret = {
        "HTTP_PROXY": "me:word@proxy:3128",
        "OPENAI_BASE_URL": "https://x/v1?key=1",
        "OPENAI_API_KEY": "k",
    }
    assert storable(harmless | secret) == harmless


@pytest.mark.parametrize(
    ("content", "variables", "problem"),
    [
        (b"\xef\xbb\xbfA=1\r\n\r\n# note\r\nexport B='2\r\n3'\r\n", {"A": "1", "B": "2\n3"}, None),
        (b'A=1\n\nB="hush\nC="hush"\nD=4', {"A": "1", "D": "4"}, "so lines 3 to 4 are ignored"),
        (b"A='hush\nB=2\n", {"B": "2"}, "line 1 has a quote that is not closed"),
        (b"A=1\nB: hush\nhush\n", {"A": "1"}, "line 2 is not NAME=value, and is ignored; line 3"),
        ("A=1".encode("utf-16"), {}, "Save it as UTF-8"),
        ("A=1".encode("utf-16-le"), {}, "Save it as UTF-8"),
        (None, {}, "No such file"),
    ],
)
def test_an_env_file_names_what_it_cannot_read(tmp_path, content, variables, problem):
    if content:
        (tmp_path / "keys.env").write_bytes(content)
    file = EnvFile.named("keys.env", tmp_path / "config.toml")
    assert file.variables == variables
    if problem:
        assert problem in file.problem
        assert str(tmp_path / "keys.env") in file.problem
        assert "hush" not in file.problem
    else:
        assert file.problem is None

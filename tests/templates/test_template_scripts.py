"""Each script is copied, has its settings edited and is run, as its user would."""

import re
import shlex
import socket
import subprocess
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files

import pytest

from kanna_ls.syntax.message import CronArm, parse_message
from tests.support.tools import tool

TEMPLATES = files("kanna_ls") / "templates"


@pytest.fixture
def folder(tmp_path):
    made = tmp_path / "it's my [project]"
    made.mkdir()
    return made


@pytest.fixture
def run(tmp_path, folder):
    def run(name, **settings):
        text = (TEMPLATES / f"{name}.sh").read_text()
        for key, value in settings.items():
            (old,) = re.findall(rf'^{key}=(?:"\n[^"]*"|.*)$', text, re.MULTILINE)
            text = text.replace(old, f"{key}={shlex.quote(str(value))}")
        script = folder / f"{name}.sh"
        script.write_text(text)
        script.chmod(0o755)
        # Neither the caller's folder nor its PATH is of any use.
        env = {"HOME": str(tmp_path / "home"), "PATH": "/nowhere"}
        return subprocess.run(
            [script], cwd="/", env=env, capture_output=True, text=True, errors="replace"
        )

    return run


@pytest.mark.parametrize("name", ["backup", "health-check", "log-digest"])
def test_a_template_is_clean_and_says_how_to_run_it(name):
    script = TEMPLATES / f"{name}.sh"
    _, description, header, *_ = script.read_text().splitlines()
    assert re.fullmatch(r"# [A-Z].{10,78}", description)
    message = parse_message(header.removeprefix("# cron: "))
    assert isinstance(message, CronArm)
    assert message.spec.options["trigger"] == "{script}"
    checked = subprocess.run([tool("shellcheck"), "--norc", script], capture_output=True, text=True)
    assert (checked.returncode, checked.stdout) == (0, "")


@pytest.fixture
def site():
    """`/404` answers with that status, and `/hang` not at all."""
    tool("curl")
    over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/hang":
                over.wait()
                return
            self.send_response(int(self.path[1:4]))
            self.send_header("Location", "/200")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        over.set()
        server.shutdown()


def test_health_check_is_content_with_answers_and_room(run, site):
    done = run("health-check", URLS=f"{site}/200?a=1&b=*\n{site}/302", DISKS=".", FULL_PERCENT=999)
    assert (done.returncode, done.stdout, done.stderr) == (0, "All is well.\n", "")


def test_health_check_names_each_problem(run, site):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = f"http://127.0.0.1:{unused.getsockname()[1]}"
        urls = f"{site}/200\n{site}/503\n{closed}"
        done = run("health-check", URLS=urls, DISKS=".\nno such disk", FULL_PERCENT=0)
    assert done.returncode == 1
    assert done.stdout.splitlines() == sorted(
        [
            f"DOWN {site}/503: HTTP 503",
            f"DOWN {closed}: cannot connect",
            "FULL .: 0% or more is used",
            "UNKNOWN no such disk: cannot read its disk",
        ]
    )


def test_health_check_gives_up_on_a_silent_server(run, site):
    done = run("health-check", URLS=f"{site}/hang", DISKS="", WAIT_SECONDS=0.3)
    assert done.stdout == f"DOWN {site}/hang: no answer within 0.3 s\n"


@pytest.fixture
def backups(run, folder, tmp_path):
    """Three old archives of the folder, oldest first."""
    (folder / "notes.txt").write_text("precious")
    assert run("backup").returncode == 0
    (first,) = (tmp_path / "home/backups").iterdir()
    name = first.name.rpartition("-")[0]
    old = [first.with_name(f"{name}-2020010{day}T030000Z.tar.gz") for day in (1, 2, 3)]
    for path in old:
        path.write_bytes(first.read_bytes())
    first.unlink()
    return old


def test_backup_saves_the_folder_and_prunes_only_its_own_oldest(run, folder, backups):
    place, name = backups[0].parent, backups[0].name.rpartition("-")[0]
    others = {
        place / f"{name}-keep-this.tar.gz",
        place / f"{name}-20190101T030000Z.tar.gz.sig",
        place / f"{folder.name}-1-20190101T030000Z.tar.gz",
    }
    for path in (*others, place / f"{backups[0].name}.77.partial"):
        path.touch()
    assert run("backup", KEEP=2).returncode == 0
    assert {*others, backups[2]} < set(place.iterdir())
    (new,) = set(place.iterdir()) - others - {backups[2]}
    with tarfile.open(new) as archive:
        assert archive.extractfile(f"./{folder.name}/notes.txt").read() == b"precious"
    assert new.stat().st_mode & 0o077 == 0


def test_backup_keeps_the_new_archive_when_the_clock_was_set_back(run, backups):
    for path in backups:
        path.rename(path.with_name(path.name.replace("-2020", "-2920")))
    assert run("backup", KEEP=1).returncode == 0
    (kept,) = backups[0].parent.iterdir()
    assert "-2920" not in kept.name


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"SOURCE": "missing"}, "cannot enter missing"),
        ({"KEEP": 0}, "KEEP"),
        ({"KEEP": "a week"}, "KEEP"),
        ({"DESTINATION": "archives"}, "inside SOURCE"),
    ],
)
def test_backup_with_bad_settings_prunes_nothing(run, backups, settings, cause):
    done = run("backup", **{"KEEP": 1, **settings})
    assert done.returncode == 1
    assert cause in done.stderr
    assert sorted(backups[0].parent.iterdir()) == backups


@pytest.mark.parametrize("status", [0, 2])
def test_backup_prunes_nothing_after_a_bad_archive(run, backups, tmp_path, status):
    # As on a full or faulty disk: half a file is written, with or without a complaint.
    tar = tmp_path / "tar"
    tar.write_text(
        f'#!/bin/sh\n[ "$1" = -czf ] || exec {tool("tar")} "$@"\necho half >"$2"\nexit {status}\n'
    )
    tar.chmod(0o755)
    done = run("backup", KEEP=1, PATH=f"{tmp_path}:/usr/bin:/bin")
    assert done.returncode == 1
    assert sorted(backups[0].parent.iterdir()) == backups


def test_log_digest_counts_kinds_and_reports_each_line_once(run, folder):
    log = folder / "app.log"
    log.write_bytes(
        b"10:00 started\r\n10:01 WARN slow query\r\n"
        b"10:02 ERROR order 17 lost\r\n10:03 ERROR order 230 lost\r\n10:04 error half a li"
    )
    assert run("log-digest").stdout == "2 x 10:03 ERROR order 230 lost\n1 x 10:01 WARN slow query\n"
    quiet = run("log-digest")
    assert (quiet.returncode, quiet.stdout, quiet.stderr) == (0, "", "")
    with log.open("ab") as file:
        file.write(b"ne \xff\n")
    assert run("log-digest").stdout == "1 x 10:04 error half a line �\n"


def test_log_digest_starts_again_after_a_rotation(run, folder):
    (folder / "app.log").write_text("error a\n")
    assert run("log-digest").stdout == "1 x error a\n"
    (folder / "app.log").write_text("error b\nerror c\nerror c\nerror d\n")
    assert run("log-digest", TOP=1).stdout == "2 x error c\nand 2 more of other kinds\n"


@pytest.mark.parametrize(
    ("settings", "cause"), [({"LOG": "gone.log"}, "gone.log"), ({"PATTERN": "a("}, "PATTERN")]
)
def test_log_digest_names_a_bad_setting(run, folder, settings, cause):
    (folder / "app.log").write_text("error a\n")
    done = run("log-digest", **settings)
    assert done.returncode == 1
    assert cause in done.stderr

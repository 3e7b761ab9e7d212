import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from kanna_ls.syntax.message import parse_message
from tests.cli.shell import arm, ask, run

FAULTY = """\
# Our jobs
/cron 🚀 check ci spwan @daily

###

### half done
/cron check ci spawn

### skill
/cron /no-such-skill spawn @daily
"""


def test_check_prints_positions_however_the_file_was_saved(sandbox):
    untidy = "\ufeff" + FAULTY.replace("\n", "  \r\n")
    (sandbox.project / "clean.kanna").write_text(FAULTY)
    (sandbox.project / "untidy.kanna").write_bytes(untidy.encode())

    lines = run(sandbox, "check", "clean.kanna", "untidy.kanna", code=1).stdout.splitlines()

    assert [line.replace("untidy", "clean") for line in lines[3:]] == lines[:3]
    assert lines[0].startswith("clean.kanna:2:18: ")
    assert "spwan" in lines[0]
    assert lines[1].startswith("clean.kanna:7:")
    assert lines[2].startswith("clean.kanna:10:7: warning: ")
    assert list(sandbox.data.iterdir()) == []


def test_check_fails_for_warnings_only_when_strict(sandbox):
    commands = sandbox.project / ".claude/commands"
    commands.mkdir(parents=True)
    (commands / "review.md").write_text("Review it.")
    (sandbox.project / "ops").mkdir()
    (sandbox.project / "ops/good.kanna").write_text("/cron /review spawn @daily")
    (sandbox.project / "odd.kanna").write_text("/cron look spawn @daily to=webhook:team")

    assert run(sandbox, "check", "--strict", "ops/good.kanna").stdout == ""
    (found,) = ask(sandbox, "check", "odd.kanna")["diagnostics"]
    assert (found["line"], found["column"], found["severity"]) == (1, 36, "warning")
    run(sandbox, "check", "--strict", "odd.kanna", code=1)


def test_check_goes_on_after_a_file_that_it_cannot_read(sandbox):
    (sandbox.project / "wide.kanna").write_text("/cron list", encoding="utf-16")
    (sandbox.project / "huge.kanna").write_text("x" * 2_000_001)

    printed = run(sandbox, "check", "gone.kanna", ".git", "wide.kanna", "huge.kanna", code=1).stdout

    causes = ["No such file", "Is a directory", "UTF-8", "2,000,000"]
    for line, cause in zip(printed.splitlines(), causes, strict=True):
        assert cause in line


def schedules(sandbox):
    return {job["id"]: job["schedule"] for job in ask(sandbox, "jobs")["jobs"]}


def test_apply_changes_jobs_only_once_confirmed(sandbox, shared_host):
    file = sandbox.project / "jobs.kanna"
    file.write_text("### ci\n/cron ci spawn @yearly\n### old\n/cron old spawn @monthly\n###\nhi\n")

    assert (
        "/cron ci spawn @yearly" in run(sandbox, "apply", "jobs.kanna", input="n\n", code=1).stdout
    )
    assert "--yes" in run(sandbox, "apply", "jobs.kanna", code=1).stderr
    assert schedules(sandbox) == {}
    run(sandbox, "apply", "jobs.kanna", input="y\n")
    ids = {schedule: job for job, schedule in schedules(sandbox).items()}
    assert "Nothing to change" in run(sandbox, "apply", "jobs.kanna").stdout

    file.write_text("### ci\n/cron ci spwan @weekly\n")
    assert "jobs.kanna:2:10: " in run(sandbox, "apply", "-y", "jobs.kanna", code=1).stderr
    file.write_text("### ci\n/cron ci spawn @weekly\n")
    planned = ask(sandbox, "apply", "jobs.kanna", "--dry-run")["changes"]
    assert {each["action"]: each["jobId"] for each in planned} == {
        "update": ids["@yearly"],
        "remove": ids["@monthly"],
    }
    assert f"Removed {ids['@monthly']}" in run(sandbox, "apply", "-y", "jobs.kanna").stdout
    assert schedules(sandbox) == {ids["@yearly"]: "@weekly"}
    assert sandbox.anthropic.requests == []


def test_exported_jobs_arm_again(sandbox, shared_host):
    def jobs():
        fields = ("instruction", "mode", "schedule", "options")
        return [[job[name] for name in fields] for job in ask(sandbox, "jobs")["jobs"]]

    line = """/cron don't\n### stop spawn @yearly trigger='echo "é"' tz=Asia/Tokyo"""
    job = arm(sandbox, f"{line} permissions=edit provider=claude")
    before = jobs()
    (sandbox.project / "saved.kanna").write_text(run(sandbox, "export", "--jobs").stdout)
    run(sandbox, "jobs", "remove", job)
    run(sandbox, "apply", "--yes", "saved.kanna")
    assert jobs() == before


def test_a_file_takes_over_its_jobs_and_serves_several_projects(sandbox, shared_host):
    job = arm(sandbox, "/cron check ci spawn @yearly")
    (sandbox.project / "saved.kanna").write_text(run(sandbox, "export", "--jobs").stdout)
    said = run(sandbox, "apply", "-y", "saved.kanna").stdout
    assert re.search(
        rf"update +{job} .*\n  .*over.*\nProject: {sandbox.project}\nUpdated {job}", said
    )
    assert "Nothing to change" in run(sandbox, "apply", "saved.kanna").stdout
    assert list(schedules(sandbox)) == [job]

    file = sandbox.home / "all.kanna"
    file.write_text("### deps\n/cron bump spawn @yearly\n")
    projects = [str(sandbox.new_project(name)) for name in ("api", "web")]
    both = [word for each in projects for word in ("--project", each)]
    planned = run(sandbox, "apply", file, *both, "--dry-run")
    assert planned.stdout.count("Project: ") == 2
    assert "Warning: " in planned.stderr
    assert [
        each["project"] for each in ask(sandbox, "apply", "-y", file, *both)["projects"]
    ] == projects
    assert (
        sorted(each["project"] for each in ask(sandbox, "jobs")["jobs"] if each["id"] != job)
        == projects
    )


def template_names(sandbox, sort="Script:"):
    rows = map(str.split, run(sandbox, "template").stdout.splitlines()[1:])
    return [row[0] for row in rows if row[1] == sort]


def test_a_recipe_is_printed_or_saved_as_a_sound_file(sandbox):
    names = template_names(sandbox, "Recipe:")
    assert "fix-tests" in names
    line = run(sandbox, "template", names[0]).stdout
    assert parse_message(line).spec.options["name"] == names[0]
    assert [each.name for each in sandbox.project.iterdir()] == [".git"]
    run(sandbox, "template", names[0], "jobs/")
    assert line in (sandbox.project / f"jobs/{names[0]}.kanna").read_text()
    run(sandbox, "check", f"jobs/{names[0]}.kanna")


def test_each_template_prints_a_line_that_names_its_copy(sandbox):
    names = template_names(sandbox)
    assert len(names) == 3
    folder = sandbox.project / """it's a "spawn" $(touch x) folder"""
    for name in names:
        line = run(sandbox, "template", name, f"{folder}/").stdout
        trigger = parse_message(line).spec.options["trigger"]
        script = folder / f"{name}.sh"
        assert shlex.split(trigger) == [str(script)]

        script.write_text("#!/bin/sh\necho mine\n")
        ran = subprocess.check_output(["/bin/sh", "-c", trigger], cwd=sandbox.project, env={})
        assert ran == b"mine\n"


@pytest.mark.parametrize(
    ("make", "read"), [(Path.write_text, Path.read_text), (Path.symlink_to, os.readlink)]
)
def test_a_template_replaces_nothing_unless_forced(sandbox, make, read):
    name = template_names(sandbox)[0]
    there = sandbox.project / f"{name}.sh"
    make(there, "mine")

    assert "--force" in run(sandbox, "template", name, code=1).stderr
    assert read(there) == "mine"
    assert not (sandbox.project / "mine").exists()
    run(sandbox, "template", name, "--force")
    assert there.read_text().startswith("#!")


def test_check_offers_every_fix_and_warns_of_a_line_that_means_something_else(sandbox):
    lines = ["/cron check CI every weekday at 9am", "/cron check CI spawn * 9 * * *"]
    (sandbox.project / "a.kanna").write_text("\n###\n".join(lines))

    no_mode, doubtful = ask(sandbox, "check", "a.kanna", code=1)["diagnostics"][:2]
    assert [each["line"].split()[3] for each in no_mode["fixes"]] == ["spawn", "inline"]
    assert doubtful["severity"] == "warning"
    printed = run(sandbox, "check", "a.kanna", code=1).stdout
    assert re.search(r"a.kanna:3:\d+: warning: .*“/cron check CI spawn 0 9 \* \* \*”", printed)

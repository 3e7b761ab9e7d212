import os
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from kanna_ls.model import limits
from tests.cases import rows
from tests.catalog.machine import Machine, described, write

NOBODY = 65_534
AS_SAVED = {
    "as labelled": lambda text: text,
    "CRLF": lambda text: text.replace("\r\n", "\n").replace("\n", "\r\n"),
    "BOM": lambda text: "\ufeff" + text.removeprefix("\ufeff"),
    "no last newline": str.rstrip,
    "trailing spaces": lambda text: text.replace("---\n", "--- \t\n"),
}


def entries(listing):
    return {(each.name, each.description, each.argument_hint) for each in listing.commands[3:]}


def labelled(cases):
    return {(row["name"], row["description"], row["argumentHint"]) for row in cases if row["name"]}


@pytest.mark.parametrize("row", rows("skills"), ids=lambda row: row["path"])
def test_each_labelled_file_alone(machine, row):
    write(machine.projects / row["path"], row["text"])
    assert entries(machine.scan()) == labelled([row])


@pytest.mark.parametrize("save", AS_SAVED.values(), ids=AS_SAVED)
def test_all_labelled_files_together_however_they_were_saved(machine, save):
    for row in rows("skills"):
        write(machine.users / row["path"], save(row["text"]))
    assert entries(machine.scan()) == labelled(rows("skills"))


def test_the_built_ins_come_first_and_then_the_rest_by_name(machine):
    for name in ("b", "C", "a"):
        write(machine.projects / f"commands/{name}.md")
    names = [each.name for each in machine.scan().commands]
    assert names == ["clear", "compact", "cron", "a", "b", "C"]


@pytest.mark.parametrize("path", ["commands/{}.md", "skills/{}/SKILL.md"])
@pytest.mark.parametrize("name", ["clear", "compact", "cron"])
def test_a_name_that_a_built_in_hides_is_dropped(machine, path, name):
    write(machine.projects / path.format(name), "Mine")
    listing = machine.scan()
    assert entries(listing) == set()
    assert listing.replaces_compact == (name == "compact")


def test_a_renamed_skill_also_answers_to_its_folder(machine):
    write(machine.projects / "skills/pg/SKILL.md", described("Tunes", "name: postgres"))
    listing = machine.scan()
    assert listing.find("pg") is listing.find("postgres")
    assert listing.find("pg").name == "postgres"
    assert listing.find("cron") is None


def test_claude_config_dir_moves_the_users_folder(machine):
    write(machine.users / "commands/usual.md", "Usual")
    write(machine.root / "moved/commands/moved.md", "Moved")
    machine.environment["CLAUDE_CONFIG_DIR"] = str(machine.root / "moved")
    assert machine.listed() == {"moved": "Moved"}


def test_outside_git_parents_count_and_home_is_listed_once(machine):
    machine.project = machine.home / "notes/today"
    write(machine.users / "commands/mine.md")
    write(machine.home / "notes/.claude/commands/parent.md")
    write(machine.project / "below/.claude/commands/below.md")
    found = {each.name: each.source for each in machine.scan().commands[3:]}
    assert found == {"mine": "user", "parent": "project"}


def test_what_an_untrusted_project_brings_is_listed_and_has_no_effect(machine):
    write(machine.users / "commands/both.md", "The user's")
    write(machine.projects / "skills/both/SKILL.md", "The project's")
    write(machine.projects / "skills/deploy/SKILL.md", "Deploys")
    write(machine.projects / "commands/compact.md")
    write(machine.projects / "settings.json", {"skillOverrides": {"both": "off"}})
    listing = machine.scan(trusted=False)
    assert [(each.description, each.available) for each in listing.commands[3:]] == [
        ("The user's", True),
        ("Deploys", False),
    ]
    assert (listing.roster, listing.replaces_compact) == ((), False)


def test_the_roster_holds_the_skills_that_the_model_may_pick_up(machine):
    for name, line in {
        "plain": "",
        "unlisted": "user-invocable: false",
        "manual": "disable-model-invocation: true",
        "off": "",
        "typed-only": "",
    }.items():
        write(machine.users / f"skills/{name}/SKILL.md", described(name, line))
    write(machine.users / "commands/command.md")
    overrides = {"off": "off", "typed-only": "user-invocable-only"}
    write(machine.users / "settings.json", {"skillOverrides": overrides})
    assert [each.name for each in machine.scan().roster] == ["plain", "unlisted"]
    assert list(machine.listed()) == ["command", "manual", "plain", "typed-only"]


def test_the_revision_follows_the_contents(machine):
    file = write(machine.projects / "commands/a.md", described("Same") + "one")
    first = machine.scan().revision
    assert machine.scan().revision == first
    write(file, described("Same") + "two")
    assert machine.scan().revision != first


OBSTACLES = {
    "broken link": lambda path: path.symlink_to("nowhere"),
    "link to itself": lambda path: path.symlink_to(path),
    "link to its parent": lambda path: path.symlink_to(path.parent),
    "pipe": os.mkfifo,
    "folder": os.mkdir,
}


@pytest.mark.parametrize("make", OBSTACLES.values(), ids=OBSTACLES)
def test_what_cannot_be_read_hides_nothing_else(machine, make):
    write(machine.projects / "commands/good.md", "Good")
    write(machine.projects / "skills/fine/SKILL.md", "Fine")
    (machine.projects / "skills/bad").mkdir()
    machine.users.mkdir()
    for path in ("commands/bad.md", "skills/bad/SKILL.md", "skills/worse", "settings.json"):
        make(machine.projects / path)
    make(machine.users / "skills")
    assert machine.listed() == {"fine": "Fine", "good": "Good"}


@contextmanager
def without_root():
    """Root may read anything, and CI often runs as root."""
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)


def test_a_file_or_folder_that_may_not_be_read_hides_nothing_else():
    # Only its owner may enter `tmp_path`.
    with TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        machine = Machine(Path(folder).resolve())
        for name in ("good", "locked", "shut/in"):
            write(machine.projects / f"commands/{name}.md")
        assert list(machine.listed()) == ["good", "locked", "shut:in"]
        for name in ("locked.md", "shut"):
            (machine.projects / "commands" / name).chmod(0)
        with without_root():
            assert list(machine.listed()) == ["good"]


@pytest.mark.parametrize(
    ("content", "description"),
    [
        (b"caf\xe9 au lait", "caf\ufffd au lait"),
        (described('"red \\e[31m\\u2028text\\0"'), "red  [31m text"),
        (described("Big") + "x" * limits.COMMAND_FILE_BYTES, "Big"),
    ],
    ids=["not UTF-8", "escapes", "huge"],
)
def test_an_odd_file_is_still_listed(machine, content, description):
    write(machine.projects / "commands/odd.md", content)
    assert machine.listed() == {"odd": description}


def test_a_name_that_cannot_be_typed_is_left_out(machine):
    for name in ("two words", "new\nline", "\x1b[31m", "", "fine"):
        write(machine.projects / f"commands/{name}.md", "Fine")
    assert machine.listed() == {"fine": "Fine"}

import asyncio
import errno
import shutil
from pathlib import Path

import pytest

from kanna_ls.catalog.catalog import Catalog
from kanna_ls.catalog.disk import RecordingFs
from kanna_ls.catalog.scan import scan
from kanna_ls.catalog.watch import plan_watch, watching
from kanna_ls.events import COMMANDS_CHANGED, Events
from kanna_ls.projects.projects import Project
from kanna_ls.tasks import Tasks
from tests.catalog.machine import descriptions, write

PATIENCE = 30


@pytest.fixture(autouse=True)
def short_steps(monkeypatch):
    monkeypatch.setattr("kanna_ls.catalog.watch._STEP_MS", 10)
    monkeypatch.setattr("kanna_ls.catalog.catalog._RETRY_SECONDS", 0.01)


@pytest.fixture
def no_watches_left(monkeypatch):
    def refuse(*_paths, **_options):
        raise OSError(errno.ENOSPC, "OS file watch limit reached")

    monkeypatch.setattr("watchfiles.watch", refuse)


def scanned(machine):
    disk = RecordingFs()
    scan(machine.project, machine.environment, trusted=True, disk=disk)
    return disk


async def noticed(machine, change):
    """Make the change once a watch is in place. Returns the listing after the watch has seen it."""
    seen = asyncio.Event()
    async with asyncio.timeout(PATIENCE), watching(scanned(machine), seen.set):
        assert not seen.is_set()
        change()
        await seen.wait()
    return machine.listed()


def relink(link, target):
    fresh = link.with_name("fresh")
    fresh.symlink_to(target)
    fresh.replace(link)


async def test_a_command_is_added_edited_saved_by_renaming_and_removed(machine):
    file = write(machine.projects / "commands/a.md", "First").with_name("b.md")
    assert await noticed(machine, lambda: write(file, "New")) == {"a": "First", "b": "New"}
    assert (await noticed(machine, lambda: write(file, "Edited")))["b"] == "Edited"
    saved = write(machine.root / "saved", "Saved")
    assert (await noticed(machine, lambda: saved.replace(file)))["b"] == "Saved"
    assert await noticed(machine, file.unlink) == {"a": "First"}


@pytest.mark.parametrize("root", ["project/.claude", "home/.claude"])
@pytest.mark.parametrize(
    ("path", "name"), [("commands/git/sync.md", "git:sync"), ("skills/sync/SKILL.md", "sync")]
)
async def test_claude_is_created_later_a_folder_at_a_time(machine, root, path, name):
    file = machine.root / root / path
    for folder in file.parents[2::-1]:
        assert await noticed(machine, folder.mkdir) == {}
    assert await noticed(machine, lambda: write(file, "Syncs")) == {name: "Syncs"}


async def test_claude_is_replaced_and_deleted(machine):
    write(machine.projects / "commands/old.md", "Old")
    new = write(machine.root / "new/commands/new.md", "New").parents[1]

    def replace():
        machine.projects.rename(machine.root / "old")
        new.rename(machine.projects)

    assert await noticed(machine, replace) == {"new": "New"}
    assert await noticed(machine, lambda: shutil.rmtree(machine.projects)) == {}


@pytest.mark.parametrize("linked", [".", "skills", "skills/a", "skills/a/SKILL.md"])
async def test_a_link_is_followed_wherever_it_is_and_as_it_changes(machine, linked):
    one, two = machine.root / "dotfiles/one", machine.root / "dotfiles/two"
    link = machine.projects / linked
    link.parent.mkdir(parents=True, exist_ok=True)
    file = write(one / "skills/a/SKILL.md", "One")
    assert await noticed(machine, lambda: link.symlink_to(one / linked)) == {"a": "One"}
    assert await noticed(machine, lambda: write(file, "Edited")) == {"a": "Edited"}
    assert await noticed(machine, lambda: relink(link, two / linked)) == {}
    assert await noticed(machine, lambda: one.rename(two)) == {"a": "Edited"}


async def test_a_plugin_is_installed_extended_and_switched_off(machine):
    machine.users.mkdir()
    kit = machine.users / "plugins/cache/kit/commands"
    assert await noticed(machine, lambda: machine.install_plugin("kit")) == {}
    assert await noticed(machine, lambda: write(kit / "a.md", "A")) == {"kit:a": "A"}
    assert await noticed(machine, lambda: write(machine.users / "settings.json", {})) == {}


def test_what_churns_beside_the_skills_is_not_watched(machine):
    skill = write(machine.users / "skills/a/SKILL.md")
    churn = [
        write(machine.users / "history.jsonl"),
        write(machine.users / "projects/p/session.jsonl"),
        write(skill.parent / "node_modules/x/index.js"),
        write(machine.project / "main.py"),
    ]
    plan = plan_watch(scanned(machine))
    assert plan.concerns(str(skill))
    assert [path for path in churn if plan.concerns(str(path))] == []
    assert set(map(Path, plan.folders)) == {
        machine.home,
        machine.users,
        machine.users / "skills",
        skill.parent,
        machine.project,
    }


async def test_a_failed_watch_does_not_swallow_a_cancellation(machine, no_watches_left):
    async def watch_until_cancelled():
        async with watching(scanned(machine), lambda: None):
            task.cancel()
            await asyncio.Event().wait()

    task = asyncio.create_task(watch_until_cancelled())
    await asyncio.wait([task])
    assert task.cancelled()


class Picker:
    """A client of the catalog, which looks again only when it is told of a change."""

    def __init__(self, machine):
        self.machine, self.news = machine, asyncio.Queue()
        events = Events()
        events.on(COMMANDS_CHANGED, self.news.put_nowait)
        self.tasks = Tasks()
        self.catalog = Catalog(events, self.tasks)

    async def look(self, *, trusted=True):
        machine = self.machine
        return await self.catalog.commands(
            Project(machine.project, machine.environment, (), trusted)
        )

    async def comes_to_show(self, **expected):
        async with asyncio.timeout(PATIENCE):
            while await self.news.get() == str(self.machine.project):
                if descriptions(self.catalog.cached(self.machine.project)) == expected:
                    return
        raise AssertionError("the news named another project")


@pytest.fixture
async def picker(machine):
    opened = Picker(machine)
    yield opened
    await opened.tasks.cancel()


async def test_the_listing_stays_current_while_anyone_holds_it(machine, picker, caplog):
    picker.catalog.watch(machine.project)
    picker.catalog.watch(machine.project)
    assert picker.catalog.cached(machine.project) is None
    await picker.look()
    picker.catalog.unwatch(machine.project)
    for text in ("One", "Two", "Three"):
        write(machine.projects / "commands/a.md", text)
        await picker.comes_to_show(a=text)
    assert caplog.messages == []


async def test_only_a_change_is_announced(machine, picker):
    write(machine.projects / "commands/a.md")
    await picker.look(trusted=False)
    await picker.look(trusted=False)
    assert picker.news.empty()
    assert (await picker.look(trusted=True)).find("a").available
    assert picker.news.qsize() == 1


async def test_with_no_watches_left_it_polls_and_says_so_once(
    machine, picker, no_watches_left, caplog
):
    picker.catalog.watch(machine.project)
    await picker.look()
    # More changes than two attempts to watch can scan for.
    for text in "12345":
        write(machine.projects / "commands/a.md", text)
        await picker.comes_to_show(a=text)
    assert ["watch limit" in message for message in caplog.messages] == [True]

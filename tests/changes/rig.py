"""Changes and worktrees on real git and SQLite, with shell scripts in the place of an agent."""

import itertools
import os
import stat
import subprocess
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from pathlib import Path

from kanna_ls.changes.service import Changes
from kanna_ls.changes.turn_changes import TurnChanges
from kanna_ls.chats.turn_workspace import TurnWorkspaces
from kanna_ls.checks.service import Checks
from kanna_ls.config import Config
from kanna_ls.events import Events
from kanna_ls.model.change import ChangeOrigin, Isolation, RunResult
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ProcessRunner
from kanna_ls.projects.projects import Projects
from kanna_ls.sandbox import Sandboxes
from kanna_ls.store.store import Store
from kanna_ls.worktrees.leases import LeaseRequest
from kanna_ls.worktrees.service import Worktrees

JOB = "cron-1"
LINES = "".join(f"{number}\n" for number in range(1, 21))
# Git's own init copies sample hooks, and the user's name is not for us to rely on.
INIT = "git init -q --template= -b main . && git config user.name U && git config user.email u@x"
COMMIT = "git add -A && git commit -qm work"


def shell(script, folder, environment):
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr
    return os.fsdecode(done.stdout).strip()


def files_of(root):
    """Each file's bytes and permissions, and each link's target."""
    found = {}
    for folder, folders, names in os.walk(root):
        folders[:] = [each for each in folders if each != ".git"]
        for path in (Path(folder, name) for name in (*names, *folders)):
            if path.is_symlink():
                found[str(path.relative_to(root))] = os.readlink(path)
            elif path.is_file():
                mode = stat.S_IMODE(path.stat().st_mode)
                found[str(path.relative_to(root))] = (path.read_bytes(), mode)
    return found


class Rig:
    def __init__(self, folder):
        self.folder, self.root, self.home = folder, folder / "repo", folder / "data/worktrees"
        self.project = self.root
        for each in (self.root, folder / "home", folder / "data"):
            each.mkdir(exist_ok=True)
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(folder / "home")}
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self._numbers = itertools.count(1)
        self.start()

    def start(self):
        """As a new host does."""
        config = Config(self.folder / "data/config.toml", print)
        self.store, self.children = Store(self.folder / "data/kanna.db", Events()), ProcessRunner()
        projects = Projects(self.store, config, self.environment)
        projects.offer_environment(str(self.project), self.environment)
        self.projects = projects
        self.changes = Changes(self.store, self.children, projects, lambda: self.now)
        sandboxes = Sandboxes(self.children, config)
        self.worktrees = Worktrees(
            self.store, self.children, sandboxes, self.changes, self.home, lambda: 4
        )
        self.turn_changes = TurnChanges(self.store, self.changes)
        self.checks = Checks(self.children, self.changes, self.worktrees)
        self.workplaces = TurnWorkspaces(
            self.store, projects, self.changes, self.worktrees, self.checks, self.turn_changes
        )

    async def close(self):
        await self.turn_changes.close()
        await self.changes.close()
        await self.worktrees.close()
        self.store.close()

    def use_project(self, folder):
        self.project = folder
        self.projects.offer_environment(str(folder), self.environment)

    @property
    def checkout(self):
        return Workspace(self.project, self.environment)

    def user(self, script):
        return shell(script, self.project, self.environment)

    def init(self, script=":"):
        (self.root / "a").write_text(LINES)
        self.user(f"{INIT}; {script}; {COMMIT}")

    def git_state(self):
        """All of the user's that only they may alter."""
        index = self.user("git rev-parse --path-format=absolute --git-path index")
        refs = "git for-each-ref; git stash list; git worktree list"
        return Path(index).read_bytes(), self.user(f"{refs}; git log --all --oneline")

    async def agent(self, script, workspace):
        result = await self.children.run_shell(f"set -e; {script}", workspace, timeout=60)
        assert result.exit_code == 0, result.tail
        self.said = result.stdout.strip()

    async def begin(self, script=":", job=JOB, is_pooled=False, **options):
        self.run_id, self.leaving = f"run-{next(self._numbers)}", AsyncExitStack()
        isolation = Isolation(job, str(self.project), "Fix it", 60, **options)
        origin = ChangeOrigin("chat", job, self.run_id)
        request = LeaseRequest(self.run_id, isolation, self.checkout, origin, is_pooled=is_pooled)
        self.tree = await self.leaving.enter_async_context(self.worktrees.lease(request))
        self.worktrees.bind(self.tree, "chat", self.run_id)
        await self.agent(script, self.tree.workspace)

    async def end(self, **run_result):
        self.tree.result = RunResult(**run_result)
        await self.leaving.aclose()
        return self.tree.collected.change

    async def run(self, script=":", failed=False, **options):
        await self.begin(script, **options)
        return await self.end(failed=failed)

    async def turn(self, script, chat="chat", **origin):
        async with self.workplaces.turn(ChangeOrigin(chat, **origin), self.checkout) as place:
            if place.before_tools:
                await place.before_tools()
            await self.agent(script, place.workspace)
            place.failed = False
        return place

    def fresh(self, change):
        return self.store.changes.get(change.id)

    def states(self):
        return [each.state for each in self.store.changes.page(None, 1000)[0]]


def paths(change):
    return [file.path for file in change.diff_stat.files]


def button(card, title):
    return next(each for each in card["actions"] if each["title"] == title)

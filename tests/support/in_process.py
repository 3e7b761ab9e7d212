"""The host's own packages in the test's process, on a clock that the test moves."""

import asyncio
import os
from contextlib import AsyncExitStack, asynccontextmanager
from uuid import uuid4

from kanna_ls.chats.chats import Chats
from kanna_ls.host.wiring import wired
from kanna_ls.jobs.clock import Zone
from kanna_ls.jobs.runs.dispatcher import RunDispatcher
from kanna_ls.jobs.service import Jobs
from kanna_ls.jobs.sources.scheduler import Scheduler
from kanna_ls.model.turn import Permissions
from kanna_ls.projects.projects import Projects
from kanna_ls.store.runs import RunFilter
from kanna_ls.store.store import Store
from kanna_ls.tasks import Tasks
from tests.jobs.story import START, checked


class InProcessHost:
    """It is also their clock."""

    def __init__(self, folder, environment):
        self.folder, self.environment = folder, environment
        self.time, self.zone_name = START, "UTC"
        self._stack = AsyncExitStack()

    def now(self):
        return self.time

    def zone(self):
        return Zone(self.zone_name)

    async def start(self, *, handed_over=False):
        self.container = await self._stack.enter_async_context(wired(self, handed_over=handed_over))
        self.store, self.jobs = self.container[Store], self.container[Jobs]
        self.container[Projects].record_environment(str(self.folder), self.environment)
        self.container.recover()
        sources = Tasks()
        self._stack.push_async_callback(sources.cancel)
        for source in self.container.sources:
            sources.start(source.run())

    async def stop(self):
        """Like a crash, it records nothing of the runs under way."""
        await self._stack.aclose()

    def new_chat(self):
        return self.container[Chats].add(str(self.folder), "", "claude", None, Permissions.ASK)

    async def arm(self, line, chat=None):
        return self.jobs.arm(await self.jobs.plan((chat or self.chat), checked(line)))

    def move_clock(self, step):
        self.time += step
        while self.container[Scheduler].tick():
            pass

    async def settle(self):
        for job_id in {run.job_id for run in self.store.runs.unfinished()}:
            await self.container[RunDispatcher].until_idle(job_id)

    async def until(self, holds):
        async with asyncio.timeout(60):
            while not holds():
                await asyncio.sleep(0.01)

    async def jump(self, step):
        """As a machine does that sleeps, or whose clock is set."""
        self.move_clock(step)
        await self.settle()

    async def live(self, span):
        """As the timer does: wake for every fire."""
        end = self.time + span
        while self.time < end:
            await self.jump(min(self.store.jobs.next_wake() or end, end) - self.time)

    async def run_now(self, job):
        run = self.jobs.run(job.id)
        await self.settle()
        return self.store.runs.get(run.id)

    def runs(self, job):
        return self.store.runs.page(RunFilter(job.id), None, 1000)[0]

    def cards(self, kind, chat_id=None):
        entries, _ = self.store.entries.page(chat_id or self.chat.id, None, 1000)
        return [entry for entry in entries if entry.kind == kind]


@asynccontextmanager
async def open_host(folder, monkeypatch):
    for name in os.environ.keys() - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    environment = {"HOME": str(folder), "KANNA_LS_HOME": str(folder), "PATH": "/usr/bin:/bin"}
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    host = InProcessHost(folder, environment)
    try:
        await host.start()
        host.chat = host.new_chat()
        yield host
    finally:
        await host.stop()


def button(holder, title):
    """Of a card, a job or an item, as the wire has them."""
    return next(each for each in holder["actions"] if each["title"] == title)


def use_login(sandbox):
    """Claude Code knows a plan's limit only on a login. No other test's hold is on these."""
    del sandbox.env["ANTHROPIC_API_KEY"]
    sandbox.env["CLAUDE_CODE_OAUTH_TOKEN"] = sandbox.env["STANDIN_KEY"] = uuid4().hex

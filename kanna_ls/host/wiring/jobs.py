"""Jobs, their sources and their runs."""

from functools import partial

from kanna_ls.agents.registry import Providers
from kanna_ls.catalog.catalog import Catalog
from kanna_ls.chats.chats import Chats
from kanna_ls.chats.questions import Questions
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.chats.turns import Turns
from kanna_ls.config import Config
from kanna_ls.events import Events
from kanna_ls.host.wiring.container import Container
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.isolation import IsolationCheck
from kanna_ls.jobs.results.delivery import Delivery
from kanna_ls.jobs.results.job_status import JobStatus
from kanna_ls.jobs.results.notifier import Notifier
from kanna_ls.jobs.retention import RunRetention
from kanna_ls.jobs.runs.agent import AgentStep
from kanna_ls.jobs.runs.commands import JobCommands
from kanna_ls.jobs.runs.concurrency import RunLimiter
from kanna_ls.jobs.runs.course import Course
from kanna_ls.jobs.runs.runner import Runner
from kanna_ls.jobs.runs.usage_limits import UsageLimits
from kanna_ls.jobs.runs.work import Work
from kanna_ls.jobs.runs.workspaces import RunWorkspaces
from kanna_ls.jobs.service import Jobs
from kanna_ls.jobs.sources.after_run import AfterRunSource
from kanna_ls.jobs.sources.monitors import Monitors
from kanna_ls.jobs.sources.scheduler import Scheduler
from kanna_ls.jobs.tools.cron import CronTool
from kanna_ls.jobs.tools.toolbox import JobTools
from kanna_ls.jobs.validation import JobValidator
from kanna_ls.jobs.writer import JobWriter
from kanna_ls.model.change import ChangeSaved
from kanna_ls.processes import ProcessRunner
from kanna_ls.projects.projects import Projects
from kanna_ls.sandbox import Sandboxes
from kanna_ls.store.store import Store
from kanna_ls.worktrees.service import Worktrees


def wire(container: Container, clock: Clock) -> None:
    store, config, events = container[Store], container[Config], container[Events]
    projects, turns = container[Projects], container[Turns]
    writer = JobWriter(store, config, clock, projects, container[Transcripts], container[Notifier])
    events.on(ChangeSaved, lambda event: writer.attach_change(event.change))
    runner = _wire_runs(container, clock, writer)

    isolation = IsolationCheck(container[Worktrees], container[Sandboxes])
    validator = JobValidator(
        store,
        config,
        projects,
        container[Providers],
        container[Catalog],
        container[Questions],
        isolation,
    )
    overview = container.add(JobStatus(store, config, clock))
    jobs = container.add(Jobs(store, clock, projects, writer, validator, runner, overview, events))
    cron_tool = CronTool(jobs, overview, clock)
    turns.toolbox = JobTools(store, config, cron_tool, jobs, runner, container[JobCommands])

    container.add(Scheduler(store, clock, writer, runner, events))
    monitors = Monitors(
        store, clock, container[RunWorkspaces], container[ProcessRunner], writer, runner, events
    )
    rounds = AfterRunSource(store, turns, runner, events)
    tidying = container.add(RunRetention(store, config, clock, events))
    for part in (runner, rounds, monitors, tidying):
        container.on_close(part.close)
    container.recoveries += [
        partial(runner.recover, handed_over=container.handed_over),
        jobs.name_by_headings,
        container[RunWorkspaces].recover,
        rounds.recover,
        monitors.recover,
    ]
    container.maintenance.append(tidying.prune_runs)


def _wire_runs(container: Container, clock: Clock, writer: JobWriter) -> Runner:
    store, config, events = container[Store], container[Config], container[Events]
    providers, turns = container[Providers], container[Turns]
    sites = RunWorkspaces(
        store, config, container[Projects], container[Worktrees], container[Sandboxes], events
    )
    seats = container.add(RunLimiter(store, config, turns))
    gates = container.add(JobCommands(container[ProcessRunner], config, container.add(sites)))
    holds = UsageLimits(store, config, clock, providers, turns, writer, events)
    agent = AgentStep(store, config, clock, providers, container[Chats], turns, writer, seats)
    work = Work(store, container[Catalog], writer, seats, holds, sites, gates, agent)
    course = Course(store, clock, seats, holds, sites, gates, work, container[Delivery])
    return container.add(Runner(store, clock, writer, seats, course, events))

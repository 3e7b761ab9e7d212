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
from kanna_ls.jobs.runs.commands import JobCommands
from kanna_ls.jobs.runs.concurrency import RunLimiter
from kanna_ls.jobs.runs.dispatcher import RunDispatcher
from kanna_ls.jobs.runs.executor import RunServices
from kanna_ls.jobs.runs.turns import RunTurns
from kanna_ls.jobs.runs.usage_limits import UsageLimits
from kanna_ls.jobs.runs.workspaces import RunWorkspaces
from kanna_ls.jobs.service import Jobs
from kanna_ls.jobs.sources.after_run import AfterRunSource
from kanna_ls.jobs.sources.monitors import Monitors
from kanna_ls.jobs.sources.scheduler import Scheduler
from kanna_ls.jobs.tools.cron import CronTool
from kanna_ls.jobs.tools.toolbox import JobTools
from kanna_ls.jobs.trials import Trials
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
    projects, turns, providers = container[Projects], container[Turns], container[Providers]
    writer = JobWriter(store, config, clock, projects, container[Transcripts], container[Notifier])
    events.on(ChangeSaved, lambda event: writer.attach_change(event.change))
    services = container.add(_run_services(container, clock, writer))
    workspaces, commands = services.workspaces, services.commands
    dispatcher = container.add(RunDispatcher(services, turns, events))

    isolation = IsolationCheck(container[Worktrees], container[Sandboxes])
    validator = JobValidator(
        store, config, projects, providers, container[Catalog], container[Questions], isolation
    )
    status = container.add(JobStatus(store, config, clock))
    jobs = container.add(
        Jobs(store, clock, projects, writer, validator, dispatcher, status, events)
    )
    turns.toolbox = JobTools(
        store, config, CronTool(jobs, status, clock), jobs, dispatcher, commands
    )

    container.add(Scheduler(store, clock, writer, dispatcher, events))
    monitors = Monitors(
        store, clock, workspaces, container[ProcessRunner], writer, dispatcher, events
    )
    container.sources += [monitors, AfterRunSource(store, clock, dispatcher, events)]
    retention = container.add(RunRetention(store, config, clock, events))
    trials = container.add(Trials(store, writer, workspaces, commands, events))
    for part in (trials, dispatcher, monitors, retention):
        container.on_close(part.close)
    container.recoveries += [
        monitors.recover,
        partial(dispatcher.recover, handed_over=container.handed_over),
        jobs.name_by_headings,
        workspaces.recover,
        trials.recover,
    ]
    container.maintenance.append(retention.prune_runs)


def _run_services(container: Container, clock: Clock, writer: JobWriter) -> RunServices:
    store, config, providers = container[Store], container[Config], container[Providers]
    limiter = RunLimiter(store, config, container[Turns])
    workspaces = RunWorkspaces(
        store, config, container[Projects], container[Worktrees], container[Events]
    )
    turns = RunTurns(
        store,
        config,
        clock,
        providers,
        container[Catalog],
        container[Chats],
        container[Turns],
        writer,
        workspaces,
        limiter.slots,
    )
    limits, commands = (
        UsageLimits(store, config, clock, providers),
        JobCommands(container[ProcessRunner], config),
    )
    return RunServices(
        store, clock, writer, limiter, limits, workspaces, commands, turns, container[Delivery]
    )

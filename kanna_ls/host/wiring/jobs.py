"""Jobs, their sources and their runs."""

from functools import partial

from kanna_ls.agents.registry import Providers
from kanna_ls.catalog.catalog import Catalog
from kanna_ls.changes.worktrees import Worktrees
from kanna_ls.chats.chats import Chats
from kanna_ls.chats.questions import Questions
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.chats.turns import Turns
from kanna_ls.config import Config
from kanna_ls.events import Events
from kanna_ls.host.wiring.parts import Parts
from kanna_ls.jobs.admission import Admission
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.commit import Committer
from kanna_ls.jobs.isolation import IsolationCheck
from kanna_ls.jobs.results.announcer import Announcer
from kanna_ls.jobs.results.delivery import Delivery
from kanna_ls.jobs.results.overview import Overview
from kanna_ls.jobs.running.agent import AgentStep
from kanna_ls.jobs.running.course import Course
from kanna_ls.jobs.running.gate import Gates
from kanna_ls.jobs.running.holds import Holds
from kanna_ls.jobs.running.runner import Runner
from kanna_ls.jobs.running.seats import Seats
from kanna_ls.jobs.running.sites import Sites
from kanna_ls.jobs.running.work import Work
from kanna_ls.jobs.service import Jobs
from kanna_ls.jobs.sources.monitors import Monitors
from kanna_ls.jobs.sources.rounds import Rounds
from kanna_ls.jobs.sources.scheduler import Scheduler
from kanna_ls.jobs.tidying import Tidying
from kanna_ls.jobs.tools.cron import CronTool
from kanna_ls.jobs.tools.toolbox import JobTools
from kanna_ls.model.change import ChangeSaved
from kanna_ls.processes import Children
from kanna_ls.projects.projects import Projects
from kanna_ls.sandbox import Sandboxes
from kanna_ls.store.store import Store


def wire(parts: Parts, clock: Clock) -> None:
    store, config, events = parts[Store], parts[Config], parts[Events]
    projects, turns = parts[Projects], parts[Turns]
    committer = Committer(store, config, clock, projects, parts[Transcripts], parts[Announcer])
    events.on(ChangeSaved, lambda event: committer.attach_change(event.change))
    runner = _wire_runs(parts, clock, committer)

    isolation = IsolationCheck(parts[Worktrees], parts[Sandboxes])
    admission = Admission(
        store, config, projects, parts[Providers], parts[Catalog], parts[Questions], isolation
    )
    overview = parts.add(Overview(store, config, clock))
    jobs = parts.add(Jobs(store, clock, projects, committer, admission, runner, overview, events))
    cron_tool = CronTool(jobs, overview, clock)
    turns.toolbox = JobTools(store, config, cron_tool, jobs, runner, parts[Gates])

    parts.add(Scheduler(store, clock, committer, runner, events))
    monitors = Monitors(store, clock, parts[Sites], parts[Children], committer, runner, events)
    rounds = Rounds(store, turns, runner, events)
    tidying = parts.add(Tidying(store, config, clock, events))
    for part in (runner, rounds, monitors, tidying):
        parts.on_close(part.close)
    parts.recoveries += [
        partial(runner.recover, handed_over=parts.handed_over),
        jobs.name_by_headings,
        parts[Sites].recover,
        rounds.recover,
        monitors.recover,
    ]
    parts.tidyings.append(tidying.prune_runs)


def _wire_runs(parts: Parts, clock: Clock, committer: Committer) -> Runner:
    store, config, events = parts[Store], parts[Config], parts[Events]
    providers, turns = parts[Providers], parts[Turns]
    sites = Sites(store, config, parts[Projects], parts[Worktrees], parts[Sandboxes], events)
    seats = parts.add(Seats(store, config, turns))
    gates = parts.add(Gates(parts[Children], config, parts.add(sites)))
    holds = Holds(store, config, clock, providers, turns, committer, events)
    agent = AgentStep(store, config, clock, providers, parts[Chats], turns, committer, seats)
    work = Work(store, parts[Catalog], committer, seats, holds, sites, gates, agent)
    course = Course(store, clock, seats, holds, sites, gates, work, parts[Delivery])
    return parts.add(Runner(store, clock, committer, seats, course, events))

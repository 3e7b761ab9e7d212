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
from kanna_ls.host.wiring.parts import Parts
from kanna_ls.jobs.admission import Admission
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.commit import Committer
from kanna_ls.jobs.results.announcer import Announcer
from kanna_ls.jobs.results.delivery import Delivery
from kanna_ls.jobs.running.agent import AgentStep
from kanna_ls.jobs.running.course import Course
from kanna_ls.jobs.running.gate import Gates
from kanna_ls.jobs.running.runner import Runner
from kanna_ls.jobs.running.seats import Seats
from kanna_ls.jobs.service import Jobs
from kanna_ls.jobs.sources.monitors import Monitors
from kanna_ls.jobs.sources.rounds import Rounds
from kanna_ls.jobs.sources.scheduler import Scheduler
from kanna_ls.jobs.tools.toolbox import JobTools
from kanna_ls.processes import Children
from kanna_ls.projects.projects import Projects
from kanna_ls.store.store import Store


def wire(parts: Parts, clock: Clock) -> None:
    store, config, events = parts[Store], parts[Config], parts[Events]
    projects, providers, catalog = parts[Projects], parts[Providers], parts[Catalog]
    children, chats, turns = parts[Children], parts[Chats], parts[Turns]
    committer = Committer(store, config, clock, parts[Transcripts], parts[Announcer])
    seats = Seats(store, config, turns)
    gates = Gates(children, config)
    agent = AgentStep(store, config, chats, turns, committer, seats)
    course = Course(store, projects, providers, catalog, gates, agent, parts[Delivery], clock)
    runner = parts.add(Runner(store, clock, committer, seats, course, events))
    admission = Admission(store, config, projects, providers, catalog, parts[Questions])
    jobs = parts.add(Jobs(store, config, clock, committer, admission, runner, events))
    parts.add(Scheduler(store, clock, committer, runner, events))
    monitors = Monitors(store, projects, children, committer, runner, events)
    rounds = Rounds(store, turns, runner, events)
    turns.toolbox = JobTools(store, config, clock, jobs, runner, gates)

    for part in (runner, rounds, monitors):
        parts.on_close(part.close)
    settle_runs = partial(runner.recover, handed_over=parts.handed_over)
    parts.recoveries += [settle_runs, rounds.recover, monitors.recover]
    parts.tidyings.append(jobs.prune_runs)

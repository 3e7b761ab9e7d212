"""Worktrees and changes."""

from pathlib import Path

from kanna_ls import paths
from kanna_ls.changes.service import Changes
from kanna_ls.chats.turn_workspace import TurnWorkspaces
from kanna_ls.config import Config
from kanna_ls.events import ChatRemoved, Events, RunRemoved
from kanna_ls.host.wiring.container import Container
from kanna_ls.jobs.clock import Clock
from kanna_ls.processes import ProcessRunner
from kanna_ls.projects.projects import Projects
from kanna_ls.sandbox import Sandboxes
from kanna_ls.store.store import Store
from kanna_ls.worktrees.service import Worktrees


def wire(container: Container, clock: Clock) -> None:
    store, processes = container[Store], container[ProcessRunner]
    changes = container.add(Changes(store, processes, container[Projects], clock.now))
    home = Path(paths.state_folder(), "worktrees")
    worktrees = container.add(
        Worktrees(
            store,
            processes,
            container[Sandboxes],
            changes,
            home,
            lambda: container[Config].settings.jobs.slots,
        )
    )
    container.add(TurnWorkspaces(store, processes, container[Projects], changes, worktrees))
    container[Events].on(ChatRemoved, lambda event: store.worktrees.unbind(event.chat.id))
    container[Events].on(RunRemoved, lambda event: store.worktrees.unbind(event.run.id))
    container.on_close(changes.close)
    container.on_close(worktrees.close)
    container.recoveries.append(changes.recover)
    container.maintenance += [worktrees.prune, changes.prune]

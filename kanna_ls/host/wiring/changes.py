"""Worktrees and changes."""

from pathlib import Path

from kanna_ls import paths
from kanna_ls.changes.service import Changes
from kanna_ls.changes.workplaces import Workplaces
from kanna_ls.changes.worktrees import Worktrees
from kanna_ls.events import ChatRemoved, Events, RunRemoved
from kanna_ls.host.wiring.parts import Parts
from kanna_ls.jobs.clock import Clock
from kanna_ls.processes import Children
from kanna_ls.projects.projects import Projects
from kanna_ls.sandbox import Sandboxes
from kanna_ls.store.store import Store


def wire(parts: Parts, clock: Clock) -> None:
    store, children = parts[Store], parts[Children]
    changes = parts.add(Changes(store, children, parts[Projects], clock.now))
    home = Path(paths.state_folder(), "worktrees")
    worktrees = parts.add(Worktrees(store, children, parts[Sandboxes], changes, home))
    parts.add(Workplaces(store, children, parts[Projects], changes, worktrees))
    parts[Events].on(ChatRemoved, lambda event: store.worktrees.unplace(event.chat.id))
    parts[Events].on(RunRemoved, lambda event: store.worktrees.unplace(event.run.id))
    parts.on_close(changes.close)
    parts.on_close(worktrees.close)
    parts.recoveries.append(changes.recover)
    parts.tidyings += [worktrees.tidy, changes.prune]

"""All the tables, on one database."""

from pathlib import Path

from kanna_ls.events import POPUP_RAISED, Events
from kanna_ls.model.popup import Popup
from kanna_ls.store.changes import ChangeTable
from kanna_ls.store.chats import ChatTable, SessionTable, TurnTable
from kanna_ls.store.database import Database
from kanna_ls.store.entries import EntryTable
from kanna_ls.store.fires import FireTable
from kanna_ls.store.inbox import InboxTable, PopupTable
from kanna_ls.store.jobs import JobTable
from kanna_ls.store.projects import FindingTable, ProjectTable
from kanna_ls.store.pull_requests import PullRequestTable
from kanna_ls.store.runs import RunTable
from kanna_ls.store.tasks import TaskTable
from kanna_ls.store.usage_limits import UsageLimitTable
from kanna_ls.store.worktrees import WorktreeTable


class Store(Database):
    def __init__(self, path: Path, events: Events) -> None:
        super().__init__(path, events)
        self.chats = ChatTable(self)
        self.entries = EntryTable(self)
        self.jobs = JobTable(self, self.chats)
        self.fires = FireTable(self)
        self.tasks = TaskTable(self)
        self.runs = RunTable(self, self.tasks)
        self.turns = TurnTable(self)
        self.sessions = SessionTable(self)
        self.usage_limits = UsageLimitTable(self)
        self.changes = ChangeTable(self, self.tasks)
        self.pull_requests = PullRequestTable(self, self.changes)
        self.worktrees = WorktreeTable(self)
        self.projects = ProjectTable(self)
        self.findings = FindingTable(self)
        self.inbox = InboxTable(self)
        self.popups = PopupTable(self)

    def pop_up(self, popup: Popup) -> None:
        """Raise a pop-up, once what it speaks of is committed."""
        self.announce(POPUP_RAISED, popup)

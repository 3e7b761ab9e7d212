"""Keeping the inbox, reading it, and dismissing its items."""

from collections.abc import Callable, Iterable
from datetime import datetime

from attrs import frozen

from kanna_ls.changes import messages as change_messages
from kanna_ls.config import Config
from kanna_ls.events import (
    CHANGE_SAVED,
    CHAT_REMOVED,
    CHECKOUT_EDITED,
    ENTRY_SAVED,
    INBOX_CHANGED,
    INBOX_ITEM_RAISED,
    INBOX_ITEM_RESOLVED,
    listens,
)
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.budgets import Allowance
from kanna_ls.jobs.policy.decision import Decision
from kanna_ls.jobs.policy.ticks import day_of
from kanna_ls.jobs.results import messages as job_messages
from kanna_ls.jobs.results.inbox import derived_items, messages, rules
from kanna_ls.model import actions
from kanna_ls.model.change import Change, CheckoutEdited
from kanna_ls.model.chat import Action, Chat, Entry, QuestionEntry
from kanna_ls.model.errors import UserError
from kanna_ls.model.ids import new_id
from kanna_ls.model.inbox import (
    InboxItem,
    InboxKind,
    item_named,
)
from kanna_ls.model.job import Cause, Job
from kanna_ls.model.task import task_id
from kanna_ls.store.store import Store

_URGENCY = {kind: rank for rank, kind in enumerate(InboxKind)}
_INSTEAD_OF_DISMISSING = {
    InboxKind.QUESTION: "A question cannot be dismissed. Answer it, or stop its turn.",
    InboxKind.CHANGE: "An open change cannot be dismissed. Apply it or discard it.",
}


@frozen
class InboxView:
    """An item as every client shows it."""

    title: str
    detail: str
    actions: tuple[Action, ...]
    has_chat: bool
    # How far its change can be relied on, in a word or two.
    verdict: str | None = None

    @property
    def text(self) -> str:
        return f"“{self.title}” {self.detail}"


class Inbox:
    def __init__(self, store: Store, config: Config, now: Callable[[], datetime]) -> None:
        self._store = store
        self._config = config
        self._now = now
        self._awaited: dict[InboxKind, dict[str, InboxItem]] = {
            InboxKind.QUESTION: {
                item.id: item for item in derived_items.questions(store) if not item.entry_id
            },
            InboxKind.CHANGE: {item.id: item for item in derived_items.changes(store)},
        }

    def follow(self, decision: Decision) -> None:
        """Apply a decision to the inbox, in the transaction that stores the decision."""
        job, table = decision.job, self._store.inbox
        for step in rules.steps(decision, table.find(job.id, InboxKind.STOPPED)):
            if isinstance(step, rules.RemoveItem):
                own = task_id(job.id, rules.subject_of(step.kind, decision.run))
                self._clear(table.find(own, step.kind), is_resolved=step.is_resolved)
                continue
            if step.cause is Cause.AWAITS_BUDGET and self._tells_of_budget(job):
                continue
            owner = (step.on_job and self._store.jobs.find(step.on_job)) or job
            own = task_id(owner.id, rules.subject_of(step.kind, step.run))
            if (old := table.find(own, step.kind)) or step.weight != "echo":
                item = rules.raised(old, owner, step, self._now())
                self._put(item, is_news=old is None or step.weight == "news")

    def _tells_of_budget(self, job: Job) -> bool:
        """Tell whether an item says so already. One does for all the tasks of a project."""
        waiting = (it for it in self.items(job.project) if it.cause is Cause.AWAITS_BUDGET)
        return any(
            other.id == job.id or (traits.is_task(job) and traits.is_task(other))
            for other in filter(None, map(self._job_of, waiting))
        )

    def set_aside(self, job_id: str, chat: Chat | None, reason: str) -> None:
        """Add the item of a job whose row cannot be read."""
        reason = reason.replace(job_id, "it", 1)  # the item starts with the id already
        now, project, chat_id = self._now(), chat.project if chat else "", chat.id if chat else ""
        item = InboxItem(
            new_id("inbox"), InboxKind.STOPPED, project, chat_id, job_id, now, now, reason
        )
        self._put(item, is_news=True)

    def _put(self, item: InboxItem, *, is_news: bool) -> None:
        self._store.inbox.save(item)
        if is_news:
            self._store.announce(INBOX_ITEM_RAISED, item, item.id)

    def _clear(self, item: InboxItem | None, *, is_resolved: bool) -> None:
        if item:
            self._store.inbox.delete(item)
            if is_resolved:
                self._store.announce(INBOX_ITEM_RESOLVED, item)

    @listens(CHANGE_SAVED)
    def _change_saved(self, change: Change) -> None:
        items = self._awaited[InboxKind.CHANGE].values()
        self._renew(InboxKind.CHANGE, derived_items.after_change(self._store, items, change))
        item = self._store.inbox.find(change.origin.job_id or "", InboxKind.EDITED)
        if item and rules.is_settled_by(item, change):
            self._clear(item, is_resolved=False)

    @listens(CHECKOUT_EDITED)
    def _checkout_edited(self, edit: CheckoutEdited) -> None:
        if edit.origin.job_id:
            old = self._store.inbox.find(edit.origin.job_id, InboxKind.EDITED)
            item = rules.edited(old, edit, self._now())
            self._put(item, is_news=old is None or item.is_loss > old.is_loss)

    @listens(ENTRY_SAVED)
    def _entry_saved(self, entry: Entry) -> None:
        if isinstance(entry, QuestionEntry):
            self._renew(InboxKind.QUESTION, derived_items.questions(self._store))

    @listens(CHAT_REMOVED)
    def _chat_removed(self, _: Chat) -> None:
        if self._awaited[InboxKind.QUESTION]:
            self._renew(InboxKind.QUESTION, derived_items.questions(self._store))

    def _renew(self, kind: InboxKind, items: list[InboxItem]) -> None:
        before, self._awaited[kind] = self._awaited[kind], {item.id: item for item in items}
        if before != self._awaited[kind]:
            self._store.announce(INBOX_CHANGED, None)
        for item in items:
            if item.id not in before:
                self._store.announce(INBOX_ITEM_RAISED, item)

    def items(self, project: str | None = None) -> list[InboxItem]:
        """Return the items: the most urgent kind first, and then the newest."""
        every = [item for each in self._awaited.values() for item in each.values()]
        every += [item for item in self._store.inbox.view() if not self._is_outdated(item)]
        wanted = (item for item in every if project in (None, item.project))
        return sorted(wanted, key=lambda item: (_URGENCY[item.kind], -item.at.timestamp()))

    def _is_outdated(self, item: InboxItem) -> bool:
        """Whether a new day or new settings have ended the cause, which no decision marks."""
        causes = (Cause.BUDGET_SPENT, Cause.BAD_CONFIG, Cause.AWAITS_BUDGET)
        if item.kind is not InboxKind.STOPPED or item.cause not in causes:
            return False
        job, now, settings = self._job_of(item), self._now(), self._config.settings.jobs
        if job is None or job.paused:
            return False
        if item.cause is Cause.AWAITS_BUDGET:
            return day_of(job, item.at) != day_of(job, now)
        if item.cause is Cause.BAD_CONFIG:
            return not self._config.obstacle
        return not Allowance(job, self._store.jobs.ancestors(job), now, settings).why_no_run()

    def _job_of(self, item: InboxItem) -> Job | None:
        return self._store.jobs.find(item.job_id) if item.job_id else None

    def word(self, item: InboxItem) -> InboxView:
        job, chat = self._job_of(item), self._store.chats.find(item.chat_id)
        title = (job and (job.name or job_messages.task(job))) or item.job_id
        if job and item.subject and (task := self._store.tasks.find(job.id, item.subject)):
            title = job_messages.task(job, task.text)
        title = title or (chat and chat.title) or "New chat"
        buttons = list(self._own_buttons(item, job))
        if chat:
            buttons.append(actions.show_chat(chat.id))
        if item.kind not in _INSTEAD_OF_DISMISSING:
            buttons.append(actions.dismiss(item.id))
        change = self._store.changes.find(item.change_id)
        verdict = change_messages.status_text(change) if change else None
        return InboxView(
            title, messages.detail(item, job), tuple(buttons), chat is not None, verdict
        )

    def _own_buttons(self, item: InboxItem, job: Job | None) -> Iterable[Action]:
        if item.kind is InboxKind.QUESTION:
            entry = self._store.entries.find(item.entry_id or "")
            return entry.actions if entry else ()
        if item.kind in (InboxKind.CHANGE, InboxKind.EDITED):
            change = self._store.changes.find(item.change_id)
            return change_messages.actions(change) if change else ()
        return messages.job_buttons(item, job)

    def dismiss(self, item_id: str | None, project: str | None) -> int:
        """Dismiss one item or, with no id, all that can be. Their chats become read."""
        items = self.items(project)
        if item_id is not None:
            items = [item_named(items, item_id)]
            if advice := _INSTEAD_OF_DISMISSING.get(items[0].kind):
                raise UserError("invalid", advice, field="itemId")
        items = [item for item in items if item.kind not in _INSTEAD_OF_DISMISSING]
        with self._store.transaction():
            for item in items:
                self._store.inbox.delete(item)
            self._mark_read(items)
        return len(items)

    def _mark_read(self, items: list[InboxItem]) -> None:
        chats = self._store.chats
        jobs = list(filter(None, map(self._job_of, items)))
        homes = {item.chat_id for item in items} | {job.chat_id for job in jobs}
        spawned = {chat.id for job in jobs for chat in chats.unread_of_job(job.id)}
        for chat_id in homes | spawned:
            chats.update(chat_id, unread=False)

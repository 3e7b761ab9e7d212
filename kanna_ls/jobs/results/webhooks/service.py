"""Posting the results and the inbox items of the jobs that name a webhook."""

import asyncio
from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from attrs import evolve

from kanna_ls.changes import messages as change_messages
from kanna_ls.config import Config
from kanna_ls.events import (
    INBOX_ITEM_RAISED,
    INBOX_ITEM_RESOLVED,
    RUN_CHANGED,
    listens,
)
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.results import messages
from kanna_ls.jobs.results.inbox import messages as inbox_messages
from kanna_ls.jobs.results.inbox.service import Inbox
from kanna_ls.jobs.results.webhooks import targets
from kanna_ls.jobs.results.webhooks.formats import WebhookMessage
from kanna_ls.model.change import Change
from kanna_ls.model.check import Check
from kanna_ls.model.errors import UserError
from kanna_ls.model.ids import new_id
from kanna_ls.model.inbox import InboxItem, InboxKind
from kanna_ls.model.job import Job, Run, RunStatus
from kanna_ls.model.popup import Popup
from kanna_ls.projects.projects import Projects
from kanna_ls.store.store import Store
from kanna_ls.tasks import Tasks, first_of

# How long a host that is leaving waits for the alerts that it has yet to post.
LAST_POSTS_SECONDS = 3


def _names(job: Job) -> list[str]:
    return [each.target for each in traits.options_of(job).to if each.kind == "webhook"]


class Webhooks:
    def __init__(self, store: Store, config: Config, projects: Projects, inbox: Inbox) -> None:
        self._store = store
        self._config = config
        self._projects = projects
        self._inbox = inbox
        self._tasks = Tasks()
        # By URL. Chat services limit their rate, so a burst is posted in turn.
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        # By run. Its change is stored before its status and its cost, which the alert tells.
        self._early: dict[str, InboxItem] = {}

    async def post_result(self, job: Job, run: Run, text: str) -> list[str]:
        """Post a result to the job's webhooks, and return what could not be delivered."""
        if not (names := _names(job)):
            return []
        # Its stored status is still `running`, since this post can yet fail it.
        fields = self._fields(job, evolve(run, status=RunStatus.COMPLETED), "result", text)
        change = fields["change"]
        # First, since chat services cut a long message short.
        verdict = " ".join([run.check.text, *run.check.reasons]) if run.check else None
        body = "\n".join(filter(None, [verdict, text or run.summary, change and change["text"]]))
        message = WebhookMessage(
            _heading(job), body or "(no output)", fields, run.id, run.attention
        )
        sent = (self._post(name, "result", job, message) for name in names)
        return list(filter(None, await asyncio.gather(*sent)))

    @listens(INBOX_ITEM_RAISED)
    def _raised(self, item: InboxItem) -> None:
        run = self._store.runs.find(item.run_id or "") if item.kind is InboxKind.CHANGE else None
        if run and run.status.is_live:
            self._early[run.id] = item
        else:
            self._alert(item, "inbox")

    @listens(INBOX_ITEM_RESOLVED)
    def _resolved(self, item: InboxItem) -> None:
        self._alert(item, "recovered")

    @listens(RUN_CHANGED)
    def _run_changed(self, run: Run) -> None:
        if not run.status.is_live and (item := self._early.pop(run.id, None)):
            # Its change may have been published since.
            self._alert(next((it for it in self._inbox.items() if it.id == item.id), item), "inbox")

    def _alert(self, item: InboxItem, event: str) -> None:
        job = self._store.jobs.find(item.job_id) if item.job_id else None
        if job is None or not (names := _names(job)):
            return
        view, is_raised = self._inbox.word(item), event == "inbox"
        text = view.text if is_raised else inbox_messages.resolved_text(item, view.title)
        runs = self._store.runs
        run = runs.find(item.run_id or "") if is_raised else runs.last_of(job)
        fields = self._fields(job, run, event, text) | {"kind": item.kind, "count": item.count}
        # One that a follow-up has left belongs to no run.
        if change := self._store.changes.find(item.change_id):
            fields["change"] = _change_fields(change)
        is_urgent = is_raised and item.kind.level != "info"
        message = WebhookMessage(_heading(job), text, fields, new_id("alert"), is_urgent)
        for name in names:
            self._tasks.start(self._post_alert(name, job, message))

    async def _post_alert(self, name: str, job: Job, message: WebhookMessage) -> None:
        if problem := await self._post(name, "inbox", job, message):
            text = f"An alert about “{messages.title(job)}” was lost. {problem}"
            self._store.pop_up(Popup("warning", text, job.project, job.chat_id))

    def _fields(self, job: Job, run: Run | None, event: str, text: str) -> dict[str, Any]:
        change = self._store.changes.find(run.change_id) if run else None
        return {
            "event": event,
            "jobId": job.id,
            "runId": run and run.id,
            "project": job.project,
            "title": messages.task(job),
            "name": job.name,
            "scheduledAt": run and run.scheduled_at.isoformat(),
            "text": text,
            "summary": run and run.summary,
            "attention": run is not None and run.attention,
            "status": run and run.status,
            "cost": run and run.usage.cost,
            "tokens": run.usage.tokens if run else 0,
            "check": run and run.check and _check_fields(run.check),
            "change": change and _change_fields(change),
        }

    async def _post(self, name: str, event: str, job: Job, message: WebhookMessage) -> str | None:
        try:
            settings = targets.named(self._config, name)
        except UserError as error:
            # The run's failure has said so, and an alert about that has nowhere to go.
            return error.message if event == "result" else None
        if event not in settings.events:
            return None
        environment = await self._projects.job_environment(job.id, job.project, job.environment)
        url = targets.url_of(settings, environment)
        async with self._turns[url] if targets.is_chat_service(settings) else nullcontext():
            problem = await targets.send(settings, environment, message)
        return problem and f"Not delivered to webhook:{name}: {problem}."

    async def close(self) -> None:
        while self._early:
            self._alert(self._early.popitem()[1], "inbox")
        await first_of(self._tasks.finish(), timeout=LAST_POSTS_SECONDS)
        await self._tasks.cancel()


def _heading(job: Job) -> str:
    return f"{Path(job.project).name}: {job.name or messages.task(job)}"


def _check_fields(check: Check) -> dict[str, Any]:
    return {"verdict": check.verdict, "before": check.before, "reasons": list(check.reasons)}


def _change_fields(change: Change) -> dict[str, Any]:
    diff_stat, check = change.diff_stat, change.run_result.check
    headline = f"{change_messages.headline(change)} ({change.id})"
    pull, shown = change.pull_request, ("url", "number", "state", "ci", "branch")
    return {
        "id": change.id,
        "state": change.state,
        "verified": check and check.is_verified,
        "check": check and _check_fields(check),
        "files": [file.path for file in diff_stat.files],
        "added": diff_stat.added,
        "removed": diff_stat.removed,
        "pullRequest": pull and {name: getattr(pull, name) for name in shown},
        "notPublished": change.not_published and change.not_published.reason,
        "text": "\n".join(filter(None, [headline, change_messages.not_published(change)])),
    }

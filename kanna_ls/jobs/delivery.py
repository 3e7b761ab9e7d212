"""Taking a run's result to where the job sends it."""

import asyncio
from typing import Literal

from attrs import frozen

from kanna_ls.chats.services import Services
from kanna_ls.jobs import traits, webhook, wording
from kanna_ls.jobs.cards import Cards
from kanna_ls.jobs.ticks import is_one_shot
from kanna_ls.model.chat import EntryKind
from kanna_ls.model.errors import Refusal
from kanna_ls.model.job import Finding, Job, Run


@frozen
class Report:
    """What a run's agent says of it, through the `report` tool."""

    summary: str
    attention: bool = False
    findings: tuple[Finding, ...] = ()
    goal: Literal["met", "blocked"] | None = None


@frozen
class Result:
    """A trigger's output, or an agent's final answer."""

    text: str
    findings: tuple[Finding, ...] = ()


def destination_chats(job: Job) -> list[str]:
    """The arming chat is the default. An agent's answer is where it ran already."""
    to = traits.options_of(job).to
    if not to and not traits.starts_turn(job):
        return [job.chat_id]
    return [destination.target for destination in to if destination.kind == "chat"]


class Delivery:
    def __init__(self, services: Services, cards: Cards) -> None:
        self._services = services
        self._store = services.store
        self._cards = cards

    async def send_out(self, job: Job, run: Run, result: Result) -> list[str]:
        """To the webhooks. Returns what cannot be delivered, there or in a chat."""
        names = [each.target for each in traits.options_of(job).to if each.kind == "webhook"]
        problems = await asyncio.gather(*(self._post(name, job, run, result) for name in names))
        gone = [chat for chat in destination_chats(job) if not self._store.chats.find(chat)]
        return [
            *filter(None, problems),
            *(f"Not delivered to chat:{chat}: it has been deleted." for chat in gone),
        ]

    async def _post(self, name: str, job: Job, run: Run, result: Result) -> str | None:
        try:
            settings = webhook.webhook_named(self._services.config, name)
        except Refusal as refusal:
            return refusal.message
        body = {
            "jobId": job.id,
            "runId": run.id,
            "project": job.project,
            "title": wording.title(job),
            "scheduledAt": run.scheduled_at.isoformat(),
            "text": result.text,
            "summary": run.summary,
            "attention": run.attention,
        }
        environment = await self._services.projects.environment(job.project)
        problem = await webhook.post(settings, environment, body, run.id)
        return problem and f"Not delivered to webhook:{name}: {problem}."

    def hand_over(self, job: Job, run: Run, result: Result) -> None:
        """To the chats, the editor and the desktop, in the transaction that ends the run."""
        by_agent = run.message_id is not None
        for chat_id in destination_chats(job):
            if (by_agent and chat_id == run.chat_id) or not self._store.chats.find(chat_id):
                continue
            self._services.transcripts.add(
                chat_id,
                EntryKind.NOTICE,
                result.text or "(no output)",
                markdown=by_agent,
                note=None if chat_id == job.chat_id else f"From {job.id}: {wording.title(job)}",
                job_id=job.id,
                run_id=run.id,
            )
            self._services.transcripts.mark_unread(chat_id)
        # A job that has been removed meanwhile has had its findings cleared.
        if traits.delivers_to(job, "problems") and not job.ended:
            self._store.findings.replace(job, result.findings)
        is_reminder = not traits.options_of(job).to and is_one_shot(job)
        if run.attention:
            text = f"“{wording.title(job)}” needs attention: {run.summary}"
            self._cards.pop_up(job, "warning", text, run.chat_id)
        elif is_reminder or traits.delivers_to(job, "notify"):
            text = result.text or run.summary or f"“{wording.title(job)}” has run."
            self._cards.pop_up(job, "info", text, run.chat_id)

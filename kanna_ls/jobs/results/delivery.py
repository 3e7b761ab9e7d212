"""Taking a run's result out of the host. Whether that works decides how the run ends."""

import asyncio

from kanna_ls.config import Config
from kanna_ls.jobs.results import webhook, wording
from kanna_ls.jobs.rules import traits
from kanna_ls.jobs.rules.events import Result
from kanna_ls.model.errors import Refusal
from kanna_ls.model.job import Job, Run
from kanna_ls.projects.projects import Projects
from kanna_ls.store.store import Store


class Delivery:
    def __init__(self, store: Store, config: Config, projects: Projects) -> None:
        self._store = store
        self._config = config
        self._projects = projects

    async def send_out(self, job: Job, run: Run, result: Result) -> list[str]:
        """To the webhooks. Returns what cannot be delivered, there or in a chat."""
        names = [each.target for each in traits.options_of(job).to if each.kind == "webhook"]
        problems = await asyncio.gather(*(self._post(name, job, run, result) for name in names))
        gone = [chat for chat in traits.destination_chats(job) if not self._store.chats.find(chat)]
        return [
            *filter(None, problems),
            *(f"Not delivered to chat:{chat}: it has been deleted." for chat in gone),
        ]

    async def _post(self, name: str, job: Job, run: Run, result: Result) -> str | None:
        try:
            settings = webhook.webhook_named(self._config, name)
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
        environment = await self._projects.environment(job.project)
        problem = await webhook.post(settings, environment, body, run.id)
        return problem and f"Not delivered to webhook:{name}: {problem}."

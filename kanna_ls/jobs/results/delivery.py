"""Taking a run's result out of the host. Whether that works decides how the run ends."""

from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.events import Result
from kanna_ls.jobs.results.webhooks.service import Webhooks
from kanna_ls.model.job import Job, Run
from kanna_ls.store.store import Store


class Delivery:
    def __init__(self, store: Store, webhooks: Webhooks) -> None:
        self._store = store
        self._webhooks = webhooks

    async def send_out(self, job: Job, run: Run, result: Result) -> list[str]:
        """To the webhooks. Returns what cannot be delivered, there or in a chat."""
        problems = await self._webhooks.post_result(job, run, result.text)
        gone = [chat for chat in traits.destination_chats(job) if not self._store.chats.find(chat)]
        return [
            *problems,
            *(f"Not delivered to chat:{chat}: it has been deleted." for chat in gone),
        ]

"""Events, as `kanna/*` notifications to the clients that declared the capability."""

from collections.abc import Callable, Collection, Iterable

from kanna_ls import events
from kanna_ls.server import codec, views
from kanna_ls.server.client import Client
from kanna_ls.server.core import Core
from kanna_ls.server.wire import results


def tell(clients: Iterable[Client], method: str, params: Callable[[], object]) -> None:
    """The message is built once, and only if somebody listens."""
    data = b""
    for client in clients:
        data = data or codec.notification(method, params())
        client.outbox.write(data)


class News:
    def __init__(self, core: Core, clients: Collection[Client]) -> None:
        self._core = core
        self._clients = clients
        core.events.on(events.EntrySaved, self._entry_saved)
        core.events.on(events.TextStreamed, self._text_streamed)
        core.events.on(events.ChatChanged, self._chat_changed)
        core.events.on(events.ChatRemoved, self._chat_removed)
        core.events.on(events.JobChanged, self._job_changed)
        core.events.on(events.RunChanged, self._run_changed)
        core.events.on(events.RunRemoved, self._run_removed)
        core.events.on(events.CommandsChanged, self._commands_changed)

    def to_all(self, method: str, params: Callable[[], object]) -> None:
        tell((each for each in self._clients if each.is_native), method, params)

    def _to_readers(self, chat_id: str, method: str, params: Callable[[], object]) -> None:
        tell((each for each in self._clients if chat_id in each.open_chats), method, params)

    def _entry_saved(self, event: events.EntrySaved) -> None:
        chat_id = event.entry.chat_id
        self._to_readers(
            chat_id,
            "kanna/chat/entry",
            lambda: results.ChatEntry(chat_id, views.entry(event.entry)),
        )

    def _text_streamed(self, event: events.TextStreamed) -> None:
        delta = results.ChatDelta(event.chat_id, event.entry_id, event.text)
        self._to_readers(event.chat_id, "kanna/chat/delta", lambda: delta)

    def _chat_changed(self, event: events.ChatChanged) -> None:
        self.to_all("kanna/chat/changed", lambda: results.OneChat(views.chat(event.chat)))

    def _chat_removed(self, event: events.ChatRemoved) -> None:
        for client in self._clients:
            client.unsubscribe(event.chat.id)
        self.to_all("kanna/chat/removed", lambda: results.ChatId(event.chat.id))

    def _job_changed(self, event: events.JobChanged) -> None:
        job = event.job
        if reason := job.ended:
            self.to_all(
                "kanna/job/removed", lambda: results.JobRemoved(job.id, job.chat_id, reason)
            )
        else:
            self.to_all(
                "kanna/job/changed", lambda: results.OneJob(views.job(job, self._core.now()))
            )

    def _run_changed(self, event: events.RunChanged) -> None:
        self.to_all("kanna/run/changed", lambda: results.OneRun(views.run(event.run)))

    def _run_removed(self, event: events.RunRemoved) -> None:
        self.to_all("kanna/run/removed", lambda: results.RunRemoved(event.run.id, event.run.job_id))

    def _commands_changed(self, event: events.CommandsChanged) -> None:
        self.to_all("kanna/command/changed", lambda: results.CommandsChanged(event.project))

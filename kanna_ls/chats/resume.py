"""Going on with a turn that failed: at once, or when a usage limit ends."""

import asyncio
from collections.abc import Callable

from attrs import Factory, define, evolve

from kanna_ls.chats.cards import moment_words
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.model import actions
from kanna_ls.model.chat import ErrorEntry, UserEntry
from kanna_ls.model.errors import UserError
from kanna_ls.store.store import Store
from kanna_ls.tasks import Tasks, sleep_until


@define(eq=False, repr=False)
class ResumeQueue:
    """Messages that wait for the end of a usage limit. The user's next message withdraws one."""

    _store: Store
    _transcripts: Transcripts
    _start: Callable[[UserEntry], object]
    _tasks: Tasks
    # By chat.
    waiting: dict[str, UserEntry] = Factory(dict)
    _one_has_left: asyncio.Event = Factory(asyncio.Event)

    def request(self, chat_id: str, error_id: str, *, at_reset: bool) -> UserEntry:
        """Go on after an error, as its button asks. Pressing it twice makes one message."""
        entries = self._store.entries
        if known := entries.of_message(chat_id, error_id):
            return known
        error = entries.find(error_id)
        if not isinstance(error, ErrorEntry) or error.chat_id != chat_id or not error.actions:
            raise UserError("notFound", "There is no failed turn to continue.", field="entryId")
        message = UserEntry(chat_id, "Continue", message_id=error_id, continues=True)
        now = self._transcripts.now()
        with self._store.transaction():
            if at_reset and error.resumes_at and error.resumes_at > now:
                message = evolve(
                    message,
                    not_before=error.resumes_at,
                    note=f"Waiting for the limit, until {moment_words(error.resumes_at, now)}",
                    actions=(actions.cancel("Withdraw", chat_id, message.id),),
                )
                self.cancel_resume(chat_id)
                self.wait(self._transcripts.keep_last(self._transcripts.add(message)))
            else:
                self._start(message)
        return message

    def wait(self, message: UserEntry) -> None:
        self.waiting[message.chat_id] = message
        self._store.on_rollback(lambda: self.drop(message.chat_id))
        self._tasks.start(self._start_when_due(message))

    async def _start_when_due(self, message: UserEntry) -> None:
        assert message.not_before is not None
        await sleep_until(message.not_before, self._transcripts.now, asyncio.Event())
        await self._store.write(lambda: self._begin(message), forever=True)

    def _begin(self, message: UserEntry) -> None:
        if self.waiting.get(message.chat_id) is message:
            self._forget(message)
            self._start(evolve(message, not_before=None, note=None))

    def _forget(self, message: UserEntry) -> None:
        self.drop(message.chat_id)
        self._store.on_rollback(lambda: self.waiting.update({message.chat_id: message}))

    def drop(self, chat_id: str) -> None:
        self.waiting.pop(chat_id, None)
        self._one_has_left.set()
        self._one_has_left.clear()

    async def until_none(self, chat_id: str) -> None:
        while chat_id in self.waiting:
            await self._one_has_left.wait()

    def withdraw(self, chat_id: str) -> None:
        if message := self.waiting.get(chat_id):
            gone = evolve(message, state="cancelled", withdrawn=True, note=None, actions=())
            self._transcripts.settle(gone)
            self._forget(message)

    def cancel_resume(self, chat_id: str) -> None:
        """Withdraw the offer to go on with a failed turn, since the chat has moved on."""
        self.withdraw(chat_id)
        for error in self._store.entries.errors_with_buttons(chat_id):
            self._transcripts.save(evolve(error, actions=()))

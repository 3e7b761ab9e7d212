"""One turn of ours, as the several that Codex may take for it.

A further one begins when background work has ended, or the user has answered or added something.
"""

from collections.abc import Awaitable, Iterator, Sequence
from contextlib import contextmanager, suppress

from kanna_ls.agents.codex.server import AppServer
from kanna_ls.agents.interface import AgentError
from kanna_ls.agents.process import RequestFailed
from kanna_ls.jsonrpc import Json
from kanna_ls.model.turn import QuestionItem
from kanna_ls.tasks import Tasks


def text_input(text: str) -> Json:
    return {"type": "text", "text": text}


class Subturns:
    def __init__(self, server: AppServer, settings: Json) -> None:
        """Follow the turn that `decoder` has begun. `settings` go with each `turn/start`."""
        self._server = server
        self._decoder = decoder = server.decoder
        self.turn = decoder.turn
        self._background = decoder.background
        self._thread = decoder.thread
        self._settings = settings
        self._from_before = set(self._background.commands)
        # Questions and messages that are under way. The turn does not complete meanwhile.
        self._pending = 0
        self._tasks = Tasks()

    async def begin_subturn(self, content: Sequence[Json]) -> None:
        self.turn.only_commands_left.clear()
        for words in self._background.pop_model_notices():
            await self._server.add_message(self._thread, "developer", words)
        started = await self._server.send_input(
            "turn/start", threadId=self._thread, input=content, **self._settings
        )
        if (ending := self._decoder.ending) and ending["id"] != started["turn"]["id"]:
            self._decoder.ending = None

    async def steer(self, message: Awaitable[Sequence[Json]]) -> bool:
        with self._keeping_open():
            await self._add(await message)
        return not self.turn.over

    async def _add(self, content: Sequence[Json]) -> None:
        if running := self._decoder.active.get(self._thread):
            with suppress(RequestFailed):  # It has just ended.
                await self._server.send_input(
                    "turn/steer", threadId=self._thread, expectedTurnId=running, input=content
                )
                return
        if not self.turn.over:
            await self.begin_subturn(content)

    async def wait_until_done(self) -> None:
        self._tasks.start(self._supervise())
        try:
            await self.turn.wait_until_done(self._interrupt, self._stop_commands)
        finally:
            await self._tasks.cancel()
        if not self.turn.completed:
            with suppress(AgentError):  # A dead Codex has no work left.
                await self._interrupt()
                await self._stop_commands()
            self._background.forget_subagents()

    async def _supervise(self) -> None:
        """After each change, pass on questions, begin a subturn that is owed, or end the turn."""
        decoder, turn = self._decoder, self.turn
        while not turn.over:
            decoder.changed.clear()
            while decoder.questions:
                self._pending += 1
                self._tasks.start(self._pass_on_answers(decoder.questions.pop(0)))
            match decoder.ending:
                case {"status": "failed", "error": error}:
                    decoder.fail(error)
                case {"status": status} if status == "interrupted" or turn.stop.is_set():
                    turn.cancel()
                case {} if not (self._pending or self._background.has_subagents):
                    await self._go_on()
            await decoder.changed.wait()

    async def _go_on(self) -> None:
        turn = self.turn
        if self._background.owes_a_reply(turn):
            with self._keeping_open():
                await self.begin_subturn([])
        elif turn.waits_for_commands and self._background.begun_by(turn):
            turn.only_commands_left.set()
        else:
            self._decoder.complete()

    async def _pass_on_answers(self, items: tuple[QuestionItem, ...]) -> None:
        try:
            given = await self.turn.ask(items)
            lines = [
                f"{each.text}\n{', '.join(given[each.id])}" for each in items if given.get(each.id)
            ]
            if lines:
                with self._keeping_open():
                    await self._add([text_input("\n\n".join(["My answers:", *lines]))])
        finally:
            self._release()

    @contextmanager
    def _keeping_open(self) -> Iterator[None]:
        self._pending += 1
        try:
            yield
        except AgentError as error:
            self.turn.fail(error.failure)
        finally:
            self._release()

    def _release(self) -> None:
        self._pending -= 1
        self._decoder.changed.set()

    async def _interrupt(self) -> None:
        await self._server.interrupt_all()
        self._decoder.changed.set()

    async def _stop_commands(self) -> None:
        await self._server.stop_all_but(self._from_before)

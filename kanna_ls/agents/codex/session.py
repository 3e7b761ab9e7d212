"""A conversation with Codex. It has a process of its own, with its project's environment."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from kanna_ls.agents.codex import guard
from kanna_ls.agents.codex.decoder import Decoder
from kanna_ls.agents.codex.server import AppServer, Refused
from kanna_ls.agents.codex.thread import Thread
from kanna_ls.agents.conversation import NOTHING_TO_COMPACT, Conversation, as_past
from kanna_ls.agents.endpoint import Endpoint
from kanna_ls.agents.interface import (
    AgentError,
    ContextMeasured,
    Expanded,
    Invocation,
    Launch,
    Listener,
    Prompt,
    SessionSaved,
    Skills,
    Verbatim,
)
from kanna_ls.agents.turn import Turn
from kanna_ls.catalog.expand import expand, roster_text
from kanna_ls.processes import Family

Json = Mapping[str, Any]

_LINKED_MENTION = re.compile(r"\[[$@][^\]]*\]\s*\(")
_CHARS_PER_TOKEN = 4


class CodexSession(Conversation):
    def __init__(
        self, launch: Launch, endpoint: Endpoint, family: Family, listener: Listener
    ) -> None:
        super().__init__(listener)
        self._launch = launch
        self._endpoint = endpoint
        self._decoder = Decoder(launch.project, endpoint)
        self._server = AppServer(family, self)
        self._thread = Thread(self._server, launch)
        self._recap: str | None = None
        self._token: str | None = None

    async def start(self, token: str | None, recap: str | None) -> None:
        self._token, self._recap = token, None if token else recap
        try:
            await self._server.start(self._launch, self._endpoint)
            if token:
                self._thread = await Thread.find(self._server, self._launch, token)
        except BaseException:
            await self.close()
            raise

    @property
    def alive(self) -> bool:
        return self._server.alive

    @property
    def has_background_work(self) -> bool:
        return self.alive and bool(self._decoder.commands)

    def notice(self, method: str, params: Json) -> None:
        self._decoder.feed(method, params)

    async def answer(self, method: str, params: Json) -> Json | None:
        return await guard.answer(self._decoder.turn, self._launch.project, method, params)

    def logged(self, line: str) -> None:
        self._decoder.logged(line)

    def lost(self, fate: str) -> None:
        self._decoder.turn.end("failed", fate)

    async def _run(self, turn: Turn, prompt: Prompt, skills: Skills) -> None:
        text = await _expanded(prompt, turn) if isinstance(prompt, Invocation) else prompt.text
        await self._prepare(skills)
        if turn.stop.is_set():
            turn.end("cancelled")
            return
        thread, content = self._thread, [{"type": "text", "text": text}]
        if isinstance(prompt, Verbatim) and await self._mentions_skill(text):
            await thread.add("user", text)  # Codex looks for mentions only in a turn's input.
            content = []
        await self._take_turn(turn, thread.id or "", content)
        if self._decoder.compacted:
            thread.note_compaction()
            self._announce_session()

    async def _prepare(self, skills: Skills) -> None:
        thread, roster = self._thread, roster_text(skills.roster)
        if self._token and thread.roster not in (None, roster) and not self.has_background_work:
            await thread.unload()
        if thread.roster is None:
            await thread.load(roster)
        await thread.tell_roster(roster)
        if self._recap:
            await thread.add("user", as_past(self._recap))
            self._recap = None
            self._announce_session()

    async def _mentions_skill(self, text: str) -> bool:
        """For `$name`, Codex sends the whole skill along."""
        if _LINKED_MENTION.search(text):
            return True
        skills = await self._thread.codex_skills() if "$" in text else []
        return any(f"${skill['name']}" in text for skill in skills)

    async def _take_turn(self, turn: Turn, thread_id: str, content: object) -> None:
        from_before = set(self._decoder.commands)
        self._decoder.expect(thread_id, turn)
        policy = guard.policy(turn.permissions)
        await self._server.call("turn/start", threadId=thread_id, input=content, **policy)
        self._announce_session()  # Before its first turn a thread cannot be resumed.
        await turn.see_out(self._interrupt, self._server.kill)
        if turn.outcome.status != "completed":
            with suppress(AgentError):  # A dead Codex has no commands left.
                await self._interrupt()
                await self._end_commands(sparing=from_before)

    async def _interrupt(self) -> None:
        for thread_id, turn_id in list(self._decoder.active.items()):
            with suppress(Refused):  # It has just ended.
                await self._server.call("turn/interrupt", threadId=thread_id, turnId=turn_id)

    async def _end_commands(self, sparing: set[str]) -> None:
        """They outlive an interrupt."""
        for thread_id in list(self._decoder.threads):
            running = await self._server.call("thread/backgroundTerminals/list", threadId=thread_id)
            for command in running["data"]:
                if command["itemId"] not in sparing:
                    await self._server.call(
                        "thread/backgroundTerminals/terminate",
                        threadId=thread_id,
                        processId=command["processId"],
                    )
        self._decoder.commands &= sparing

    async def _compact(self, turn: Turn, focus: str, skills: Skills) -> None:
        # Codex's own compaction takes no focus, and commits even an empty summary.
        if not (self._token or self._recap):
            raise AgentError(NOTHING_TO_COMPACT)
        await self._prepare(skills)
        await self._summarise(turn, focus)

    async def _ask_a_copy(self, turn: Turn, request: str) -> None:
        copy = await self._thread.copy()
        await self._take_turn(turn, copy, [{"type": "text", "text": request}])
        if self.alive:
            await self._server.unload(copy)

    async def _start_over(self, past: str) -> None:
        old, new = self._thread, Thread(self._server, self._launch)
        await new.load(old.roster or "")
        await new.add("user", past)
        self._thread = new
        self._announce_session()
        # Codex counts only with the next request.
        self._listener.emit(ContextMeasured(len(past) // _CHARS_PER_TOKEN, self._decoder.window))
        if not self.has_background_work:
            with suppress(AgentError):  # The summary stands, even if Codex dies now.
                await old.unload()

    def _announce_session(self) -> None:
        if self._token != self._thread.token:
            self._token = self._thread.token
            self._listener.emit(SessionSaved(self._token))

    async def _end_agent(self) -> None:
        await self._server.close()


async def _expanded(invocation: Invocation, turn: Turn) -> str:
    command = invocation.command
    try:
        text = await asyncio.to_thread(expand, command, invocation.arguments)
    except OSError as error:
        raise AgentError(f"/{command.name} cannot run: {error}.") from error
    turn.emit(Expanded())
    return text

"""A conversation with Codex. It has a process of its own, with its project's environment."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress

from kanna_ls.agents.codex import account, approvals
from kanna_ls.agents.codex.decoder import CodexDecoder
from kanna_ls.agents.codex.server import AppServer
from kanna_ls.agents.codex.subturns import Subturns, text_input
from kanna_ls.agents.codex.thread import Thread
from kanna_ls.agents.interface import (
    AgentError,
    Attachment,
    Continue,
    Excerpt,
    Image,
    Invocation,
    Prompt,
    SessionConfig,
    SessionOwner,
    TextPrompt,
    UserPrompt,
    Verbatim,
)
from kanna_ls.agents.session import CARRY_ON, Session, as_past, excerpt_text, expanded
from kanna_ls.agents.turn_state import TurnState
from kanna_ls.catalog.expand import roster_text
from kanna_ls.catalog.listing import Listing
from kanna_ls.jsonrpc import Json
from kanna_ls.model.workspace import Program
from kanna_ls.processes import ProcessRunner

_LINKED_MENTION = re.compile(r"\[[$@][^\]]*\]\s*\(")


class CodexSession(Session):
    def __init__(
        self,
        config: SessionConfig,
        program: Program,
        decoder: CodexDecoder,
        processes: ProcessRunner,
        owner: SessionOwner,
    ) -> None:
        super().__init__(config, owner)
        self._program = program
        self._decoder = decoder
        self._subturns: Subturns | None = None
        self._process = self._server = AppServer(processes, self._decoder, self._answer)
        self._thread = Thread(self._server, config)
        # Some commands start with no word to us, so what must precede them precedes the request.
        self._runs_unasked = False

    async def _start(self) -> None:
        self._runs_unasked = await asyncio.to_thread(account.has_rules_that_allow, self._config)
        await self._server.start(self._program, self._config.workspace)
        if self._token:
            self._thread = await Thread.find(self._server, self._config, self._token)

    @property
    def has_background_work(self) -> bool:
        return self.alive and bool(self._decoder.background.commands)

    async def _answer(self, method: str, params: Json) -> Json | None:
        return await approvals.answer(self._server, self._config.workspace.folder, method, params)

    async def _run(self, turn: TurnState, prompt: Prompt | Continue, skills: Listing) -> None:
        if isinstance(prompt, Invocation):
            prompt = UserPrompt(await expanded(prompt, turn))
        await self._prepare(skills)
        if self._runs_unasked:
            await turn.may_begin_tool()
        if turn.stop.is_set():
            turn.cancel()
            return
        thread = self._thread
        if turn.options.run_context:
            await thread.add("developer", turn.options.run_context)
        if isinstance(prompt, Continue):
            await thread.add("developer", CARRY_ON)
            await self._take_turn(turn, thread.id, [])
        else:
            content = await self._content(prompt, turn.options.attachments)
            await self._take_turn(turn, thread.id, content)
            if content and turn.outcome.failure and self.alive and not self._decoder.took_prompt:
                # It failed while compacting first. To continue, the thread must have the prompt.
                await thread.add("user", prompt.text)
        if self._decoder.compacted:
            thread.note_compaction()
            self._save(self._thread.token)

    async def _content(self, prompt: TextPrompt, attachments: Sequence[Attachment]) -> list[Json]:
        """A turn's input. Codex expands mentions there, so literal text is added before it."""
        for each in attachments:
            if isinstance(each, Excerpt):
                await self._thread.add("user", excerpt_text(each))
        images: list[Json] = [
            {"type": "image", "url": f"data:{each.media_type};base64,{each.base64}"}
            for each in attachments
            if isinstance(each, Image)
        ]
        if isinstance(prompt, Verbatim) and await self._mentions_skill(prompt.text):
            await self._thread.add("user", prompt.text)
            return images
        return [*images, text_input(prompt.text)]

    async def _steer(
        self, turn: TurnState, prompt: TextPrompt, attachments: Sequence[Attachment]
    ) -> bool:
        if not (self._subturns and self._subturns.turn is turn):
            return False
        turn.unread.append(prompt.text)
        return await self._subturns.steer(self._content(prompt, attachments))

    async def _stop_background(self) -> None:
        if self.has_background_work:
            await self._server.stop_all_but(set())

    async def _prepare(self, skills: Listing) -> None:
        thread, roster = self._thread, roster_text(skills.roster)
        if self._token and thread.roster not in (None, roster) and not self.has_background_work:
            await thread.unload()
        if thread.roster is None:
            await thread.load(roster)
        await thread.tell_roster(roster)
        if self._recap:
            await thread.add("user", as_past(self._recap))
            self._recap = None
            self._save(self._thread.token)

    async def _mentions_skill(self, text: str) -> bool:
        """Whether the text has a `$name`, for which Codex would send the whole skill along."""
        if _LINKED_MENTION.search(text):
            return True
        skills = await self._thread.codex_skills() if "$" in text else []
        return any(f"${skill['name']}" in text for skill in skills)

    async def _take_turn(self, turn: TurnState, thread_id: str, content: Sequence[Json]) -> None:
        user_config = self._thread.user_config
        settings = {
            **approvals.policy(turn.permissions, self._config.workspace),
            "effort": self._config.effort or user_config.get("model_reasoning_effort"),
            # Without a summary, there is no thinking to show.
            "summary": user_config.get("model_reasoning_summary") or "auto",
        }
        self._decoder.begin(thread_id, turn)
        self._subturns = subturns = Subturns(self._server, settings)
        await subturns.begin_subturn(content)
        self._save(self._thread.token)  # Before its first turn a thread cannot be resumed.
        await subturns.wait_until_done()

    async def _compact(self, turn: TurnState, focus: str, skills: Listing) -> None:
        # Codex's own compaction takes no focus, and commits even an empty summary.
        await self._prepare(skills)
        await self._summarise(turn, focus)

    async def _ask_a_copy(self, turn: TurnState, request: str) -> None:
        copy = await self._thread.copy()
        await self._take_turn(turn, copy, [text_input(request)])
        if self.alive:
            await self._server.unload(copy)

    async def _start_over(self, past: str) -> None:
        old, new = self._thread, Thread(self._server, self._config)
        await new.load(old.roster or "")
        await new.add("user", past)
        self._thread = new
        self._save(self._thread.token)
        if not self.has_background_work:
            with suppress(AgentError):  # The summary stands, even if Codex dies now.
                await old.unload()
                await self._server.delete(old.id)

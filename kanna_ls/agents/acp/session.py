"""A conversation with an ACP agent, which has a process of its own."""

import hashlib
from collections.abc import Sequence

from acp import schema
from attrs import evolve

from kanna_ls.agents import failures
from kanna_ls.agents.acp.decoder import AcpDecoder
from kanna_ls.agents.acp.process import AcpProcess
from kanna_ls.agents.acp.quirks import Quirks
from kanna_ls.agents.acp.resume_token import ResumeToken
from kanna_ls.agents.acp.tool_server import ToolServer
from kanna_ls.agents.interface import (
    AgentError,
    Attachment,
    Continue,
    Excerpt,
    Invocation,
    Prompt,
    SessionConfig,
    SessionOwner,
)
from kanna_ls.agents.session import CARRY_ON, Session, as_past, excerpt_text, expanded
from kanna_ls.agents.turn_state import TurnState
from kanna_ls.catalog.expand import roster_text
from kanna_ls.catalog.listing import Listing
from kanna_ls.config import ProviderSettings
from kanna_ls.model.command import Command
from kanna_ls.model.turn import FailureKind, McpServer, Permissions, Usage
from kanna_ls.processes import ProcessRunner

Block = schema.TextContentBlock | schema.ImageContentBlock
# How often one turn goes on after refusals. An agent might try the same thing for ever.
_MOST_EXPLANATIONS = 5
_CUT_SHORT = {
    "max_tokens": "reached its limit of tokens",
    "max_turn_requests": "reached its limit of requests for one turn",
    "refusal": "refused to go on",
}


class AcpSession(Session):
    _process: AcpProcess

    def __init__(
        self,
        quirks: Quirks,
        settings: ProviderSettings,
        words: Sequence[str],
        config: SessionConfig,
        processes: ProcessRunner,
        owner: SessionOwner,
    ) -> None:
        super().__init__(config, owner)
        self._words = words
        self._process = AcpProcess(quirks, settings, processes, self)
        self._tools = ToolServer(config.tools, lambda *call: self._turn.call_tool(*call))
        self._servers: list[McpServer] = []
        self._lacks_servers: list[str] = []
        self._session = ""
        self._resume = ResumeToken()
        # Of the prompt that is under way.
        self._prompting: AcpDecoder | None = None

    async def _start(self) -> None:
        past = as_past(self._recap) if self._recap else ""
        resume = ResumeToken.of(self._token) if self._token else ResumeToken(past=past)
        ours = [await self._tools.start()] if self._config.tools else []
        await self._process.initialize(self._words, self._config, ours[0].url if ours else None)
        mcp = self._process.capabilities.mcp_capabilities
        for each in (*ours, *self._config.mcp_servers):
            if each.url and not (mcp and mcp.http):
                self._lacks_servers.append(each.name)
            else:
                self._servers.append(each)
        await self._enter(resume)

    async def session_update(self, session_id: str, update: object, **_: object) -> None:
        """Take ACP's `session/update`. It must not suspend, or the next would overtake it."""
        if not self._prompting or session_id != self._session:
            return
        self._prompting.feed(update)
        match update:
            case schema.UsageUpdate(cost=schema.Cost(currency="USD", amount=total)):
                turn, more = self._prompting.turn, _increase(self._resume.cost, total)
                self._resume = evolve(self._resume, cost=total)
                turn.spend(turn.usage + Usage(cost=more))

    async def request_permission(
        self, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: object
    ) -> schema.RequestPermissionResponse:
        """Answer ACP's `session/request_permission`."""
        chosen = await self._prompting.decide(tool_call, options) if self._prompting else None
        if chosen is None:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome())
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=chosen))

    async def auth_status_update(self, **_: object) -> None:
        """Ignore a notification of codex-acp's, for which the package would log an error."""

    async def _interrupt(self) -> None:
        if self._prompting and self.alive:
            await self._process.connection.cancel(self._session)

    async def _enter(self, resume: ResumeToken) -> None:
        folder, session = self._config.workspace.folder, resume.session
        if session:
            offered = await self._process.resume(session, folder, self._servers)
        else:
            offered = made = await self._process.new_session(folder, self._servers)
            session = made.session_id
        await self._process.configure(session, offered, self._config.model)
        self._session, self._resume = session, resume

    async def _run(self, turn: TurnState, prompt: Prompt | Continue, skills: Listing) -> None:
        name = self._process.name
        if turn.permissions is Permissions.READ and not (
            self._config.workspace.sandbox and self._config.read_only
        ):
            raise AgentError(
                f"{name} decides for itself what it asks about, so only a sandbox can hold it to "
                "`read`. Use `ask`, add `sandbox` to the job, or use another provider.",
                FailureKind.REFUSED,
            )
        for lacking in self._lacks_servers:
            turn.warn(f"{name} takes no MCP server over HTTP, so it lacks `{lacking}`.")
        if not turn.waits_for_commands:
            self._lacks_servers.clear()  # A chat is told once, and every run.
        blocks = await self._blocks(turn, prompt)
        roster = roster_text(skills.roster)
        digest = hashlib.sha256(roster.encode()).hexdigest()[:16] if roster else ""
        if digest != self._resume.roster:
            blocks.insert(0, _text(f"{roster or 'The skills listed earlier are gone.'}\n\n"))
        invoked = [prompt.command] if isinstance(prompt, Invocation) else []
        # It may use a tool without asking, so the prompt itself must wait.
        if not await turn.may_begin_tool():
            turn.cancel()
            return
        self._resume = evolve(self._resume, roster=digest)
        try:
            await self._converse(turn, blocks, [*skills.roster, *invoked])
        finally:
            if turn.waits_for_commands:
                # Only so can a run be sure to leave nothing running.
                await self._process.aclose()

    async def _blocks(self, turn: TurnState, prompt: Prompt | Continue) -> list[Block]:
        if isinstance(prompt, Invocation):
            text = await expanded(prompt, turn)
        else:
            text = CARRY_ON if isinstance(prompt, Continue) else prompt.text
        blocks = [_text(f"{turn.options.run_context}\n\n")] if turn.options.run_context else []
        blocks += map(self._attached, turn.options.attachments)
        if text.lstrip().startswith("/"):
            # The agent would take it for one of its own commands.
            blocks.insert(0, _text("The message is:\n"))
        return [*blocks, _text(text)] if text else blocks

    def _attached(self, attachment: Attachment) -> Block:
        if isinstance(attachment, Excerpt):
            return _text(excerpt_text(attachment))
        takes = self._process.capabilities.prompt_capabilities
        if not (takes and takes.image):
            raise AgentError(f"{self._process.name} takes no images.", FailureKind.REFUSED)
        return schema.ImageContentBlock(mime_type=attachment.media_type, data=attachment.base64)

    async def _converse(self, turn: TurnState, blocks: list[Block], skills: list[Command]) -> None:
        if past := self._resume.past:
            blocks = [_text(f"{past}\n\n"), *blocks]
        self._keep(evolve(self._resume, session=self._session))
        self._prompting = decoder = AcpDecoder(turn, self._process.name, self._config, skills)
        watching = self._tasks.start(turn.wait_until_done(self._interrupt))
        try:
            for _ in range(_MOST_EXPLANATIONS + 1):
                reason = await self._prompt(turn, blocks)
                if turn.stop.is_set() or not decoder.unsent_reasons:
                    break
                denials = "\n\n".join(decoder.unsent_reasons)
                blocks = [_text(f"These calls were not allowed. Go on without them.\n\n{denials}")]
                decoder.unsent_reasons.clear()
        finally:
            self._prompting = None
            watching.cancel()
            self._keep(self._resume)
        if turn.stop.is_set():
            turn.cancel()
        # Some agents end a turn as cancelled when a call is refused.
        elif reason == "end_turn" or (reason == "cancelled" and decoder.has_denied):
            turn.complete()
        else:
            cause = _CUT_SHORT.get(reason, f"ended its turn as `{reason}`")
            turn.fail(failures.refused(f"{self._process.name} {cause}."))

    async def _prompt(self, turn: TurnState, blocks: list[Block]) -> str:
        self._keep(evolve(self._resume, prompts=self._resume.prompts + 1))
        request = self._process.connection.prompt(self._session, [*blocks])
        result = await self._process.call("session/prompt", request, seconds=None)
        # Only now is it certain that the agent has kept it.
        self._resume = evolve(self._resume, past="")
        if usage := result.usage:
            cached = (usage.cached_read_tokens or 0) + (usage.cached_write_tokens or 0)
            read, written = usage.input_tokens + cached, usage.output_tokens
            if self._process.quirks.counts_running_total:
                before = self._resume
                self._resume = evolve(before, input_tokens=read, output_tokens=written)
                read = int(_increase(before.input_tokens, read))
                written = int(_increase(before.output_tokens, written))
            turn.spend(turn.usage + Usage(read, written))
        return result.stop_reason

    def _keep(self, resume: ResumeToken) -> None:
        self._resume = resume
        self._save(resume.token)

    async def _ask_a_copy(self, turn: TurnState, request: str) -> None:
        """Ask the session itself, since the protocol has no stable way to copy one."""
        await self._converse(turn, [_text(request)], [])

    async def _start_over(self, past: str) -> None:
        old = self._resume
        await self._enter(ResumeToken(past=past, earlier=old.sessions, prompts=old.prompts))
        self._keep(self._resume)

    async def _end_agent(self) -> None:
        await self._process.aclose()
        await self._tools.close()


def _text(text: str) -> Block:
    return schema.TextContentBlock(text=text)


def _increase(before: float, total: float) -> float:
    """The growth of a total, which some agents count from zero again in each process."""
    return total - before if total >= before else total

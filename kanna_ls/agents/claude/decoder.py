"""Claude Code's output, frame by frame, as the events and the ending of a turn."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from attrs import evolve

from kanna_ls.agents import display
from kanna_ls.agents.claude import tools
from kanna_ls.agents.conversation import EMPTY_SUMMARY
from kanna_ls.agents.endpoint import Endpoint
from kanna_ls.agents.interface import Compacted, Remark
from kanna_ls.agents.turn import Turn
from kanna_ls.model.turn import Usage

Json = Mapping[str, Any]

_SUMMARY = re.compile(r"^Summary:\n(.*?)(?:\n\nIf you need specific details|\Z)", re.S | re.M)
_CONTEXT = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_INPUT = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_SUBAGENTS = ("local_agent", "local_workflow")


class Decoder:
    def __init__(self, project: Path, endpoint: Endpoint, session_id: str | None) -> None:
        self.session_id = session_id
        self.model = ""
        # False: the CLI only guesses the model's window and prices.
        self.knows_model = True
        # None until the next reply, at the start and after a compaction.
        self.context_used: int | None = None
        self.background: list[Json] = []
        self._project = project
        self._endpoint = endpoint
        self._message_id = ""
        self._streamed_id = ""
        self._new_tool = asyncio.Event()
        self._boundary: Json | None = None
        self.expect(None)

    def expect(self, prompt_id: str | None, *, compaction: bool = False) -> None:
        """The result that answers this prompt ends the turn. With None, any result does."""
        self.compacted = False
        self.compaction_error = ""
        # The result, while the subagents that its turn started are still at work.
        self.held: Json | None = None
        self._prompt_id = prompt_id
        self._compaction = compaction
        self._api_error: Json = {}
        # What the CLI says itself: why it asked no model, or the answer of a forked skill.
        self._notice = ""
        self._tools_seen: set[str] = set()

    @property
    def subagents(self) -> list[str]:
        return [task["task_id"] for task in self.background if task["task_type"] in _SUBAGENTS]

    async def reach(self, item: str) -> None:
        """Wait until the call `item` is shown: the SDK lets the CLI's requests overtake it."""
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                while item not in self._tools_seen:
                    self._new_tool.clear()
                    await self._new_tool.wait()

    def feed(self, frame: Json, turn: Turn) -> None:
        kind = frame.get("type")
        if self._boundary is not None and kind != "system":
            self._compacted(frame, turn)
        match kind:
            case "stream_event" if not frame.get("parent_tool_use_id"):
                self._stream_event(frame["event"], turn)
            case "assistant":
                self._assistant(frame, turn)
            case "user":
                self._tool_results(frame, turn)
            case "system":
                self._system(frame, turn)
            case "result":
                self._result(frame, turn)
            case "command_lifecycle" if frame["state"] in ("cancelled", "discarded"):
                # A prompt that is interrupted before its turn gets no result.
                if frame["command_uuid"] == self._prompt_id and not self.compacted:
                    turn.end("cancelled")

    def _stream_event(self, event: Json, turn: Turn) -> None:
        match event:
            case {"delta": {"type": "text_delta", "text": text}}:
                self._streamed_id = self._message_id
                turn.say(f"{self._message_id}.{event['index']}", text)
            case {"type": "message_start", "message": message}:
                self._message_id = message["id"]
            case {"type": "message_delta", "usage": usage}:
                self._measure(usage)  # OpenRouter counts tokens only here.
                if self._endpoint.base_url and isinstance(cost := usage.get("cost"), int | float):
                    turn.usage += Usage(cost=cost)

    def _measure(self, usage: Json) -> None:
        if used := sum(usage.get(key) or 0 for key in _CONTEXT):
            self.context_used = used + (usage.get("output_tokens") or 0)

    def _assistant(self, frame: Json, turn: Turn) -> None:
        message, ours = frame["message"], not frame.get("parent_tool_use_id")
        if frame.get("error") or frame.get("is_api_error_message"):
            self._api_error = frame if ours else self._api_error
            return
        if message.get("model") == "<synthetic>" and ours:
            self._notice = _text(message["content"])
            return
        if ours:
            self._measure(message.get("usage") or {})
        # After a broken stream the CLI asks again, and gets the reply in one piece.
        unheard = ours and not self._compaction and message["id"] != self._streamed_id
        for block in message["content"]:
            if block["type"] == "tool_use":
                turn.show(block["id"], tools.describe(block["name"], block["input"], self._project))
                self._tools_seen.add(block["id"])
                self._new_tool.set()
            elif block["type"] == "text" and unheard:
                turn.say(frame["uuid"], block["text"])

    def _tool_results(self, frame: Json, turn: Turn) -> None:
        for block in _blocks(frame["message"]["content"]):
            if block["type"] == "tool_result" and block["tool_use_id"] in turn.running_tools:
                tool = turn.running_tools[block["tool_use_id"]]
                output, failed = _text(block.get("content")), bool(block.get("is_error"))
                diff = tools.applied_diff(tool, frame.get("tool_use_result"), self._project)
                tool = display.finished(evolve(tool, diff=diff), output, failed=failed)
                turn.show(block["tool_use_id"], tool)

    def _system(self, frame: Json, turn: Turn) -> None:
        match frame.get("subtype"):
            case "init":
                self.model, self.session_id = frame["model"], frame["session_id"]
            case "background_tasks_changed":
                self.background = frame["tasks"]
            case "session_state_changed" if frame["state"] == "idle":
                if self.held is not None and not self.subagents:
                    self._end(self.held, turn)
            case "compact_boundary":
                self._boundary, self.compacted, self.context_used = frame, True, None
            case "status" if frame.get("compact_result") == "failed":
                self.compaction_error = frame.get("compact_error", "")
            case "permission_denied":
                turn.deny(tools.plain_name(frame["tool_name"]))
            case "informational" if frame.get("level") == "warning" and not turn.over:
                turn.emit(Remark(frame["content"]))

    def _compacted(self, following: Json, turn: Turn) -> None:
        boundary, self._boundary = self._boundary or {}, None
        text = _text(following["message"]["content"]) if following["type"] == "user" else ""
        summary = found[1] if (found := _SUMMARY.search(text)) else text
        automatic = boundary["compact_metadata"]["trigger"] != "manual"
        turn.emit(Compacted(summary.strip(), automatic))

    def _result(self, frame: Json, turn: Turn) -> None:
        turn.usage += self._usage(frame)
        for denial in frame.get("permission_denials") or []:
            turn.deny(tools.plain_name(denial["tool_name"]))
        # A turn that the CLI began by itself may have been under way when our prompt came.
        answered = frame.get("user_message_uuids") or ([] if frame.get("origin") else None)
        if self._prompt_id and answered is not None and self._prompt_id not in answered:
            return
        self._prompt_id = None
        if self.subagents and not frame["is_error"] and not self._compaction:
            # Their work belongs to this turn: its permissions, its time and its cost.
            self.held = frame
        else:
            self._end(frame, turn)

    def _usage(self, result: Json) -> Usage:
        # `total_cost_usd` adds up across resumes, and `usage` leaves out subagents and compaction.
        by_model = result.get("model_usage_since_last_result") or {}
        total = Usage()
        for model, used in by_model.items():
            known = used.get("costBasis") != "unknown"
            if model == self.model:
                self.knows_model = known
            # Another server has its own prices, also for Anthropic's models.
            cost = used["costUSD"] if known and self._endpoint.base_url is None else None
            total += Usage(sum(used[key] for key in _INPUT), used["outputTokens"], cost)
        return total

    def _end(self, result: Json, turn: Turn) -> None:
        self.held = None
        text = result.get("result") or "; ".join(result.get("errors") or [])
        if self._compaction:
            if self.compacted:
                turn.end("completed")
            else:
                turn.end("failed", _not_compacted(self.compaction_error or text))
        elif str(result.get("terminal_reason")).startswith("aborted"):
            turn.end("cancelled")
        elif text and not (result["is_error"] or result["num_turns"] or turn.usage.tokens):
            if text.startswith("Shell command permission check failed"):
                turn.deny("Bash")
                text += " Allow it with `allowed-tools` in the command's file."
            turn.end("failed", f"Claude Code did not send the prompt. {text}")
        elif not result["is_error"]:
            turn.say(result["uuid"], self._notice)
            turn.text = text
            turn.end("completed")
        elif self._api_error.get("api_error") == "connection_failed":
            turn.end("failed", self._endpoint.explain_no_answer(text), no_answer=True)
        elif self._api_error.get("api_error") == "no_credential":
            turn.end("failed", f"Claude Code is not logged in. {self._endpoint.how_to_sign_in}")
        else:
            text = text.replace("Please run /login", "").strip(" ·") or result["subtype"]
            turn.end("failed", self._endpoint.explain(text, result.get("api_error_status")))


def _not_compacted(cause: str) -> str:
    if not cause or "no assistant message" in cause:
        return EMPTY_SUMMARY
    return f"Nothing was compacted. {cause}"


def _blocks(content: str | list[Json] | None) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _text(content: str | list[Json] | None) -> str:
    return "\n".join(block.get("text", f"[{block['type']}]") for block in _blocks(content))

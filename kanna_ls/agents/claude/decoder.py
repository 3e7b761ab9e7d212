"""Claude Code's output, frame by frame, as the events and the ending of a turn."""

import re
from pathlib import Path

from attrs import evolve

from kanna_ls.agents import display, failures
from kanna_ls.agents.claude import tools
from kanna_ls.agents.claude.background import ClaudeBackground
from kanna_ls.agents.claude.tools import PLAN_TOOLS, TodoList
from kanna_ls.agents.claude.usage import UsageTracker
from kanna_ls.agents.endpoint import Endpoint
from kanna_ls.agents.interface import Compacted, Notice, Planned
from kanna_ls.agents.quota_warnings import QuotaWarner
from kanna_ls.agents.session import EMPTY_SUMMARY
from kanna_ls.agents.turn_state import TurnState
from kanna_ls.jsonrpc import Json
from kanna_ls.model.turn import Failure, FailureKind

_SUMMARY = re.compile(r"^Summary:\n(.*?)(?:\n\nIf you need specific details|\Z)", re.S | re.M)
# A key's own spending cap is an ordinary 400 or 403, and only its words tell it apart.
_SPENDING_CAP = re.compile(r"specified (workspace )?API usage limits|Key limit exceeded")


class ClaudeDecoder:
    def __init__(self, folder: Path, endpoint: Endpoint, quota: QuotaWarner) -> None:
        self.session_id = ""
        self.model = ""
        self.tracker = UsageTracker(at_anthropic=endpoint.base_url is None)
        self.background = ClaudeBackground()
        self._folder = folder
        self._endpoint = endpoint
        self._quota = quota
        self._plan = TodoList()
        self._message_id = ""
        self._streamed_id = ""
        # A compaction has ended, and its summary comes next.
        self._awaits_summary = False
        self.begin(TurnState.none())

    def begin(self, turn: TurnState) -> None:
        # Where output goes, and whose permissions hold.
        self.turn = turn
        self.tracker.begin(turn.usage)
        self.compacting = False
        self.compaction_error = ""
        # The ids of our messages that no result has answered yet.
        self.unanswered: set[str] = set()
        # By id: the text of one that joined the turn, and None for its prompt.
        self._steered: dict[str, str | None] = {}
        self._compacted = False
        # The latest result, while the turn waits for its background work.
        self._held: Json | None = None
        self._api_error: Json = {}
        # What the CLI says itself: why it asked no model, or the answer of a forked skill.
        self._notice = ""
        self._plan_calls: dict[str, Json] = {}

    def expect(self, message_id: str, steered: str | None = None) -> None:
        """Have the turn last until this message is answered."""
        self.unanswered.add(message_id)
        self._steered[message_id] = steered
        self._held = None

    @property
    def answered(self) -> bool:
        return self._held is not None

    def feed(self, frame: Json) -> None:
        kind, turn = frame.get("type"), self.turn
        if self._awaits_summary and kind != "system":
            self._announce_compaction(frame, turn)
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
            case "rate_limit_event":
                self._plan_usage(frame["rate_limit_info"], turn)
            case "command_lifecycle" if frame["state"] == "started":
                turn.has_read(self._steered.get(frame["command_uuid"]))
            case "command_lifecycle" if frame["state"] in ("cancelled", "discarded"):
                # A prompt that is interrupted before its turn gets no result.
                if frame["command_uuid"] in self.unanswered and not self._compacted:
                    turn.cancel()

    def _stream_event(self, event: Json, turn: TurnState) -> None:
        match event:
            case {"delta": {"type": "text_delta", "text": text}}:
                self._streamed_id = self._message_id
                turn.say(f"{self._message_id}.{event['index']}", text)
            case {"delta": {"type": "thinking_delta", "thinking": text}}:
                turn.think(f"{self._message_id}.{event['index']}", text)
            case {"type": "message_start", "message": message}:
                self._message_id = message["id"]
                self.tracker.count(self._message_id, message.get("usage") or {}, turn)
            case {"type": "message_delta", "usage": usage}:
                self.tracker.measure(usage)
                self.tracker.count(self._message_id, usage, turn)

    def _assistant(self, frame: Json, turn: TurnState) -> None:
        message, parent = frame["message"], frame.get("parent_tool_use_id")
        if frame.get("error") or frame.get("is_api_error_message"):
            self._api_error = self._api_error if parent else frame
            return
        if message.get("model") == "<synthetic>" and not parent:
            self._notice = _text(message["content"])
            return
        self.tracker.count(message["id"], message.get("usage") or {}, turn)
        if not parent:
            self.tracker.measure(message.get("usage") or {})
        # After a broken stream the CLI asks again, and gets the reply in one piece.
        unstreamed = not (parent or self.compacting or message["id"] == self._streamed_id)
        for block in message["content"]:
            match block:
                case {"type": "tool_use", "name": name} if name in PLAN_TOOLS and not parent:
                    self._plan_calls[block["id"]] = block
                case {"type": "tool_use", "name": name, "input": arguments}:
                    turn.show(block["id"], tools.describe(name, arguments, self._folder), parent)
                case {"type": "text", "text": text} if unstreamed:
                    turn.say(frame["uuid"], text)

    def _tool_results(self, frame: Json, turn: TurnState) -> None:
        details = frame.get("tool_use_result")
        for block in _blocks(frame["message"]["content"]):
            item, failed = block.get("tool_use_id", ""), bool(block.get("is_error"))
            if (call := self._plan_calls.pop(item, None)) and not (failed or turn.over):
                turn.emit(Planned(self._plan.after(call["name"], call["input"], details)))
            elif (tool := turn.running_tools.get(item)) and self.background.carries_on(item):
                turn.show(item, evolve(tool, output="Running in the background."))
            elif tool:
                tool = evolve(tool, diff=tools.applied_diff(tool, details, self._folder))
                turn.show(item, display.finished(tool, _text(block.get("content")), failed=failed))

    def _system(self, frame: Json, turn: TurnState) -> None:
        match frame.get("subtype"):
            case "init":
                self._begin_subturn(frame, turn)
            case "background_tasks_changed":
                self.background.listed(frame["tasks"], turn)
            case "task_started":
                self.background.started(frame, turn)
            case "task_progress":
                self.background.progressed(frame, turn)
            case "task_notification":
                self.background.ended(frame)
            case "session_state_changed" if frame["state"] == "idle":
                self._idle(turn)
            case "api_retry":
                turn.wait_to_retry(_wait_text(self._endpoint.provider, frame))
            case "compact_boundary":
                self._awaits_summary, self._compacted, self.tracker.context_used = True, True, None
            case "status" if frame.get("compact_result") == "failed":
                self.compaction_error = frame.get("compact_error", "")
            case "permission_denied":
                turn.deny(tools.plain_name(frame["tool_name"]))
            case "informational" if frame.get("level") == "warning" and not turn.over:
                turn.emit(Notice(frame["content"]))

    def _begin_subturn(self, init: Json, turn: TurnState) -> None:
        """Note that the CLI begins to answer a message, or the end of a background task."""
        self.model, self.session_id = init["model"], init["session_id"]
        self._held, self._api_error = None, {}
        turn.only_commands_left.clear()
        for server in init.get("mcp_servers", []):
            if server["status"] == "failed":
                turn.warn(f"The MCP server {server['name']} did not start.")

    def _plan_usage(self, info: Json, turn: TurnState) -> None:
        if info.get("isUsingOverage"):
            self._quota.paying_extra(turn, info.get("resetsAt"))
        elif info["status"] == "allowed_warning":
            window, share = info.get("rateLimitType", ""), info.get("utilization")
            self._quota.nearly_used(turn, window, share, info.get("resetsAt"))

    def _announce_compaction(self, following: Json, turn: TurnState) -> None:
        self._awaits_summary = False
        text = _text(following["message"]["content"]) if following["type"] == "user" else ""
        summary = found[1] if (found := _SUMMARY.search(text)) else text
        turn.emit(Compacted(summary.strip()))

    def _result(self, frame: Json, turn: TurnState) -> None:
        self.tracker.settle(frame, turn)
        for denial in frame.get("permission_denials") or []:
            turn.deny(tools.plain_name(denial["tool_name"]))
        # A turn that the CLI began by itself may have been under way when our message came.
        answered = set(
            frame.get("user_message_uuids") or (() if frame.get("origin") else self.unanswered)
        )
        ours = answered & self.unanswered
        self.unanswered -= answered
        if self.unanswered and not (ours and frame["is_error"]):
            return
        if self.background.involved is turn and not frame["is_error"]:
            # Its background work belongs to the turn: its permissions, its time and its cost.
            # Even a task that has ended may still be owed an answer, so only `idle` can tell.
            self._held = frame
        else:
            self._end(frame, turn)

    def _idle(self, turn: TurnState) -> None:
        if self._held is None or self.background.has_subagents:
            return
        if turn.stop.is_set():
            turn.cancel()
        elif turn.waits_for_commands and self.background.begun_by(turn):
            turn.only_commands_left.set()
        else:
            self._end(self._held, turn)

    def _end(self, result: Json, turn: TurnState) -> None:
        self._held = None
        text = result.get("result") or "; ".join(result.get("errors") or [])
        if self.compacting and self._compacted:
            turn.complete()
        elif self.compacting:
            turn.fail(failures.refused(_not_compacted(self.compaction_error or text)))
        elif str(result.get("terminal_reason")).startswith("aborted"):
            turn.cancel()
        elif result["is_error"]:
            text, status = text or result["subtype"], result.get("api_error_status")
            turn.fail(_failure_of(self._endpoint, self._api_error, text, status))
        elif text and not (result["num_turns"] or turn.usage.tokens):
            if text.startswith("Shell command permission check failed"):
                turn.deny("Bash")
                text += " Allow it with `allowed-tools` in the command's file."
            turn.fail(failures.refused(f"Claude Code did not send the prompt. {text}"))
        else:
            turn.say(result["uuid"], self._notice)
            turn.text = text
            turn.complete()


def _not_compacted(cause: str) -> str:
    if not cause or "no assistant message" in cause:
        return EMPTY_SUMMARY
    return f"Nothing was compacted. {cause}"


def _blocks(content: str | list[Json] | None) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _text(content: str | list[Json] | None) -> str:
    return "\n".join(block.get("text", f"[{block['type']}]") for block in _blocks(content))


def _failure_of(endpoint: Endpoint, error: Json, text: str, status: int | None) -> Failure:
    """A failed request, from the `assistant` frame that reported it and the result's text."""
    match error:
        case {"api_error": "usage_limit_reached"}:
            details = error.get("api_error_params") or {}
            resets_at = (details.get("rate_limit_info") or {}).get("resetsAt")
            one_model = details.get("limit_kind") == "model"
            return failures.usage_limit(endpoint, text, resets_at, one_model=one_model)
        case {"api_error": "no_credential"}:
            return Failure(
                FailureKind.AUTH, f"Claude Code is not logged in. {endpoint.how_to_sign_in}"
            )
        case {"api_error": "connection_failed"}:
            return failures.unreachable(endpoint, text)
        case {"error": "server_error"} if status is None:  # The reply broke off, or never came.
            return failures.unreachable(endpoint, text)
        case _ if error.get("error") == "billing_error" or _SPENDING_CAP.search(text):
            return failures.no_credit(endpoint, text, status)
    text = text.replace("Please run /login", "").strip(" ·")
    return failures.http_error(endpoint, text, status)


def _wait_text(provider: str, retry: Json) -> str:
    status = retry.get("error_status")
    cause = f"answered HTTP {status}" if status else "cannot be reached"
    seconds = max(round(retry["retry_delay_ms"] / 1000), 1)
    return f"{provider} {cause}. Trying again in {seconds} s."

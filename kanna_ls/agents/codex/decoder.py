"""Codex's notifications as the events of a turn."""

import asyncio
import re
from pathlib import Path
from uuid import uuid4

from kanna_ls.agents import display
from kanna_ls.agents.codex import errors, tools
from kanna_ls.agents.codex.background import CodexBackground
from kanna_ls.agents.endpoint import Endpoint
from kanna_ls.agents.interface import Compacted, ContextMeasured, Notice, Planned
from kanna_ls.agents.quota_warnings import QuotaWarner
from kanna_ls.agents.turn_state import TurnState
from kanna_ls.jsonrpc import Json
from kanna_ls.model.turn import Choice, QuestionItem, Usage

_FORBIDDEN = re.compile(r"tools::router: .*?`(?P<command>.*?)` rejected: (?P<reason>[^\\\"]*)")


class CodexDecoder:
    def __init__(self, folder: Path, endpoint: Endpoint, quota: QuotaWarner) -> None:
        # Codex's own turn in progress, by thread. Subagents have threads of their own.
        self.active: dict[str, str] = {}
        self.background = CodexBackground()
        # Set at every change that may bring the turn nearer to its end.
        self.changed = asyncio.Event()
        self._folder = folder
        self._endpoint = endpoint
        self._quota = quota
        self._totals: dict[str, int] = {}
        self._failed_servers: set[str] = set()
        self.begin("", TurnState.none())

    def begin(self, thread: str, turn: TurnState) -> None:
        self.turn = turn
        self.thread = thread
        self.compacted = False
        # The thread has recorded the prompt.
        self.took_prompt = False
        # How Codex's latest turn on the thread ended. Ours may take several of them.
        self.ending: Json | None = None
        # What the model has asked without waiting for an answer.
        self.questions: list[tuple[QuestionItem, ...]] = []
        self._windows = errors.QuotaWindows()
        self._streamed: set[str] = set()
        # The threads whose requests are counted as soon as they end.
        self._counted: set[str] = set()

    def feed(self, method: str, params: Json) -> None:
        thread, turn = params.get("threadId") or "", self.turn
        ours = thread == self.thread
        match method:
            case "item/agentMessage/delta" if ours:
                self._streamed.add(params["itemId"])
                turn.say(params["itemId"], params["delta"])
            case "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta" if ours:
                turn.think(params["itemId"], params["delta"])
            case "item/reasoning/summaryPartAdded" if ours and params["summaryIndex"]:
                turn.think(params["itemId"], "\n\n")
            case "item/started":
                self._started(params["item"], thread)
            case "item/completed":
                self._completed(params["item"], thread)
                self.changed.set()
            case "item/commandExecution/terminalInteraction":
                self.background.command_polled(params["itemId"])
            case "rawResponse/completed" if params.get("usage"):
                self._counted.add(thread)
                self._spend(params["usage"])
            case "thread/tokenUsage/updated":
                self._count(thread, params["tokenUsage"])
            case "turn/plan/updated" if ours and not turn.over:
                steps = (display.plan_step(each["step"], each["status"]) for each in params["plan"])
                turn.emit(Planned(tuple(steps)))
            case "turn/started":
                self.active[thread] = params["turn"]["id"]
                self.background.subagent_works(thread, "", turn)
            case "turn/completed":
                self.active.pop(thread, None)
                self.background.subagent_ended(thread, params["turn"], turn)
                self.ending = params["turn"] if ours else self.ending
                self.changed.set()
            case _:
                self._feed_status(method, params)

    def _feed_status(self, method: str, params: Json) -> None:
        turn = self.turn
        match method:
            case "error" if params["willRetry"]:
                turn.wait_to_retry(errors.wait_text(self._endpoint.provider, params["error"]))
            case "account/rateLimits/updated":
                self._windows.update(params["rateLimits"])
            case "warning":
                turn.warn(f"Codex: {params['message']}")
            case "model/rerouted" if not turn.over:
                text = f"Codex changed the model from {params['fromModel']} to {params['toModel']}."
                turn.warn(text)
                turn.emit(Notice(text))
            case "mcpServer/startupStatus/updated" if params["status"] == "failed":
                self._failed_servers.add(params["name"])
            case "mcpServer/startupStatus/updated" if params["status"] == "ready":
                self._failed_servers.discard(params["name"])

    def fail(self, error: Json) -> None:
        self.turn.fail(errors.failure_of(self._endpoint, error, self._windows))

    def complete(self) -> None:
        self.background.parent_speaks()
        for name in sorted(self._failed_servers):
            self.turn.warn(f"The MCP server {name} did not start.")
        self._windows.warn(self._quota, self.turn)
        self.turn.complete()

    def logged(self, line: str) -> None:
        """Show a command that the user's rules forbid, which appears only in Codex's log."""
        if found := _FORBIDDEN.search(line):
            tool = display.finished(tools.shell(found["command"]), found["reason"], failed=True)
            self.turn.show(str(uuid4()), tool)
            self.turn.deny(tool.name)

    def _started(self, item: Json, thread: str) -> None:
        parent = self.background.parent_of(thread)
        match item:
            case {"type": "userMessage"} if thread == self.thread:
                self.took_prompt = True
                for part in item["content"]:
                    self.turn.has_read(part.get("text"))
            case {"type": "agentMessage"} if thread == self.thread:
                self.background.parent_speaks()
            case {"type": "subAgentActivity", "kind": "started"}:
                self.background.subagent_started(item, parent, self.turn)
            case _ if tool := tools.describe(item, self._folder):
                self.turn.show(item["id"], tool, parent)
                self.background.subagent_works(thread, tool.title, self.turn)
                if item["type"] == "commandExecution":
                    self.background.command_started(item["id"], tool, thread, self.turn)

    def _completed(self, item: Json, thread: str) -> None:
        turn, ours = self.turn, thread == self.thread
        match item:
            case {"type": "agentMessage", "questions": [_, *_] as questions} if ours:
                turn.acted = True
                self.questions.append(tuple(map(_question, enumerate(questions, 1))))
            case {"type": "agentMessage", "text": text} if ours:
                if item["id"] not in self._streamed:
                    turn.say(item["id"], text)
                turn.text = text or turn.text
            case {"type": "agentMessage", "text": text}:
                self.background.subagent_said(thread, text)
            case {"type": "contextCompaction"} if ours:
                self.compacted = True
                turn.emit(Compacted(""))
            case {"type": kind} if kind != "subAgentActivity" and item["id"] in turn.running_tools:
                tool = tools.describe(item, self._folder) or turn.running_tools[item["id"]]
                turn.show(item["id"], tools.finished(tool, item))
                command = self.background.commands.get(item["id"])
                if ours and not (command and command.detached):
                    self.background.parent_goes_on()
        self.background.command_ended(item)

    def _spend(self, request: Json) -> None:
        self.turn.spend(self.turn.usage + Usage(request["inputTokens"], request["outputTokens"]))

    def _count(self, thread: str, usage: Json) -> None:
        last, total = usage["last"], usage["total"]["totalTokens"]
        # The figures of one request are told again on a resume, an error and a compaction.
        fresh = thread in self.active and total != self._totals.get(thread)
        self._totals[thread] = total
        if fresh and thread not in self._counted:  # A resumed thread has no raw events.
            self._spend(last)
        if thread == self.thread:
            self.turn.emit(ContextMeasured(last["totalTokens"], usage.get("modelContextWindow")))


def _question(numbered: tuple[int, Json]) -> QuestionItem:
    number, question = numbered
    choices = tuple(map(Choice, question.get("options") or ()))
    return QuestionItem(str(number), question["title"], choices, free_text=True)

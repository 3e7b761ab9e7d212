"""Codex's notifications as the events and the ending of a turn."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from uuid import uuid4

from kanna_ls.agents import display
from kanna_ls.agents.codex import tools
from kanna_ls.agents.endpoint import Endpoint
from kanna_ls.agents.interface import Compacted, ContextMeasured
from kanna_ls.agents.turn import Turn
from kanna_ls.model.turn import Usage

Json = Mapping[str, Any]

_STATUSES = {
    "unauthorized": 401,
    "modelNotFound": 404,
    "rateLimitExceeded": 429,
    "usageLimitExceeded": 429,
    "internalServerError": 500,
    "serverOverloaded": 503,
}
_FORBIDDEN = re.compile(r"tools::router: .*?`(?P<command>.*?)` rejected: (?P<reason>[^\\\"]*)")


class Decoder:
    def __init__(self, project: Path, endpoint: Endpoint) -> None:
        self.turn = Turn.none()
        self.window: int | None = None
        # The turn in progress by thread. Subagents have threads of their own.
        self.active: dict[str, str] = {}
        # The items of the commands that are running, whichever turn started them.
        self.commands: set[str] = set()
        self._project = project
        self._endpoint = endpoint
        self._totals: dict[str, int] = {}
        self.expect("", self.turn)

    def expect(self, thread: str, turn: Turn) -> None:
        self.turn = turn
        self.threads = {thread}
        self.compacted = False
        # How the thread's own turn ended, while its subagents are still at work.
        self.held: Json | None = None
        self._thread = thread
        self._streamed: set[str] = set()

    def feed(self, method: str, params: Json) -> None:
        thread = params.get("threadId", "")
        match method:
            case "item/agentMessage/delta" if thread == self._thread:
                self._streamed.add(params["itemId"])
                self.turn.say(params["itemId"], params["delta"])
            case "item/started":
                self._started(params["item"])
            case "item/completed":
                self._completed(params["item"], ours=thread == self._thread)
            case "thread/tokenUsage/updated":
                self._count(thread, params["tokenUsage"])
            case "turn/started":
                self.active[thread] = params["turn"]["id"]
                self.threads.add(thread)
            case "turn/completed":
                self._left(thread, params["turn"])

    def logged(self, line: str) -> None:
        """A command that the user's own rules forbid shows nowhere but in Codex's log."""
        if found := _FORBIDDEN.search(line):
            tool = display.finished(tools.shell(found["command"]), found["reason"], failed=True)
            self.turn.show(str(uuid4()), tool)
            self.turn.deny(tool.name)

    def _started(self, item: Json) -> None:
        if item["type"] == "commandExecution":
            self.commands.add(item["id"])
        if tool := tools.describe(item, self._project):
            self.turn.show(item["id"], tool)

    def _completed(self, item: Json, *, ours: bool) -> None:
        self.commands.discard(item["id"])
        match item["type"]:
            case "agentMessage" if ours:
                if item["id"] not in self._streamed:
                    self.turn.say(item["id"], item["text"])
                self.turn.text = item["text"] or self.turn.text
            case "contextCompaction" if ours:
                self.compacted = True
                self.turn.emit(Compacted("", automatic=True))
            case _ if item["id"] in self.turn.running_tools:
                tool = tools.describe(item, self._project) or self.turn.running_tools[item["id"]]
                self.turn.show(item["id"], tools.finished(tool, item))

    def _count(self, thread: str, usage: Json) -> None:
        last, total = usage["last"], usage["total"]["totalTokens"]
        # The figures of one request are told again on a resume, an error and a compaction.
        fresh = thread in self.active and total != self._totals.get(thread)
        self._totals[thread] = total
        if fresh:
            self.turn.usage += Usage(last["inputTokens"], last["outputTokens"])
        if thread == self._thread:
            self.window = usage.get("modelContextWindow")
            self.turn.emit(ContextMeasured(last["totalTokens"], self.window))

    def _left(self, thread: str, ending: Json) -> None:
        self.active.pop(thread, None)
        if thread == self._thread:
            self.held = ending
        # A subagent's work belongs to this turn: its permissions, its time and its cost.
        if self.held and not (self.active and self.held["status"] == "completed"):
            self._end(self.held)

    def _end(self, ending: Json) -> None:
        if ending["status"] == "failed":
            self._fail(ending["error"])
        elif ending["status"] == "interrupted" or self.turn.stop.is_set():
            self.turn.end("cancelled")
        else:
            self.turn.end("completed")

    def _fail(self, error: Json) -> None:
        message, cause = error["message"], error.get("codexErrorInfo")
        if cause == {"httpConnectionFailed": {"httpStatusCode": None}}:
            self.turn.end("failed", self._endpoint.explain_no_answer(message), no_answer=True)
        else:
            self.turn.end("failed", self._endpoint.explain(message, _http_status(cause)))


def _http_status(cause: Json | str | None) -> int | None:
    if isinstance(cause, Mapping):
        return next((details.get("httpStatusCode") for details in cause.values()), None)
    return _STATUSES.get(cause or "")

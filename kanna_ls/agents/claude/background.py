"""Claude Code's subagents and background commands, and the tool calls that stand for them."""

from attrs import define, evolve

from kanna_ls.agents import display
from kanna_ls.agents.turn_state import TurnState
from kanna_ls.jsonrpc import Json
from kanna_ls.model.chat import ToolUse

_SUBAGENTS = ("local_agent", "local_workflow")


@define
class _Task:
    turn: TurnState
    item: str = ""
    tool: ToolUse | None = None
    # False for a call that is simply waited for. Its result tells how it ended.
    detached: bool = False


class ClaudeBackground:
    def __init__(self) -> None:
        # The type of each task that runs in the background, by its id.
        self.running: dict[str, str] = {}
        # The latest turn that had anything to do with such a task.
        self.involved: TurnState | None = None
        self._tasks: dict[str, _Task] = {}

    @property
    def has_subagents(self) -> bool:
        return any(kind in _SUBAGENTS for kind in self.running.values())

    def begun_by(self, turn: TurnState) -> list[str]:
        tasks = self._tasks
        return [each for each in self.running if each in tasks and tasks[each].turn is turn]

    def carries_on(self, item: str) -> bool:
        """Whether the call's work goes on in the background after its result."""
        return any(task.item == item and task.detached for task in self._tasks.values())

    def listed(self, tasks: list[Json], turn: TurnState) -> None:
        self.running = {each["task_id"]: each["task_type"] for each in tasks}
        for task_id in self.running:
            task = self._tasks.setdefault(task_id, _Task(turn))
            task.detached = True
            if task.turn is turn:
                self.involved = turn

    def started(self, frame: Json, turn: TurnState) -> None:
        task = self._tasks.setdefault(frame["task_id"], _Task(turn))
        task.item = frame.get("tool_use_id") or ""
        task.tool = turn.running_tools.get(task.item)

    def progressed(self, frame: Json, turn: TurnState) -> None:
        item = frame.get("tool_use_id") or ""
        if tool := turn.running_tools.get(item):
            turn.show(item, evolve(tool, output=frame.get("summary") or frame["description"]))

    def ended(self, frame: Json) -> None:
        task = self._tasks.pop(frame["task_id"], None)
        if not (task and task.detached and task.tool):
            return
        report = "Stopped." if frame["status"] == "stopped" else frame.get("summary") or ""
        tool = display.finished(task.tool, report, failed=frame["status"] != "completed")
        task.turn.show_ended(task.item, tool)
        if frame["status"] == "failed" and not task.turn.over:
            task.turn.warn(display.failed_in_background(tool))

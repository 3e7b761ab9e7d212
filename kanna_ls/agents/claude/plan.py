"""The to-do list that Claude Code keeps through its tools."""

from kanna_ls.agents.wire.lines import Json
from kanna_ls.model.turn import PlanStep, StepStatus

PLAN_TOOLS = ("TodoWrite", "TaskCreate", "TaskUpdate")

_STATUSES: dict[str, StepStatus] = {"in_progress": "running", "completed": "completed"}


class Plan:
    def __init__(self) -> None:
        self._steps: dict[str, PlanStep] = {}

    def after(self, name: str, arguments: Json, result: object) -> tuple[PlanStep, ...]:
        """The plan once this call has succeeded."""
        match name, arguments, result:
            case "TodoWrite", {"todos": todos}, _:
                self._steps = {
                    str(number): PlanStep(each["content"], _status(each))
                    for number, each in enumerate(todos)
                }
            case "TaskCreate", _, {"task": {"id": key, "subject": subject}}:
                self._steps[key] = PlanStep(subject, "pending")
            case "TaskUpdate", {"taskId": key, "status": "deleted"}, _:
                self._steps.pop(key, None)
            case "TaskUpdate", {"taskId": key}, _:
                # A step from before a resume is known by its number alone.
                old = self._steps.get(key, PlanStep(f"Task {key}", "pending"))
                status = _status(arguments) if "status" in arguments else old.status
                self._steps[key] = PlanStep(arguments.get("subject") or old.text, status)
        return tuple(self._steps.values())


def _status(step: Json) -> StepStatus:
    return _STATUSES.get(step["status"], "pending")

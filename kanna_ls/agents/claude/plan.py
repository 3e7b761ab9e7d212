"""The to-do list that Claude Code keeps through its tools."""

from attrs import evolve

from kanna_ls.agents import display
from kanna_ls.jsonrpc import Json
from kanna_ls.model.turn import PlanStep

PLAN_TOOLS = ("TodoWrite", "TaskCreate", "TaskUpdate")


class Plan:
    def __init__(self) -> None:
        self._steps: dict[str, PlanStep] = {}

    def after(self, name: str, arguments: Json, result: object) -> tuple[PlanStep, ...]:
        """The plan once this call has succeeded."""
        match name, arguments, result:
            case "TodoWrite", {"todos": todos}, _:
                self._steps = {
                    str(number): display.plan_step(each["content"], each["status"])
                    for number, each in enumerate(todos)
                }
            case "TaskCreate", _, {"task": {"id": key, "subject": subject}}:
                self._steps[key] = PlanStep(subject, "pending")
            case "TaskUpdate", {"taskId": key, "status": "deleted"}, _:
                self._steps.pop(key, None)
            case "TaskUpdate", {"taskId": key}, _:
                # A step from before a resume is known by its number alone.
                old = self._steps.get(key, PlanStep(f"Task {key}", "pending"))
                text, status = arguments.get("subject") or old.text, arguments.get("status")
                self._steps[key] = (
                    display.plan_step(text, status) if status else evolve(old, text=text)
                )
        return tuple(self._steps.values())

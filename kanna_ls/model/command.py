"""An entry of the `/` picker."""

from pathlib import Path
from typing import Literal

from attrs import frozen


@frozen
class Command:
    name: str  # without the slash
    description: str
    argument_hint: str | None
    source: Literal["builtin", "user", "project", "plugin"]
    kind: Literal["builtin", "command", "skill"]
    path: Path | None = None
    aliases: tuple[str, ...] = ()
    # False for what an untrusted project brings.
    available: bool = True
    # The body holds $1 to $9, which Claude Code and Codex count differently.
    uses_positions: bool = False
    # One of them is in code, where it is more likely awk's or a shell's.
    has_position_in_code: bool = False
    # Why its file cannot be used, with the file's name.
    problem: str | None = None


def _built_in(name: str, description: str, argument_hint: str | None = None) -> Command:
    return Command(name, description, argument_hint, "builtin", "builtin")


BUILT_INS = (
    _built_in("clear", "Start the model afresh; the transcript stays"),
    _built_in("compact", "Summarise the chat to free up context", "[focus]"),
    _built_in(
        "cron",
        "Run an instruction on a schedule",
        "<instruction> <inline|spawn> <schedule> [options]",
    ),
)
# Unlike those, each of the rest makes way for a skill or a command of its name.
TASK = _built_in("task", "Hand off work, and review its change later", "<text> [options]")
# The host answers these itself, at once.
CHAT_COMMANDS = (
    _built_in("cost", "Show the tokens and money that this chat has used"),
    _built_in("diff", "Show this chat's latest change", "[change]"),
    _built_in("effort", "Show or set how hard the model thinks", "[level]"),
    _built_in("help", "List the commands, or explain one", "[command]"),
    _built_in("model", "Show or set the model", "[name]"),
    _built_in("permissions", "Show or set what the agent may do unasked", "[read|ask|edit|auto]"),
    _built_in("provider", "Show or set the agent", "[name]"),
    _built_in("undo", "Take this chat's latest change out of your files", "[change]"),
)
SETTINGS = ("provider", "model", "effort", "permissions")

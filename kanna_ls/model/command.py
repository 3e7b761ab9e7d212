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


BUILT_INS = (
    Command("clear", "Start the model afresh; the transcript stays", None, "builtin", "builtin"),
    Command("compact", "Summarise the chat to free up context", "[focus]", "builtin", "builtin"),
    Command(
        "cron",
        "Run an instruction on a schedule",
        "<instruction> <inline|spawn> <schedule> [options]",
        "builtin",
        "builtin",
    ),
)
# Unlike those, it makes way for a skill or a command of its name.
TASK = Command(
    "task", "Hand off work, and review its change later", "<text> [options]", "builtin", "builtin"
)

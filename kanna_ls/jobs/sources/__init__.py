"""What makes a fire: the clock, the lines of a script, or the end of the last run."""

from typing import Protocol


class FireSource(Protocol):
    """Something that submits fires to the dispatcher. It makes no runs of its own."""

    async def run(self) -> None:
        """Submit fires until cancelled. If this ends by itself, the host is replaced."""

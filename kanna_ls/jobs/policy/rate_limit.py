"""How fast a monitor may start turns."""

from collections.abc import Sequence
from datetime import datetime, timedelta

TURNS_AN_HOUR = 30
HOUR = timedelta(hours=1)
_RECENT = timedelta(minutes=5)
_FREE_TURNS = 3
_LONGEST_PAUSE = timedelta(minutes=1)


def pause_after(turns: Sequence[datetime], now: datetime) -> timedelta:
    """Return how long lines gather after a turn. It doubles while they keep coming."""
    beyond = sum(now - each < _RECENT for each in turns) - _FREE_TURNS
    return min(timedelta(seconds=2 << beyond), _LONGEST_PAUSE) if beyond >= 0 else timedelta(0)


def is_too_fast(turns: Sequence[datetime], now: datetime) -> bool:
    return sum(now - each < HOUR for each in turns) >= TURNS_AN_HOUR

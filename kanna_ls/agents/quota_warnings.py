"""Warnings that a subscription is running out."""

import time
from datetime import timedelta

from kanna_ls.agents.interface import Notice
from kanna_ls.agents.turn_state import TurnState
from kanna_ls.syntax.messages import duration_words


class QuotaWarner:
    """Warns of one provider's quota, once a window however many sessions report it."""

    def __init__(self, provider: str) -> None:
        self._provider = provider
        # By subject: the end of the window in which it was told, in Unix seconds.
        self._told: dict[str, float] = {}

    def nearly_used(
        self, turn: TurnState, window: str, share: float | None, resets_at: float | None
    ) -> None:
        used = f"{share:.0%}" if share else "Most"
        self._tell(turn, window, f"{used} of the plan of {self._provider} is used.", resets_at)

    def paying_extra(self, turn: TurnState, resets_at: float | None) -> None:
        text = f"The plan of {self._provider} is used up, and paid extra usage has begun."
        self._tell(turn, "extra", text, resets_at)

    def _tell(self, turn: TurnState, subject: str, text: str, resets_at: float | None) -> None:
        now = time.time()
        if turn.over or now < self._told.get(subject, 0):
            return
        self._told[subject] = resets_at or now + timedelta(days=1).total_seconds()
        if resets_at:
            minutes = max(round((resets_at - now) / 60), 1)
            text += f" It resets in {duration_words(timedelta(minutes=minutes))}."
        turn.warn(text)
        turn.emit(Notice(text))

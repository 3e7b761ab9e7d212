"""Durations and budgets, as options and `config.toml` write them."""

import re
from datetime import timedelta
from fractions import Fraction

from kanna_ls.model.limits import one_line
from kanna_ls.model.spec import UNLIMITED, Budget

# Far beyond any use, and far below what would overflow a date.
LONGEST = timedelta(days=36_500)

UNIT_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400}

# What people write for a unit. Months and years are absent, since they have no fixed length.
_SPOKEN_UNITS = {
    word: seconds
    for seconds, words in {
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3_600: "h hr hrs hour hours",
        86_400: "d day days",
        604_800: "w wk wks week weeks",
    }.items()
    for word in words.split()
}
_NUMBER = r"[0-9]{1,15}(?:\.[0-9]{1,6})?|\.[0-9]{1,6}"
_DURATION = re.compile(r"([0-9]+)([smhd])", re.IGNORECASE | re.ASCII)
_SPOKEN_PART = re.compile(rf"({_NUMBER}) ?([a-z]+) ?")
_BUDGET = re.compile(rf"({_NUMBER})(usd|[km]|[km]?tokens)")
_BUDGET_START = re.compile(r"[0-9]+\.?[0-9]*(?:us?|[km]?t[oken]*)?|no?|non")
_SPOKEN_COST = re.compile(rf"\$({_NUMBER})|({_NUMBER})(?:\$|dollars?)")
_TOKENS = {"t": 1, "k": 1_000, "m": 1_000_000}


class BadValue(ValueError):
    """An error in one cron field or option value. Whoever catches it knows the span."""

    def __init__(
        self, message: str, correction: str | None = None, *, unfinished: bool = False
    ) -> None:
        super().__init__(message)
        self.message = message
        self.correction = correction
        self.unfinished = unfinished


def parse_duration(text: str) -> timedelta:
    """Read `90s`, `5m`, `2h` or `7d`. Raises `BadValue`."""
    shown = one_line(text, 40)
    match = _DURATION.fullmatch(text.strip())
    if not match:
        message = f"“{shown}” is not a duration — use a whole number and s, m, h or d"
        raise BadValue(
            message, respell_duration(text), unfinished=text.isascii() and text.isdigit()
        )
    seconds = whole_number(match[1]) * UNIT_SECONDS[match[2].lower()]
    if seconds == 0:
        raise BadValue(f"the duration “{shown}” must be more than zero")
    if seconds > LONGEST.total_seconds():
        raise BadValue(f"the duration “{shown}” is longer than 100 years")
    return timedelta(seconds=seconds)


def respell_duration(text: str, units: str = "smhd") -> str | None:
    """Write `5 minutes`, `1h30m` or `1.5h` with one of `units`. None unless that is certain."""
    spoken = " ".join(text.lower().split())
    seconds, position, smallest = Fraction(0), 0, UNIT_SECONDS["d"]
    while position < len(spoken):
        part = _SPOKEN_PART.match(spoken, position)
        if not part or part[2] not in _SPOKEN_UNITS:
            return None
        seconds += Fraction(part[1]) * _SPOKEN_UNITS[part[2]]
        smallest = min(smallest, _SPOKEN_UNITS[part[2]])
        position = part.end()
    if not 0 < seconds <= LONGEST.total_seconds() or seconds.denominator > 1:
        return None
    return length_text(int(seconds), "".join(it for it in units if UNIT_SECONDS[it] <= smallest))


def parse_budget(text: str, noun: str = "budget") -> Budget:
    """Read `2usd`, `500k`, `2Mtokens`, `800tokens` or `none`. Raises `BadValue`."""
    if (typed := text.strip().lower()) == "none":
        return UNLIMITED
    shown = one_line(text, 40)
    match = _BUDGET.fullmatch(typed)
    if not match:
        # `$2` is `2usd`, but a bare number could be either dollars or tokens.
        cost = _SPOKEN_COST.fullmatch(typed)
        raise BadValue(
            f"“{shown}” is not a {noun} — give dollars, as in 2usd, "
            "or tokens, as in 500k or 2Mtokens",
            f"{cost[1] or cost[2]}usd" if cost else None,
            unfinished=_BUDGET_START.fullmatch(text[:40].lower()) is not None,
        )
    if match[2] == "usd":
        budget = Budget(float(match[1]), "usd")
    else:
        budget = Budget(round(Fraction(match[1]) * _TOKENS[match[2][0]]), "tokens")
    if budget.amount == 0:
        raise BadValue(f"the {noun} “{shown}” must be more than zero")
    return budget


def whole_number(digits: str) -> int:
    """Like `int`, but absurd lengths, which `int` refuses, come out as merely too large."""
    digits = digits.lstrip("0")
    return int(digits or "0") if len(digits) <= 18 else 10**18


def length_text(seconds: int, units: str) -> str:
    """Write a length as `90m` does: in the largest of `units` that leaves a whole number."""
    unit = next(unit for unit in reversed(units) if seconds % UNIT_SECONDS[unit] == 0)
    return f"{seconds // UNIT_SECONDS[unit]}{unit}"

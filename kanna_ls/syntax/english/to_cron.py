"""Sets of times and days as cron fields."""

from collections.abc import Collection

from kanna_ls.syntax.describe import consecutive
from kanna_ls.syntax.english.clock import HOUR, AmbiguousPhrase


def time_fields(times: set[int], *, is_stepped: bool = False) -> str:
    hours, minutes = {t // HOUR for t in times}, {t // 60 % 60 for t in times}
    seconds = {t % 60 for t in times}
    if len(hours) * len(minutes) * len(seconds) != len(times):
        raise AmbiguousPhrase(
            "one set of cron fields cannot say those times, so they need several jobs"
        )
    write = _stepped_field if is_stepped else as_field
    fields = f"{write(minutes, 60)} {write(hours, 24)}"
    return fields if seconds == {0} else f"{write(seconds, 60)} {fields}"


def _stepped_field(values: Collection[int], size: int) -> str:
    first, *rest = ordered = sorted(values)
    step = rest[0] - first if rest else 0
    if step > 1 and ordered == list(range(0, size, step)) and size % step == 0:
        return f"*/{step}"
    if step > 1 and len(rest) > 1 and ordered == list(range(first, rest[-1] + 1, step)):
        return f"{first}-{rest[-1]}/{step}"
    return as_field(values, size)


def as_field(values: Collection[int], size: int) -> str:
    if len(values) == size:
        return "*"
    return ",".join(
        f"{run[0]}-{run[-1]}" if len(run) > 2 else ",".join(map(str, run))
        for run in consecutive(sorted(values))
    )

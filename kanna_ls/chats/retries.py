"""When to try again after an overload or a lost connection."""

from datetime import datetime, timedelta

from kanna_ls.model.turn import Failure, FailureKind
from kanna_ls.syntax.messages import duration_words

FIRST_PAUSE, LONGEST_PAUSE = timedelta(seconds=2), timedelta(seconds=30)


def is_new_outage(failure: Failure, try_took: timedelta) -> bool:
    """Whether the agent had been working well for a while, so that retries start anew."""
    return failure.acted and try_took > LONGEST_PAUSE


def pause_before_retry(
    failure: Failure, tries: int, failing_for: timedelta, patience: timedelta
) -> timedelta | None:
    """Return how long to wait after `tries` failures in a row, or None to give up."""
    if not failure.is_transient:
        return None
    pause = min(FIRST_PAUSE * (1 << min(tries - 1, 10)), LONGEST_PAUSE)
    return pause if failing_for + pause <= patience else None


def wait_words(failure: Failure, tries: int, next_try: datetime, patience: timedelta) -> str:
    is_unreachable = failure.kind is FailureKind.UNREACHABLE
    cause = "cannot be reached" if is_unreachable else "is overloaded or failing"
    return (
        f"The API {cause}. Trying again for {duration_words(patience)}: "
        f"try {tries + 1} at {next_try.astimezone():%H:%M:%S %Z}."
    )

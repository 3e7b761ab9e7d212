"""When a turn tries again."""

from datetime import timedelta

import pytest

from kanna_ls.chats.turn_runner import pause_before_retry
from kanna_ls.model.turn import Failure, FailureKind


@pytest.mark.parametrize(
    ("kind", "tries", "failing_for", "pause"),
    [
        ("overloaded", 1, 0, 2),
        ("unreachable", 3, 6, 8),
        ("overloaded", 500, 100, 30),
        ("overloaded", 9, 271, None),
        *((kind, 1, 0, None) for kind in ("limit", "auth", "credit", "refused", "crashed")),
    ],
)
def test_only_an_outage_is_retried_and_only_within_the_patience(kind, tries, failing_for, pause):
    failure, patience = Failure(FailureKind(kind), ""), timedelta(minutes=5)
    found = pause_before_retry(failure, tries, timedelta(seconds=failing_for), patience)
    assert found == (pause and timedelta(seconds=pause))

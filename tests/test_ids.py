"""Finding a thing by the start of its id."""

from types import SimpleNamespace

import pytest

from kanna_ls.model.errors import UserError
from kanna_ls.model.ids import find_by_id

RUNS = [SimpleNamespace(id=each) for each in ("run-ab", "run-abc", "run-x1", "run-x2")]


def find(typed):
    return find_by_id(
        typed, "run-", "run", lambda start: [each for each in RUNS if each.id.startswith(start)]
    )


@pytest.mark.parametrize(
    ("typed", "found"), [("run-ab", "run-ab"), ("abc", "run-abc"), (" RUN-X1\n", "run-x1")]
)
def test_an_id_is_typed_with_or_without_its_prefix(typed, found):
    assert find(typed).id == found


@pytest.mark.parametrize(
    ("typed", "reason", "words"),
    [
        ("x", "ambiguous", "could be run-x1 or run-x2"),
        ("z", "notFound", "no run “z”"),
        ("run-", "notFound", "no run"),
        (" ", "notFound", "no run"),
    ],
)
def test_a_start_that_fits_none_or_several_is_an_error(typed, reason, words):
    with pytest.raises(UserError, match=words) as caught:
        find(typed)
    assert (caught.value.reason, caught.value.field) == (reason, "runId")

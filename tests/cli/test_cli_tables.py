import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from kanna_ls.clients.tables import laid_out, table, wrapped

HEADER = ("ID", "STATUS", "RESULT")
RUN = ("cron-a1b2c3", "completed, needs attention", "Two of the bumps break the build on Linux")


@pytest.mark.parametrize(
    ("width", "expected"),
    [
        (
            82,
            ["cron-a1b2c3  completed, needs attention  Two of the bumps break the build on Linux"],
        ),
        (
            80,
            [
                "cron-a1b2c3  completed, needs attention  Two of the bumps break the build on",
                "                                         Linux",
            ],
        ),
        (
            50,
            [
                "cron-a1b2c3  completed, needs attention",
                "    Two of the bumps break the build on Linux",
            ],
        ),
        (
            30,
            [
                "cron-a1b2c3  completed, needs",
                "             attention",
                "    Two of the bumps break the",
                "    build on Linux",
            ],
        ),
    ],
)
def test_a_row_wraps_its_text_and_then_its_widest_columns(width, expected):
    assert laid_out([HEADER, RUN], width)[1].split("\n") == expected


cell = st.lists(st.sampled_from(["a", "failed", "cron-a1b2c3", "日本語"]), max_size=9).map(" ".join)


@settings(max_examples=50)
@given(st.lists(st.tuples(cell, cell, cell, cell), min_size=1, max_size=3), st.integers(40, 120))
def test_rows_fit_and_keep_every_word_whole(rows, width):
    for row, text in zip(rows, laid_out(rows, width), strict=True):
        assert sorted(text.split()) == sorted(" ".join(row).split())
        assert max(map(cell_len, text.split("\n"))) <= width


def test_a_button_or_a_command_stays_on_one_line():
    lines = wrapped("[Apply] [Open chat] or `kanna-ls stop`", 20, "  ").split("\n")
    assert lines == ["  [Apply]", "  [Open chat] or", "  `kanna-ls stop`"]


def test_a_pipe_gets_one_whole_line_for_a_row(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    assert table(HEADER, [RUN]).split("\n")[1:] == ["  ".join(RUN)]

import pytest

from kanna_ls.syntax.blocks import read_blocks
from kanna_ls.syntax.words import Span

FILE = """\
# Our jobs
/cron a spawn @daily

### nightly build
# Owned by the release team
/cron build it,
#### Steps
\\### not a separator
then look at
#42 spawn 0 3 * * *
# /cron the old way spawn @hourly

###
### only a comment
# nothing here
##########
  explain this:
# a heading
"""
MESSAGES = [
    (None, "/cron a spawn @daily"),
    (
        "nightly build",
        "/cron build it,\n#### Steps\n### not a separator\nthen look at\n#42 spawn 0 3 * * *",
    ),
    (None, "explain this:\n# a heading"),
]


@pytest.mark.parametrize(
    "saved",
    [
        FILE,
        FILE.rstrip(),
        f"\ufeff{FILE}",
        f"\n\n###\n\n{FILE}\n\n###",
        FILE.replace("\n", "\r\n"),
        FILE.replace("\n", "\r"),
        FILE.replace("\n", " \t\r\n"),
    ],
    ids=["clean", "no last newline", "BOM", "blank blocks", "CRLF", "CR", "trailing spaces"],
)
def test_a_file_reads_the_same_however_it_was_saved(saved):
    blocks = read_blocks(saved)
    assert [(block.name, block.text) for block in blocks] == MESSAGES
    assert [block.key for block in blocks[:2]] == ["/cron a spawn @daily", "nightly build"]
    for block in blocks:
        for offset, character in enumerate(block.text):
            if character != "\n":
                start, end = block.file_span(Span(offset, offset + 1))
                assert (saved[start:end], block.text_offset(start)) == (character, offset)


@pytest.mark.parametrize("text", ["", "\ufeff", "###", "# a\n\n### b\n \n"])
def test_a_file_may_hold_no_message(text):
    assert read_blocks(text) == []

"""Every `/cron` line that the docs show is one that the parser takes as they say."""

import re
import shlex
from itertools import pairwise
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from kanna_ls.jobs.policy import lifecycle, traits
from kanna_ls.jobs.service import TYPED
from kanna_ls.syntax.checked import checked_line
from kanna_ls.syntax.lints import lint
from kanna_ls.syntax.message import CronArm, CronError, parse_message
from kanna_ls.syntax.options import OPTIONS
from kanna_ls.syntax.recipes import ProjectCommands, recipes
from kanna_ls.syntax.schedule import SHORTCUTS, is_schedule
from kanna_ls.syntax.usage import CRON_HELP, SUBCOMMANDS
from tests.jobs.story import CHAT, START

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("spec/*.md"))]
# These name a form, as in `/cron pause` or `/cron pause <id>`, and nobody sends them.
FORM = re.compile(rf"/cron ((?:{'|'.join(SUBCOMMANDS)})( [<…].*| ID.*)?|[<…].*)")
# The docs' one deliberate mistake, outside the table of errors.
SLIP = "spwan"
NEEDED = {
    **dict.fromkeys(("on", "template", "trigger_timeout"), "trigger=date"),
    **dict.fromkeys(("base", "setup", "hosts"), "sandbox"),
    **dict.fromkeys(("rounds", "judges"), "verify=true"),
    "pr": "sandbox verify=true",
    **dict.fromkeys(("each", "issues", "followups"), "sandbox"),
    "open": "sandbox each=ls",
}

markdown = MarkdownIt("commonmark").enable("table")


def spans(token):
    return [child.content for child in token.children or () if child.type == "code_inline"]


def code_in(text):
    """Each span of inline code, and each line of a block."""
    for token in markdown.parse(text):
        yield from token.content.splitlines() if token.type == "fence" else spans(token)


def examples(text):
    for code in code_in(text):
        is_argument = re.search(r"""kanna-ls .*['"]/cron """, code)
        for line in shlex.split(code) if is_argument else [code.strip().removeprefix("> ")]:
            if line.startswith("/cron ") and not FORM.fullmatch(line):
                yield line


def grammar_table(heading):
    """The rows under a heading of spec/cron.md, as the spans of code in each cell."""
    section = (ROOT / "spec/cron.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    tokens, rows = markdown.parse(section), []
    for token, following in pairwise(tokens):
        if token.type == "tr_open" and following.type == "td_open":
            rows.append([])
        elif token.type == "td_open":
            rows[-1].append(spans(following))
    assert rows
    return rows


ERRORS = {line: fix[0] if fix else None for (line,), fix in grammar_table("Errors")}
TEXTS = {str(page.relative_to(ROOT)): page.read_text() for page in PAGES} | {"help": CRON_HELP}


def test_examples_are_found_wherever_they_stand():
    page = """\
Type `/cron a spawn
@daily`, or `/cron pause <id>`, or `/cron update`.

| Line |
|---|
| `/cron inline @daily trigger="b \\| c"` |

```sh
/cron d inline @daily
kanna-ls send --follow '/cron e inline @daily'  # a comment
```
"""
    assert list(examples(page)) == [
        "/cron a spawn @daily",
        '/cron inline @daily trigger="b | c"',
        "/cron d inline @daily",
        "/cron e inline @daily",
    ]


@pytest.mark.parametrize(
    ("page", "line"), [(page, line) for page, text in TEXTS.items() for line in examples(text)]
)
def test_an_example_is_valid_unless_it_shows_an_error(page, line):
    parsed = parse_message(line)
    if line in ERRORS or SLIP in line:
        assert isinstance(parsed, CronError)
        assert parsed.fix == ERRORS.get(line, line.replace(SLIP, "spawn"))
    else:
        assert not isinstance(parsed, CronError), f"{page}: {parsed.message}"


@pytest.mark.parametrize(
    "page", [page for page in TEXTS if not re.match("spec|docs/architecture", page)]
)
def test_no_example_of_the_manual_waits_for_an_approval(page):
    for line in examples(TEXTS[page]):
        if isinstance(parsed := parse_message(line), CronArm):
            job = lifecycle.new_job("cron-a", CHAT, checked_line(parsed), TYPED, START, "UTC")
            assert not traits.needs_model(job) or traits.permissions_of(job) in ("read", "auto"), (
                line
            )


def test_the_grammar_splits_lines_as_it_says():
    for (line,), (instruction,) in grammar_table("The instruction"):
        assert parse_message(line).spec.instruction == instruction


def test_the_grammar_reads_english_and_warns_as_it_says():
    for (phrase,), readings in grammar_table("Schedules in English"):
        fixes = parse_message(f"/cron a spawn {phrase}").fixes
        assert [fix.line for fix in fixes] == [f"/cron a spawn {each}" for each in readings]
    for (line,), _, fixed in grammar_table("Warnings"):
        assert [fix.line for fix in lint(line)[0].fixes[:1]] == [*fixed]


def test_the_grammar_lists_every_recipe():
    assert [name for (name,), _ in grammar_table("Recipes")] == list(recipes(ProjectCommands()))


def test_the_grammar_shows_valid_schedules_and_every_shortcut():
    shown = [schedule for schedules, _ in grammar_table("Schedules") for schedule in schedules]
    assert [each for each in shown if not is_schedule(each)] == []
    assert set(SHORTCUTS) <= set(shown)


def test_the_grammar_shows_every_option_with_a_valid_value():
    shown = [option for (option,), *_ in grammar_table("Options")]
    assert [option.partition("=")[0] for option in shown] == list(OPTIONS)
    for option in shown:
        mode = "spawn" if option.startswith(("retain", "each", "issues", "open")) else "inline"
        needed = NEEDED.get(option.partition("=")[0], "")
        parsed = parse_message(f"/cron look {mode} @daily {needed} {option}")
        assert not isinstance(parsed, CronError), parsed.message

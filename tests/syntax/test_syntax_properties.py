"""Seeded sweeps over lines that are nearly right, since random text stops at the first check."""

import random
import sys

from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from kanna_ls.model.spec import JobSpec, Mode
from kanna_ls.syntax.blocks import format_blocks, read_blocks
from kanna_ls.syntax.message import CronArm, CronError, parse_message
from kanna_ls.syntax.spec import apply_patch, check_spec, format_line, format_update
from tests.syntax.slips import AWKWARD, mangled_lines

# Not `st.text()`, which leaves out lone surrogates and takes seconds to set up.
ANY_TEXT = st.lists(st.integers(0, sys.maxunicode).map(chr) | st.sampled_from(AWKWARD)).map("".join)


@given(ANY_TEXT)
def test_any_text_parses(text):
    assert not hasattr(parse_message(f"/cron {text}"), "text")  # never a prompt
    assert parse_message(f"x{text}").text == f"x{text}"


def test_every_fix_parses_and_every_span_is_in_the_line():
    fixes = 0
    for line in mangled_lines(seed=1, count=2_000):
        message = parse_message(line)
        if isinstance(message, CronError):
            assert 0 <= message.span.start <= message.span.end <= len(line), line
            assert message.message.isprintable(), line
            fixes += bool(message.fix)
            assert not message.fix or [fix.line for fix in message.fixes] == [message.fix], line
            for fix in message.fixes:
                assert not isinstance(parse_message(fix.line), CronError), line
        elif isinstance(message, CronArm):
            assert parse_message(format_line(message.spec)).spec == message.spec, line
    assert fixes > 120


def awkward_specs(count):
    chance = random.Random(2)

    def text():
        return "".join(chance.choices(AWKWARD, k=chance.randint(1, 6))).strip() or "x"

    for _ in range(count):
        options = {name: text() for name in ("trigger", "model") if chance.random() < 0.5}
        instruction = "" if "trigger" in options and chance.random() < 0.2 else text()
        spec = JobSpec(instruction, chance.choice(list(Mode)), "every 5m", options)
        error = check_spec(spec)
        if error is None:
            yield spec
        else:
            assert "built-in" in error.message, spec


def test_a_formatted_job_parses_back():
    other = JobSpec("other", Mode.SPAWN, "@daily", {"runs": "3"})
    for spec in awkward_specs(1_500):
        assert parse_message(format_line(spec)).spec == spec
        assert apply_patch(other, parse_message(format_update("cron-a1b2", spec)).patch) == spec


def test_an_exported_file_reads_back():
    for spec in awkward_specs(1_000):
        lines = format_line(evolve(spec, instruction=f"a\n{spec.instruction}")).splitlines()
        line = "\n".join(each.rstrip() for each in lines)
        messages = [("first job", line), (None, line)]
        assert [(each.name, each.text) for each in read_blocks(format_blocks(messages))] == messages

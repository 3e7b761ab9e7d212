"""The grammar of a `/cron` line: arming, managing and updating."""

import re
from collections.abc import Container
from itertools import pairwise

from attrs import evolve, frozen

from kanna_ls.model.ids import JOB_PREFIX
from kanna_ls.model.limits import CRON_LINE_CHARS
from kanna_ls.model.spec import JobPatch, JobSpec, Mode
from kanna_ls.syntax import mode_fixes
from kanna_ls.syntax.contradictions import refuse_contradictions
from kanna_ls.syntax.errors import ParseError, begins, nearest, shown
from kanna_ls.syntax.option_words import (
    check_rules,
    read_option_changes,
    read_option_words,
    typed_value,
)
from kanna_ls.syntax.options import OPTIONS
from kanna_ls.syntax.schedule import looks_like_schedule, read_schedule
from kanna_ls.syntax.segments import (
    INSTRUCTION_OPTION,
    MODES,
    Layout,
    lay_out,
    option_name,
    split_options,
)
from kanna_ls.syntax.slash import built_in, slash_word
from kanna_ls.syntax.usage import SUBCOMMANDS
from kanna_ls.syntax.words import Span, Word, joined, span_of, unquote_instruction, unwrapped

_ALONE = ("help", "list")
WITH_ID = ("pause", "resume", "remove", "run")
_OTHER_NAMES = {
    **dict.fromkeys(("-h", "--help", "?"), "help"),
    **dict.fromkeys(("ls", "jobs", "status"), "list"),
    **dict.fromkeys(("rm", "del", "delete"), "remove"),
    "unpause": "resume",
    "edit": "update",
}
_UPDATE = re.compile(r"\s*+update\s++(\S++)", re.IGNORECASE)
_LINE_END = re.compile(r"[\r\n]")
_LIKE_ID = re.compile(rf"{JOB_PREFIX}\S*|(?=[a-z]*[0-9])[a-z0-9]{{4,8}}", re.IGNORECASE)


@frozen
class CronArm:
    spec: JobSpec
    layout: Layout


@frozen
class CronManage:
    # One of `SUBCOMMANDS`, other than `update`.
    subcommand: str
    # In lower case: a name, or the start of an id, with or without `cron-`.
    job: str | None = None
    job_span: Span | None = None


@frozen
class CronUpdate:
    job: str
    patch: JobPatch
    job_span: Span
    layout: Layout


def read_line(text: str, names: Container[str] = ()) -> CronArm | CronManage | CronUpdate:
    """Parse a text that opens with `/cron`. Raises `ParseError`."""
    start = command_of(text).end
    if job := updated_job(text, start, names):
        try:
            return _read_update(text, job)
        except ParseError as error:
            error.repairable = False  # a repair arms a new job
            raise
    layout = lay_out(text, start)
    _refuse_second_line(text, layout)
    if layout.mode is None and (manage := _read_manage(text, layout.words)):
        return manage
    spec = _read_spec(text, layout)
    refuse_contradictions(text, layout)
    return CronArm(spec, layout)


def command_of(text: str) -> Word:
    """Return the `/cron` or `/task` that opens a line. Raises `ParseError` if it is too long."""
    command = slash_word(text)
    assert command is not None  # no correction touches the first word
    if len(text) > CRON_LINE_CHARS:
        raise ParseError(too_long(len(text)), command.span, repairable=False)
    return command


def too_long(size: int) -> str:
    return (
        f"the line has {size:,} characters, and the limit is {CRON_LINE_CHARS:,}"
        " — put the instruction in a file or a skill, and name that"
    )


def updated_job(text: str, start: int, names: Container[str] = ()) -> Word | None:
    """The id or name in `/cron update …`. Before anything else, `update` opens an instruction."""
    if (match := _UPDATE.match(text, start)) is None:
        return None
    job = Word(match[1], match.start(1))
    if job.lower.startswith(JOB_PREFIX):
        return job
    # `/cron update deps spawn @weekly` is a whole job, whatever the other jobs are called.
    return job if job.lower in names and not lay_out(text, job.end).schedule else None


def lay_out_update(text: str, job: Word) -> Layout:
    """Like `lay_out`, but a schedule needs no mode before it."""
    layout = lay_out(text, job.end)
    return layout if layout.mode else Layout([], None, *split_options(layout.words))


def looks_like_id(word: str) -> bool:
    return _LIKE_ID.fullmatch(word) is not None


def check_instruction(instruction: str, has_trigger: bool, span: Span) -> None:
    if not instruction and not has_trigger:
        message = "missing instruction — say what to do before the mode, or give a trigger"
        raise ParseError(message, span, unfinished=True)
    if name := built_in(instruction):
        message = f"/{name} is a built-in, and cannot be a job's instruction"
        raise ParseError(message, span, repairable=False)


def second_line(text: str, words: list[Word]) -> Word | None:
    """The first of `words` that opens a `/cron` line of its own."""
    for before, word in pairwise(words):
        if word.lower == "/cron" and _LINE_END.search(text, before.end, word.start):
            return word
    return None


def _refuse_second_line(text: str, layout: Layout) -> None:
    # It would be valid: one job, with the whole first line in its instruction.
    if _LINE_END.search(text) and (word := second_line(text, layout.words)):
        raise ParseError(
            "a second /cron line starts here — send one at a time, "
            "or in a .kanna file put a line of ### between them",
            word.span,
            repairable=False,
        )


def _read_spec(text: str, layout: Layout) -> JobSpec:
    if layout.mode is None:
        raise mode_fixes.missing_mode(text, layout)
    if not layout.schedule:
        raise mode_fixes.missing_schedule(text, layout, layout.mode)
    mode, schedule = Mode(layout.mode.lower), _read_schedule(text, layout)
    options = read_option_words(layout.options)
    typed = joined(text, layout.head) if layout.head else None
    instruction = unquote_instruction(typed.text) if typed else ""
    check_instruction(instruction, "trigger" in options, (typed or layout.mode).span)
    spec = JobSpec(instruction, mode, schedule, options)
    check_rules(spec, layout.options)
    return spec


def _read_schedule(text: str, layout: Layout) -> str:
    typed = joined(text, layout.schedule)
    try:
        read_schedule(typed.text)
    except ParseError as error:
        error.move(typed.start)
        raise mode_fixes.bad_schedule(text, layout, error) from None
    return unwrapped(typed).text


def _read_manage(text: str, words: list[Word]) -> CronManage | None:
    """Read a subcommand. Returns None if the words are rather the start of an instruction."""
    if not words:
        return CronManage("help")
    verb, *rest = words
    if (name := verb.lower) in _ALONE and not rest:
        return CronManage(name)
    if name in WITH_ID and len(rest) == 1 and (job := unwrapped(rest[0])).text:
        return CronManage(name, job.lower, job.span)
    if error := _bad_subcommand(text, verb, rest):
        error.repairable = False
        raise error
    return None


def _bad_subcommand(text: str, verb: Word, rest: list[Word]) -> ParseError | None:
    name = verb.lower
    if name in SUBCOMMANDS and not rest:
        message = f"/cron {name} needs a job's id — /cron list shows them"
        return ParseError(message, verb.span, unfinished=True)
    if name in _ALONE and len(rest) == 1:
        return ParseError(f"/cron {name} takes nothing after it", rest[0].span, unfinished=True)
    if rest and not looks_like_id(rest[0].text):
        return None
    has_prefix = bool(rest) and rest[0].lower.startswith(JOB_PREFIX)
    if name in WITH_ID and has_prefix:
        return ParseError(f"/cron {name} takes one id and nothing else", span_of(rest[1:]))
    if name == "update" and len(rest) > 1 and looks_like_schedule(rest[1].text):
        job = rest[0]
        return ParseError(
            "/cron update needs an id with its cron-", job.span, JOB_PREFIX + job.text
        )
    if name in SUBCOMMANDS or (len(rest) > 1 and not has_prefix):
        return None
    meant = _OTHER_NAMES.get(name) or nearest(name, SUBCOMMANDS)
    if not (meant or has_prefix):
        return None
    return ParseError(
        f"unknown subcommand {shown(verb.text)} — use list, pause, resume, run, update or remove",
        verb.span,
        meant,
        # With a space after it, "lint" is more likely to open an instruction than to mean "list".
        unfinished=not rest and (begins(name, SUBCOMMANDS) or text.endswith(" ")),
    )


def _read_update(text: str, job: Word) -> CronUpdate:
    layout = lay_out_update(text, job)
    _refuse_second_line(text, layout)
    if layout.head:
        spec = _read_spec(text, layout)
        patch = JobPatch(spec.instruction, spec.mode, spec.schedule, spec.options, True)
    else:
        patch = _read_patch(text, job, layout)
    return CronUpdate(job.lower, patch, job.span, layout)


def _read_patch(text: str, job: Word, layout: Layout) -> JobPatch:
    if not layout.words:
        message = 'say what to change: a mode, a schedule, options or instruction="…"'
        raise ParseError(message, job.span, unfinished=True)
    if layout.mode is None and layout.schedule:
        _refuse_stray_words(layout.schedule)
    patch = JobPatch(
        mode=Mode(layout.mode.lower) if layout.mode else None,
        schedule=_read_schedule(text, layout) if layout.schedule else None,
        options=read_option_changes(
            [word for word in layout.options if option_name(word) != INSTRUCTION_OPTION]
        ),
    )
    for word in layout.options:
        if option_name(word) != INSTRUCTION_OPTION:
            continue
        if patch.instruction is not None or "=" not in word.text:
            message = 'give the instruction once, as instruction="…"'
            raise ParseError(message, word.span, unfinished=patch.instruction is None)
        instruction = typed_value(word).strip()
        # Whether the job has a trigger is known only once the patch is applied.
        check_instruction(instruction, True, word.span)
        patch = evolve(patch, instruction=instruction)
    return patch


def _refuse_stray_words(words: list[Word]) -> None:
    first = words[0]
    if looks_like_schedule(first.text) or nearest(first.text, ["every"]):
        return
    if error := mode_fixes.misspelt_mode(words):
        raise error
    half_written = len(words) == 1 and begins(
        first.text, [*MODES, *OPTIONS, INSTRUCTION_OPTION, "every", "at"]
    )
    raise ParseError(
        f"{shown(first.text)} is not a mode, a schedule or an option — "
        'change the instruction with instruction="…", or give a whole line',
        first.span,
        nearest(first.text, MODES) if len(words) == 1 else None,
        unfinished=half_written,
    )

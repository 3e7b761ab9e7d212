"""A job's fields as a line, and the checks for fields that were never typed as one."""

from collections.abc import Mapping

from attrs import evolve

from kanna_ls.model.errors import UserError
from kanna_ls.model.spec import JobPatch, JobSpec, Mode, TypedOptions
from kanna_ls.syntax.contradictions import repeating_phrase, schedule_contradiction
from kanna_ls.syntax.cron_line import CronArm, check_instruction, second_line, updated_job
from kanna_ls.syntax.errors import CronError, attempt, shown
from kanna_ls.syntax.message import parse_message
from kanna_ls.syntax.option_words import check_rules, read_option_words
from kanna_ls.syntax.options import OPTIONS
from kanna_ls.syntax.segments import MODES, lay_out
from kanna_ls.syntax.timetable import check_schedule
from kanna_ls.syntax.words import (
    NOWHERE,
    double_quoted,
    quote_value,
    split_words,
    unquote_instruction,
)


def format_line(spec: JobSpec) -> str:
    """A line that parses back to a valid `spec`, with its instruction trimmed."""
    return f"/cron {_format_job(spec)}"


def format_update(job_id: str, spec: JobSpec) -> str:
    """The `/cron update` line that makes the job into `spec`."""
    # With nothing before the mode, the line would keep the old instruction and options.
    empty = "" if spec.instruction.strip() else '"" '
    return f"/cron update {job_id} {empty}{_format_job(spec)}"


def format_options(options: TypedOptions) -> str:
    return " ".join(
        name if value is True else f"{name}={quote_value(str(value))}"
        for name, value in options.items()
        if value is not False
    )


def typed_options(given: Mapping[str, object]) -> dict[str, str | bool | None]:
    """The options of a `JobPatch`, from a JSON object. Their names have yet to be checked."""
    return {name: _typed_value(name, value) for name, value in given.items()}


def _typed_value(name: str, value: object) -> str | bool | None:
    match value:
        case None | False:
            return None
        case True:
            return True
        case str():
            return value if value.strip() else None
        case int():
            return str(value)
    message = f"the option {shown(name)} must be text, a whole number, true, false or null"
    raise UserError("invalid", message, field="options")


def apply_patch(spec: JobSpec, patch: JobPatch) -> JobSpec:
    """Return the patched spec, which has yet to be checked."""
    options = {**({} if patch.replaces_options else spec.options), **patch.options}
    return JobSpec(
        spec.instruction if patch.instruction is None else patch.instruction,
        patch.mode or spec.mode,
        spec.schedule if patch.schedule is None else patch.schedule,
        {
            name: value
            for name, value in options.items()
            if value is not None and value is not False
        },
    )


def check_spec(spec: JobSpec, before: JobSpec | None = None) -> CronError | None:
    """The error that the typed line would get. Its span counts in `format_line(spec)`.

    An update gives the spec `before` it, whose schedule may stay even if a new job cannot have it.
    """
    if before and before.schedule == spec.schedule and schedule_contradiction(spec.schedule):
        error = check_spec(evolve(spec, schedule="@daily"))
        return error and evolve(error, fix=None)
    message = parse_message(format_line(spec))
    if isinstance(message, CronError):
        return message
    # The line is valid. But so it is when the schedule or a name smuggles in an option.
    if error := check_schedule(spec.schedule):
        return evolve(error, fix=None)
    error = _check_names(spec.options)
    if error and isinstance(message, CronArm):
        return evolve(error, fix=format_line(message.spec))
    return error


def check_options(options: TypedOptions, mode: Mode, instruction: str) -> CronError | None:
    """Check the options of a job with no schedule. The error's `fix` is those options alone."""

    def read(text: str) -> None:
        words = lay_out(text, 0).words
        typed = read_option_words(words)
        check_instruction(instruction.strip(), "trigger" in typed, NOWHERE)
        check_rules(JobSpec(instruction.strip(), mode, "", typed), words)

    return attempt(read, format_options(options)) or _check_names(options)


def _check_names(options: TypedOptions) -> CronError | None:
    """Check that names are known as they stand. Unlike typed ones, they are stored as they come."""
    unknown = next((name for name in options if name not in OPTIONS), None)
    if unknown is None:
        return None
    return CronError(f"unknown option {shown(unknown)} — /cron help lists the options")


def _format_job(spec: JobSpec) -> str:
    parts = (spec.mode.value, spec.schedule.strip(), format_options(spec.options))
    rest = " ".join(part for part in parts if part)
    instruction = spec.instruction.strip()
    if not instruction:
        return rest
    plain = f"{instruction} {rest}"
    layout = lay_out(plain, 0)
    mode = layout.mode
    needs_quotes = (
        mode is None
        or mode.start != len(instruction) + 1
        or unquote_instruction(instruction) != instruction
        or updated_job(instruction, 0) is not None
        or second_line(instruction, split_words(instruction)) is not None
        or instruction.split()[-1].lower() in MODES  # valid without, but hard to read
        or repeating_phrase(plain, layout) is not None
    )
    return f"{double_quoted(instruction)} {rest}" if needs_quotes else plain

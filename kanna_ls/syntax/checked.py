"""A job's line, checked once. What takes a `CheckedSpec` never checks its text again."""

from attrs import evolve, frozen

from kanna_ls.model.errors import UserError
from kanna_ls.model.job import Job, JobKind, Source
from kanna_ls.model.limits import CRON_LINE_CHARS
from kanna_ls.model.spec import JobPatch, JobSpec, Mode
from kanna_ls.syntax.contradictions import schedule_contradiction
from kanna_ls.syntax.cron_line import too_long
from kanna_ls.syntax.message import CronArm, parse_message
from kanna_ls.syntax.spec import apply_patch, check_options, check_spec, format_update
from kanna_ls.syntax.timetable import check_schedule


@frozen
class CheckedSpec:
    """A valid job spec: its schedule and options can be read, and suit a job of this kind."""

    kind: JobKind
    spec: JobSpec


def checked_line(arm: CronArm) -> CheckedSpec:
    return CheckedSpec(JobKind.CRON, arm.spec)


def check_fields(
    spec: JobSpec, kind: JobKind = JobKind.CRON, before: JobSpec | None = None
) -> CheckedSpec:
    """Validate fields that were never typed as a line. Raises the error that the line would get."""
    if kind.source is Source.SCHEDULE:
        _check_size(spec)
        error = check_spec(spec, before)
    else:
        _check_shape(kind, spec)
        error = check_options(spec.options, spec.mode, spec.instruction)
    if error:
        raise UserError("invalid", error.message, field=_invalid_field(kind, spec), fix=error.fix)
    return CheckedSpec(kind, spec)


def check_patch(job: Job, patch: JobPatch) -> CheckedSpec:
    spec = apply_patch(job.spec, patch)
    spec = evolve(spec, instruction=spec.instruction.strip(), schedule=spec.schedule.strip())
    try:
        return check_fields(spec, job.kind, job.spec)
    except UserError as error:
        # The fix is a line that would arm a second job or, with no schedule, only options.
        fixed = parse_message(error.fix) if error.fix else None
        error.fix = format_update(job.id, fixed.spec) if isinstance(fixed, CronArm) else None
        raise


def _check_size(spec: JobSpec) -> None:
    """Reject a spec that is too long, before parsing it would take seconds."""
    sizes = {
        "instruction": len(spec.instruction),
        "schedule": len(spec.schedule),
        "options": sum(len(name) + len(str(value)) for name, value in spec.options.items()),
    }
    if (size := sum(sizes.values())) > CRON_LINE_CHARS:
        raise UserError("invalid", too_long(size), field=max(sizes, key=sizes.__getitem__))


def _invalid_field(kind: JobKind, spec: JobSpec) -> str:
    if kind.source is Source.SCHEDULE and check_schedule(spec.schedule):
        return "schedule"
    if check_options(spec.options, spec.mode, "any"):
        return "options"
    return "schedule" if schedule_contradiction(spec.schedule) else "instruction"


def _check_shape(kind: JobKind, spec: JobSpec) -> None:
    if spec.schedule or spec.mode is not Mode.INLINE or "goal" in spec.options:
        raise UserError("invalid", f"A {kind} runs inline, and has no schedule and no goal option.")
    if kind is not JobKind.MONITOR and not spec.instruction:
        raise UserError("invalid", f"A {kind} needs an instruction.", field="instruction")
    if ("trigger" in spec.options) == (kind is JobKind.GOAL):
        need = "takes no trigger" if kind is JobKind.GOAL else "needs its command, as trigger="
        raise UserError("invalid", f"A {kind} {need}.", field="options")

"""What a job inherits from the run that makes it."""

from collections.abc import Callable

from attrs import evolve

from kanna_ls.config import JobSettings
from kanna_ls.jobs.policy import traits
from kanna_ls.model.job import Job, JobKind, JobOrigin
from kanna_ls.model.spec import JobSpec, Mode
from kanna_ls.model.turn import Permissions
from kanna_ls.syntax.checked import CheckedSpec
from kanna_ls.syntax.options import OPTIONS, Policy


def origin_of(maker: Job, run_id: str | None, permissions: Permissions) -> JobOrigin:
    root_id = maker.origin.root_id or maker.id
    return JobOrigin(permissions, root_id=root_id, maker_id=maker.id, maker_run_id=run_id)


def options_of(maker: Job, test: Callable[[Policy], bool]) -> dict[str, str | bool]:
    """Return those of the job's options whose policy passes `test`."""
    return {name: it for name, it in maker.spec.options.items() if test(OPTIONS[name].policy)}


def goal_of(
    maker: Job, run_id: str | None, text: str, settings: JobSettings
) -> tuple[CheckedSpec, JobOrigin]:
    """Make the goal that a fire with `goal` sets: a job that gives its chat turn after turn."""
    options = {
        "context": "keep",
        "runs": str(settings.goal_rounds),
        **options_of(maker, lambda it: it.inherited_by in ("continuations", "goals")),
    }
    spec = JobSpec(text.strip() or "(the trigger printed nothing)", Mode.INLINE, "", options)
    origin = origin_of(maker, run_id, traits.permissions_of(maker))
    return CheckedSpec(JobKind.GOAL, spec), evolve(origin, verbatim=True)

"""What a turn's isolation means for the jobs that it makes and changes."""

from collections.abc import Iterator

from attrs import evolve, frozen

from kanna_ls.config import JobSettings
from kanna_ls.jobs.policy.stop_conditions import FAILURES
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import Job
from kanna_ls.model.spec import JobSpec, TypedOptions
from kanna_ls.syntax.options import options_where, read_options

_FIXED = options_where(lambda it: it.fixed_in_sandbox)


@frozen
class InheritedIsolation:
    """The isolation of a turn that works in a job's worktree."""

    # The job whose worktree it is.
    folder_id: str
    # `sandbox` or `worktree`, and that job's values of `setup` and of the pinned options.
    options: TypedOptions

    @property
    def is_sandbox(self) -> bool:
        return "sandbox" in self.options

    def covers(self, job: Job) -> bool:
        """Whether the job reaches no further than this sandbox. The user may have widened it."""
        own, theirs = read_options(self.options), read_options(job.spec.options)
        named = job.spec.options.keys() & {*_FIXED} - {"sandbox", "hosts", "base"}
        is_alike = all(job.spec.options[name] == self.options.get(name) for name in named)
        return theirs.sandbox and set(theirs.hosts) <= set(own.hosts) and is_alike

    def applied_to(self, spec: JobSpec) -> JobSpec:
        """Make a job that the turn creates at least as confined as the turn."""
        pinned = _FIXED if self.is_sandbox else ()
        for name in pinned:
            if name in spec.options and spec.options[name] != self.options.get(name):
                raise _fixed(name)
        kept = (*pinned, *options_where(lambda it: it.inherited_by == "isolated"))
        inherited = {name: value for name, value in self.options.items() if name in kept}
        return evolve(spec, options={**inherited, **spec.options})


def check_pinned(job: Job, changed: JobSpec) -> None:
    for name in _FIXED if job.origin.pinned else ():
        if job.spec.options.get(name) != changed.options.get(name):
            raise _fixed(name)


def _fixed(name: str) -> UserError:
    message = f"A job that a sandboxed run makes has that run's `{name}`. Only the user changes it."
    return UserError("denied", message)


def limit_escalations(old: JobSpec | None, new: JobSpec, settings: JobSettings) -> Iterator[str]:
    """Yield each limit that goes beyond both the default and what the job had."""

    def limits(spec: JobSpec | None) -> dict[str, float]:
        options = read_options(spec.options if spec else {})
        return {
            "cap": (options.cap or settings.cap).dollars,
            "budget": (options.budget or settings.budget).dollars,
            "failures": options.failures or settings.failures or FAILURES,
        }

    default, before = limits(None), limits(old)
    for name, limit in limits(new).items():
        if limit > max(default[name], before[name]):
            yield f"raise a limit to {name}={new.options[name]}"


def safeguard_escalations(job: Job, changed: JobSpec) -> list[str]:
    """Return the edits of a job's isolation or check, which need approval at any level."""
    old, new, reasons = read_options(job.spec.options), read_options(changed.options), []
    if old.sandbox and not new.sandbox:
        reasons.append(f"take {job.id} out of its sandbox")
    elif old.is_isolated and not new.is_isolated:
        reasons.append(f"let {job.id} work in the user's own checkout")
    if old.sandbox and new.sandbox and (hosts := [it for it in new.hosts if it not in old.hosts]):
        reasons.append(f"let the sandbox of {job.id} reach {', '.join(hosts)}")
    if old.verify and (old.verify, old.setup) != (new.verify, new.setup):
        reasons.append(f"change how the work of {job.id} is checked")
    return reasons

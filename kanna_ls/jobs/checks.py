"""Whether a job can work: what refuses it, and what its user should be warned of."""

import os

from kanna_ls import paths
from kanna_ls.chats.services import Services
from kanna_ls.jobs import traits, webhook, wording
from kanna_ls.model.errors import Refusal
from kanna_ls.model.job import Job, JobKind, Source
from kanna_ls.model.spec import JobSpec, Mode
from kanna_ls.projects.projects import Project
from kanna_ls.syntax.message import slash_call
from kanna_ls.syntax.options import read_options
from kanna_ls.syntax.spec import check_options, check_spec
from kanna_ls.syntax.timetable import check_schedule

_REBOOT = (
    "After a reboot, jobs resume when a client next starts. "
    "`kanna-ls service install` brings them back by itself."
)


def check_fields(services: Services, kind: JobKind, spec: JobSpec) -> None:
    """Raises what the typed line would get, or names what the line refers to and is not there."""
    if kind.source is Source.SCHEDULE:
        error = check_spec(spec)
    else:
        _check_shape(kind, spec)
        error = check_options(spec.options, spec.mode, spec.instruction)
    if error:
        raise Refusal("invalid", error.message, field=_field_at_fault(kind, spec), fix=error.fix)
    options = read_options(spec.options)
    if options.provider:
        services.providers.get(options.provider)
    for destination in options.to:
        if destination.kind == "chat":
            services.store.chats.get(destination.target)
        elif destination.kind == "webhook":
            webhook.webhook_named(services.config, destination.target)


def _field_at_fault(kind: JobKind, spec: JobSpec) -> str:
    if kind.source is Source.SCHEDULE and check_schedule(spec.schedule):
        return "schedule"
    return "options" if check_options(spec.options, spec.mode, "any") else "instruction"


def _check_shape(kind: JobKind, spec: JobSpec) -> None:
    if spec.schedule or spec.mode is not Mode.INLINE or "goal" in spec.options:
        raise Refusal("invalid", f"A {kind} runs inline, and has no schedule and no goal option.")
    if kind is not JobKind.MONITOR and not spec.instruction:
        raise Refusal("invalid", f"A {kind} needs an instruction.", field="instruction")
    if ("trigger" in spec.options) == (kind is JobKind.GOAL):
        need = "takes no trigger" if kind is JobKind.GOAL else "needs its command, as trigger="
        raise Refusal("invalid", f"A {kind} {need}.", field="options")


async def warnings_for(services: Services, job: Job, project: Project) -> list[str]:
    warnings = []
    if problem := await _missing_key(services, job, project.environment):
        warnings.append(f"Fires are skipped until this is mended: {problem}")
    elif problem := await missing_after_restart(services, job):
        warnings.append(f"It works now, but after a restart with no client: {problem}")
    if traits.needs_model(job) and not project.trusted:
        warnings.append("Until you trust this project, runs use your own settings alone.")
    call = None if job.verbatim else slash_call(job.spec.instruction)
    if call and (await services.commands(project)).find(call[0]) is None:
        warnings.append(f"There is no command /{call[0]}, so it would be sent as plain text.")
    if not (services.store.jobs.any_ever() or _has_service()):
        warnings.append(_REBOOT)
    return warnings


def _has_service() -> bool:
    return os.path.exists(paths.service_marker_file())


async def missing_after_restart(services: Services, job: Job) -> str | None:
    environment = await services.projects.lasting_environment(job.project)
    if problem := await _missing_key(services, job, environment):
        return problem
    for destination in traits.options_of(job).to:
        settings = services.config.settings.webhooks.get(destination.target)
        if settings and (name := webhook.missing_secret(settings, environment)):
            return f"{name} is not set. Put it in the `env_file` that config.toml names."
    return None


async def _missing_key(services: Services, job: Job, environment: dict[str, str]) -> str | None:
    if not traits.needs_model(job):
        return None
    name = traits.options_of(job).provider or services.store.chats.get(job.chat_id).provider
    try:
        return await services.providers.get(name).missing(environment)
    except Refusal as refusal:
        return refusal.message


async def restart_problems(services: Services) -> list[str]:
    """One line for each active job that a host with no client could not run."""
    known: dict[object, str | None] = {}
    problems = []
    for job in services.store.jobs.live():
        if not services.store.jobs.get(job.id).is_active:
            continue
        options = traits.options_of(job)
        key = (job.chat_id, traits.needs_model(job), options.provider, options.to)
        if key not in known:
            known[key] = await missing_after_restart(services, job)
        if problem := known[key]:
            problems.append(f"{job.id} ({wording.title(job)}), after a restart: {problem}")
    return problems

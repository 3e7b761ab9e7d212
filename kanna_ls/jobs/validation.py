"""Whether a job can work here: what refuses it, and what its user should be warned of."""

import os
from collections.abc import Iterator, Mapping

from attrs import evolve, frozen

from kanna_ls import paths
from kanna_ls.agents.provider import Provider
from kanna_ls.agents.registry import Providers
from kanna_ls.catalog.catalog import Catalog
from kanna_ls.chats.questions import Questions, trust
from kanna_ls.config import Config
from kanna_ls.jobs.isolation import IsolationCheck
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.causes import REMOVALS
from kanna_ls.jobs.policy.decision import Armed
from kanna_ls.jobs.results import buttons, messages
from kanna_ls.jobs.results.webhooks import targets
from kanna_ls.jobs.runs.prompts import command_name
from kanna_ls.model.chat import Action, Chat
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import Job, JobKind, Source
from kanna_ls.model.limits import SESSION_TASKS
from kanna_ls.model.turn import Permissions
from kanna_ls.projects.projects import Project, Projects
from kanna_ls.store.store import Store
from kanna_ls.syntax.checked import CheckedSpec
from kanna_ls.syntax.lints import Lint, lint
from kanna_ls.syntax.message import CronArm, parse_message
from kanna_ls.syntax.messages import listed
from kanna_ls.syntax.spec import format_line

_MOST_IN_CHAT = {JobKind.TASK: SESSION_TASKS, JobKind.MONITOR: SESSION_TASKS, JobKind.LOOP: 1}
_IN_CHECKOUT = (
    "It works in your checkout. With `{}` it gets its own, and you review what it changes."
)
_REBOOT = (
    "After a reboot, jobs resume when a client next starts. "
    "`kanna-ls service install` brings them back by itself."
)


@frozen
class ValidatedJob:
    """A job that can work. Finding that out waits, and storing it fits a transaction."""

    # As it would be if it were stored now, with its base and whether its command exists.
    job: Job
    checked: CheckedSpec
    project: Project
    warnings: tuple[str, ...]
    # Further terms.
    remarks: tuple[str, ...]
    offers: tuple[Action, ...]

    def for_card(self, verb: str, reply_to: str | None) -> Armed:
        return Armed(verb, self.warnings, reply_to, self.remarks, self.offers)


def _offers(job: Job, lints: list[Lint], isolation: str | None) -> Iterator[Action]:
    """Yield the buttons that improve a job. `isolation` is the option that would confine it."""
    for fix in (fix for each in lints for fix in each.fixes):
        if isinstance(fixed := parse_message(fix.line), CronArm):
            fields = {"instruction": fixed.spec.instruction, "schedule": fixed.spec.schedule}
            yield buttons.update(fix.title, job, fields)
    if isolation:
        yield buttons.update(f"Isolate it in a {isolation}", job, {"options": {isolation: True}})
    if _asks(job) and job.kind is JobKind.CRON:
        everything = {"options": {"permissions": Permissions.AUTO.value}}
        yield buttons.update("Allow everything", job, everything)


def _asks(job: Job) -> bool:
    is_limited = traits.permissions_of(job) in (Permissions.ASK, Permissions.EDIT)
    return is_limited and traits.needs_model(job)


def _isolation_advice(job: Job, option: str) -> Iterator[str]:
    if not traits.options_of(job).is_isolated:
        yield _IN_CHECKOUT.format(option)
    isolated = evolve(job, spec=evolve(job.spec, options={**job.spec.options, option: True}))
    if _asks(job) and not _asks(isolated):
        yield "In a sandbox it needs no approvals."


def lowered_permissions(old: Job, new: Job) -> Iterator[str]:
    """Yield a warning if an update that names no permissions has lowered them."""
    before, after = traits.permissions_of(old), traits.permissions_of(new)
    is_implied = traits.needs_model(old) and not traits.options_of(new).permissions
    if is_implied and traits.needs_model(new) and before.exceeds(after):
        yield (
            f"This lowers its permissions from {before} to {after}. "
            f"Add `permissions={before}` to keep them."
        )


@frozen
class JobValidator:
    _store: Store
    _config: Config
    _projects: Projects
    _providers: Providers
    _catalog: Catalog
    _questions: Questions
    _isolation: IsolationCheck

    async def assess(
        self, job: Job, checked: CheckedSpec, chat: Chat, project: Project
    ) -> ValidatedJob:
        """Validate a job. Refuses one that names what is not there, or that could never run."""
        warnings = self._check_providers(job, chat)
        remarks, advice = self._check_destinations(job, project.environment)
        base = await self._isolation.require(job, project)
        warnings += await self._warnings(job, chat, project)
        name = command_name(job)
        has_command = bool(name and (await self._catalog.commands(project)).find(name))
        if name and not has_command:
            warnings.append(f"There is no command /{name}, so it would be sent as plain text.")
        found = lint(format_line(job.spec)) if job.kind.source is Source.SCHEDULE else []
        warnings += [*advice, *(each.warning for each in found)]
        if not (traits.is_task(job) or self._store.jobs.any_ever() or _has_service()):
            warnings.append(_REBOOT)
        offers: tuple[Action, ...] = ()
        # A task has begun by the time that a button could be pressed.
        if not traits.is_task(job):
            option = await self._isolation.offer(job, project)
            remarks += _isolation_advice(job, option) if option else ()
            offers = tuple(_offers(job, found, option))
        job = evolve(job, base=base, stats=evolve(job.stats, has_command=has_command))
        return ValidatedJob(job, checked, project, tuple(warnings), tuple(remarks), offers)

    def _check_providers(self, job: Job, chat: Chat) -> list[str]:
        """Refuse a provider or an effort that cannot work, and return the warnings."""
        options = traits.options_of(job)
        named = [
            self._providers.choose(name) for name in (options.provider, options.fallback) if name
        ]
        if not traits.needs_model(job):
            return []
        if not options.provider and self._providers.knows(chat.provider):
            named.insert(0, self._providers.get(chat.provider))
        if named and options.effort:
            _check_effort(named[0], options.effort)
        warnings = []
        for able in (provider.capabilities for provider in named):
            reads = traits.permissions_of(job) is Permissions.READ
            if reads and not (able.enforces_read or options.sandbox):
                message = (
                    f"{able.agent} decides for itself what it asks about, so only a sandbox can "
                    "hold it to `read`. Add `sandbox`, or use another provider."
                )
                raise UserError("invalid", message, field="options")
            if not (able.tells_errors or options.verify):
                warnings.append(
                    f"{able.agent} may report an API error as its answer, so such a run counts as "
                    "completed. `verify=` guards against that."
                )
        return warnings

    def _check_destinations(
        self, job: Job, environment: Mapping[str, str]
    ) -> tuple[list[str], list[str]]:
        """Returns what each webhook hears, and the advice on their formats."""
        remarks, advice = [], []
        for destination in traits.options_of(job).to:
            if destination.kind == "chat":
                self._store.chats.get(destination.target)
            elif destination.kind == "webhook":
                name = destination.target
                settings = targets.named(self._config, name)
                remarks.append(targets.events_words(name, settings))
                advice.append(targets.format_advice(name, settings, environment))
        return remarks, list(filter(None, advice))

    def check_room(self, job: Job) -> None:
        if most := _MOST_IN_CHAT.get(job.kind):
            alike = [
                each for each in self._store.jobs.of_chat(job.chat_id) if each.kind is job.kind
            ]
            if alike and most == 1:
                message = f"This chat has the {job.kind} {alike[0].id}. Delete that first."
                raise UserError("busy", message)
            if len(alike) >= most:
                message = f"This chat has {most} {job.kind}s already. Delete one first."
                raise UserError("tooLarge", message)
        if root_id := job.origin.root_id:
            limit = self._config.settings.jobs.offspring
            if sum(each.origin.root_id == root_id for each in self._store.jobs.view()) >= limit:
                message = (
                    f"The runs of {root_id} may keep at most {limit} jobs of their own making."
                )
                raise UserError("denied", message)

    def check_maker(self, job: Job) -> None:
        """Refuse a loop that a removed job's run begins, since removing a job ends its loops."""
        if job.kind.repeats and job.origin.maker_run_id:
            maker = self._store.jobs.find(job.origin.maker_id or "")
            if maker and maker.end_cause in REMOVALS:
                message = f"{maker.id} has been removed, so its run may not begin a {job.kind}."
                raise UserError("denied", message)

    def ask_for_trust(self, job: Job, project: Project) -> None:
        if project.trusted or not traits.needs_model(job):
            return
        is_open = any(
            entry.chat_id == job.chat_id and entry.question.type == "trust"
            for entry in self._questions.open()
        )
        if not is_open and job.chat_id not in self._questions.declined_trust:
            self._questions.post(job.chat_id, trust(project), None)

    async def _warnings(self, job: Job, chat: Chat, project: Project) -> list[str]:
        warnings, options = [], traits.options_of(job)
        if problem := await self._missing_key(
            job, options.provider or chat.provider, project.environment
        ):
            warnings.append(f"Fires are skipped until this is fixed: {problem}")
        elif problem := await self._missing_after_restart(job, chat):
            warnings.append(f"It works now, but after a restart with no client: {problem}")
        fallback = options.fallback
        if fallback and (problem := await self._missing_key(job, fallback, project.environment)):
            warnings.append(f"The fallback {fallback} is not ready: {problem}")
        if traits.needs_model(job) and not project.trusted:
            warnings.append("Until you trust this project, runs use your own settings alone.")
        return warnings

    async def _missing_after_restart(self, job: Job, chat: Chat) -> str | None:
        if traits.is_task(job):  # It starts at once, with the environment of its client.
            return None
        options = traits.options_of(job)
        environment = await self._projects.lasting_environment(job.project, job.environment)
        if problem := await self._missing_key(job, options.provider or chat.provider, environment):
            return problem
        for destination in options.to:
            settings = self._config.settings.webhooks.get(destination.target)
            if settings and (name := targets.missing_secret(settings, environment)):
                return f"{name} is not set. Put it in the `env_file` that config.toml names."
        return None

    async def _missing_key(
        self, job: Job, provider: str, environment: Mapping[str, str]
    ) -> str | None:
        if not traits.needs_model(job):
            return None
        try:
            return await self._providers.get(provider).missing(environment)
        except UserError as error:
            return error.message

    async def restart_problems(self) -> list[str]:
        """Return a line for each job that a host with no client could not run."""
        jobs = self._store.jobs
        known: dict[object, str | None] = {}
        problems = [messages.set_aside(row.id, row.part) for row in jobs.aside.values()]
        for job in jobs.live():
            if not jobs.get(job.id).is_active:
                continue
            options = traits.options_of(job)
            key = (
                job.chat_id,
                traits.needs_model(job),
                traits.is_task(job),
                options.provider,
                options.to,
                *job.environment.items(),
            )
            if key not in known and (chat := self._store.chats.find(job.chat_id)):
                known[key] = await self._missing_after_restart(job, chat)
            if problem := known.get(key):
                problems.append(f"{job.id} ({messages.title(job)}), after a restart: {problem}")
        return problems


def _check_effort(provider: Provider, effort: str) -> None:
    if effort not in (efforts := provider.capabilities.efforts):
        takes = f"takes the efforts {listed(efforts, 'or')}" if efforts else "takes no effort"
        raise UserError("invalid", f"{provider.name} {takes}, and not “{effort}”.", field="options")


def _has_service() -> bool:
    return os.path.exists(paths.service_marker_file())

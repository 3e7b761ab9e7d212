"""Whether a job can work here: what refuses it, and what its user should be warned of."""

import os
from collections.abc import Mapping

from kanna_ls import paths
from kanna_ls.agents.registry import Providers
from kanna_ls.catalog.catalog import Catalog
from kanna_ls.chats.questions import Questions, trust
from kanna_ls.config import Config
from kanna_ls.jobs.results import webhook, wording
from kanna_ls.jobs.rules import traits
from kanna_ls.jobs.rules.kinds import KINDS
from kanna_ls.model.errors import Refusal
from kanna_ls.model.job import Job
from kanna_ls.projects.projects import Project, Projects
from kanna_ls.store.store import Store
from kanna_ls.syntax.message import slash_call

_REBOOT = (
    "After a reboot, jobs resume when a client next starts. "
    "`kanna-ls service install` brings them back by itself."
)


class Admission:
    def __init__(
        self,
        store: Store,
        config: Config,
        projects: Projects,
        providers: Providers,
        catalog: Catalog,
        questions: Questions,
    ) -> None:
        self._store = store
        self._config = config
        self._projects = projects
        self._providers = providers
        self._catalog = catalog
        self._questions = questions

    async def examine(self, job: Job) -> tuple[Project, list[str]]:
        """Its project, and the warnings. Refuses a job that names what is not there."""
        self._check_references(job)
        project = await self._projects.look(job.project)
        return project, await self._warnings(job, project)

    def _check_references(self, job: Job) -> None:
        options = traits.options_of(job)
        if options.provider:
            self._providers.get(options.provider)
        for destination in options.to:
            if destination.kind == "chat":
                self._store.chats.get(destination.target)
            elif destination.kind == "webhook":
                webhook.webhook_named(self._config, destination.target)

    def check_room(self, job: Job) -> None:
        if most := KINDS[job.kind].most_in_chat:
            alike = [
                each for each in self._store.jobs.of_chat(job.chat_id) if each.kind is job.kind
            ]
            if alike and most == 1:
                message = f"This chat has the {job.kind} {alike[0].id}. Delete that first."
                raise Refusal("busy", message)
            if len(alike) >= most:
                message = f"This chat has {most} {job.kind}s already. Delete one first."
                raise Refusal("tooLarge", message)
        if root_id := job.origin.root_id:
            limit = self._config.settings.jobs.offspring
            if sum(each.origin.root_id == root_id for each in self._store.jobs.view()) >= limit:
                message = (
                    f"The runs of {root_id} may keep at most {limit} jobs of their own making."
                )
                raise Refusal("denied", message)

    def ask_for_trust(self, job: Job, project: Project) -> None:
        if project.trusted or not traits.needs_model(job):
            return
        is_open = any(
            entry.chat_id == job.chat_id and entry.question.type == "trust"
            for entry in self._questions.open()
        )
        if not is_open and job.chat_id not in self._questions.declined_trust:
            self._questions.post(job.chat_id, trust(project), None)

    async def _warnings(self, job: Job, project: Project) -> list[str]:
        warnings = []
        if problem := await self._missing_key(job, project.environment):
            warnings.append(f"Fires are skipped until this is mended: {problem}")
        elif problem := await self._missing_after_restart(job):
            warnings.append(f"It works now, but after a restart with no client: {problem}")
        if traits.needs_model(job) and not project.trusted:
            warnings.append("Until you trust this project, runs use your own settings alone.")
        call = None if job.origin.verbatim else slash_call(job.spec.instruction)
        if call and (await self._catalog.commands(project)).find(call[0]) is None:
            warnings.append(f"There is no command /{call[0]}, so it would be sent as plain text.")
        if not (self._store.jobs.any_ever() or _has_service()):
            warnings.append(_REBOOT)
        return warnings

    async def _missing_after_restart(self, job: Job) -> str | None:
        environment = await self._projects.lasting_environment(job.project)
        if problem := await self._missing_key(job, environment):
            return problem
        for destination in traits.options_of(job).to:
            settings = self._config.settings.webhooks.get(destination.target)
            if settings and (name := webhook.missing_secret(settings, environment)):
                return f"{name} is not set. Put it in the `env_file` that config.toml names."
        return None

    async def _missing_key(self, job: Job, environment: Mapping[str, str]) -> str | None:
        if not traits.needs_model(job):
            return None
        name = traits.options_of(job).provider or self._store.chats.get(job.chat_id).provider
        try:
            return await self._providers.get(name).missing(environment)
        except Refusal as refusal:
            return refusal.message

    async def restart_problems(self) -> list[str]:
        """One line for each job that a host with no client could not run."""
        jobs = self._store.jobs
        known: dict[object, str | None] = {}
        problems = [wording.set_aside(row.id, row.part) for row in jobs.aside.values()]
        for job in jobs.live():
            if not jobs.get(job.id).is_active:
                continue
            options = traits.options_of(job)
            key = (job.chat_id, traits.needs_model(job), options.provider, options.to)
            if key not in known:
                known[key] = await self._missing_after_restart(job)
            if problem := known[key]:
                problems.append(f"{job.id} ({wording.title(job)}), after a restart: {problem}")
        return problems


def _has_service() -> bool:
    return os.path.exists(paths.service_marker_file())

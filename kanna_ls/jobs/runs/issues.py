"""The items of a backlog with `issues=`: a forge's open issues that a writer has labelled."""

from attrs import frozen

from kanna_ls.changes.remotes import upstream_of
from kanna_ls.changes.service import Changes
from kanna_ls.forges.base import Issue
from kanna_ls.forges.forge import Forge
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.follow_ups import readable
from kanna_ls.jobs.vetting import Vetting
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import Job
from kanna_ls.model.task import TaskState
from kanna_ls.model.workspace import Workspace
from kanna_ls.publishing.service import Publisher
from kanna_ls.store.store import Store


@frozen
class Issues:
    _store: Store
    _changes: Changes
    _publisher: Publisher
    _vetting: Vetting

    async def forge(self, checkout: Workspace, base: str | None) -> Forge:
        """Return the forge of the remote that the base tracks."""
        repository = await self._changes.locate(checkout)
        remote = (await upstream_of(repository, base)).remote
        if forge := await self._publisher.forge_of(repository, remote):
            return forge
        advice = "`kanna-ls doctor` says what to add to config.toml."
        raise UserError(
            "invalid", f"issues= needs a forge, and {remote} is on none that is known. {advice}"
        )

    async def items(self, job: Job, checkout: Workspace) -> dict[str, str]:
        """Return by key the text of each issue that an agent may have. Others are asked about."""
        options = traits.options_of(job)
        forge = await self.forge(checkout, job.base or options.base)
        while True:
            answers = self._vetting.answers[job.id]
            found = {f"#{it.number}": it for it in await forge.issues(options.issues or "")}
            texts = {key: await self._text(job, forge, key, it) for key, it in found.items()}
            if answers == self._vetting.answers[job.id]:  # Or one came too late for this round.
                break

        def forget_the_rest() -> None:
            self._vetting.withdraw(job.id, lambda key: key[0] == "#" and key not in found)
            for key in self._store.tasks.texts(job.id).keys() - found.keys():
                task = self._store.tasks.find(job.id, key)
                is_at_work = task and task.state in (TaskState.WORKING, TaskState.QUESTION)
                if task and is_at_work and not task.change_id:
                    self._store.tasks.delete(job.id, key)  # The dispatcher then stops its run.

        await self._store.write(forget_the_rest)
        return {key: text for key, text in texts.items() if text}

    async def _text(self, job: Job, forge: Forge, key: str, issue: Issue) -> str | None:
        task, label = self._store.tasks.find(job.id, key), traits.options_of(job).issues or ""
        if task and task.state not in (TaskState.QUEUED, TaskState.FAILED):
            return task.text
        labeller = await forge.labeller(issue.number, label) or ""
        is_chosen = await self._vetting.is_writer(forge, labeller)
        if is_chosen is False:
            return None
        text = readable(f"{key} {issue.title}\n\n{issue.body}")
        # A label vouches for nothing that its author can edit afterwards.
        if not (is_chosen and await self._vetting.is_writer(forge, issue.author)):
            doubted = issue.author if is_chosen else f"{issue.author}, labelled by {labeller}"
            about = f"Work on {issue.url}? It is by {doubted}, not known to have write access."
            if not await self._vetting.is_approved(job, key, about, text):
                return None
        for comment in await forge.comments(issue.number):
            if await self._vetting.is_writer(forge, comment.author):
                text += f"\n\nComment by {comment.author}:\n{readable(comment.text)}"
        return text

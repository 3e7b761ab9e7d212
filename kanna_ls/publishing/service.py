"""Making a remote and its forge match a change. Every step is safe to take again after a crash."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from weakref import WeakValueDictionary

from attrs import Factory, define, evolve, frozen

from kanna_ls.changes import descriptions, diffs, messages, remotes, rules
from kanna_ls.changes.git import shown
from kanna_ls.changes.remotes import Pushed, Upstream
from kanna_ls.changes.repository import Conflict, Repository
from kanna_ls.changes.sensitive_files import caution
from kanna_ls.changes.service import Changes
from kanna_ls.checks.command import CheckCommand
from kanna_ls.checks.service import Checks
from kanna_ls.forges.forge import Forge
from kanna_ls.forges.remotes import Forges
from kanna_ls.model.change import Change, ChangeState, StartPoint
from kanna_ls.model.check import Check
from kanna_ls.model.errors import UserError
from kanna_ls.model.ids import new_id
from kanna_ls.model.popup import Popup
from kanna_ls.model.pull_request import NotPublished, PullRequest
from kanna_ls.model.workspace import Workspace
from kanna_ls.projects.projects import Projects
from kanna_ls.publishing import leaks, texts
from kanna_ls.publishing.branches import Branch, Target
from kanna_ls.store.store import Store
from kanna_ls.tasks import Tasks
from kanna_ls.worktrees.leases import LeaseRequest
from kanna_ls.worktrees.service import Worktrees


@frozen
class Request:
    """How to publish a change."""

    # A person has asked for it. Otherwise it must be verified, and have no file to read with care.
    is_asked: bool
    # None: as its job's `pr=` says.
    draft: bool | None = None
    # The branch to publish for, in place of the change's base.
    base: str | None = None
    # Of the client that asks.
    environment: Mapping[str, str] | None = None


def series_of(change: Change) -> tuple[str, str]:
    return (it.job_id, it.subject) if (it := change.isolation) else (change.id, "")


@define(eq=False, repr=False)
class Publisher:
    _store: Store
    _projects: Projects
    _changes: Changes
    _worktrees: Worktrees
    _checks: Checks
    _forges: Forges
    _locks: WeakValueDictionary[object, asyncio.Lock] = Factory(WeakValueDictionary)
    _tasks: Tasks = Factory(Tasks)

    def lock(self, key: object) -> asyncio.Lock:
        """Return the lock of a series, or of a branch's name. Publishing holds both."""
        return self._locks.setdefault(key, asyncio.Lock())

    async def publish(self, change_id: str, request: Request) -> Change:
        """Open or update the pull request of a change's series. It goes on if the caller leaves."""
        change = self._store.changes.get(change_id)
        rules.check_current(change)
        await self._tasks.run_shielded(self._publish_or_note(change, request))
        return self._store.changes.get(change.id)

    def is_wanted(self, change: Change) -> bool:
        """Whether a run made it for a job with `pr=`, or as an update of an open pull request."""
        if not (change.isolation and change.origin.run_id):
            return False
        run, last = (
            self._store.runs.find(change.origin.run_id),
            self._store.pull_requests.find(*series_of(change)),
        )
        is_update = run and (run.updates or (run.checkpoint and run.checkpoint.updates))
        is_its_update = (
            is_update and last and last.state == "open" and last.change_id == change.built_on
        )
        return bool(change.isolation.pr or is_its_update)

    async def publish_unattended(self, change_id: str) -> None:
        """Publish a run's change if that is safe. If not, the change says why."""
        if not (change := self._store.changes.find(change_id)):
            return
        try:
            await self._publish_or_note(change, Request(is_asked=False))
        except UserError as error:
            if not (change.not_published and change.not_published.reason == error.message):
                text = f"“{messages.title(change)}” is not published. {error.message}"
                review = messages.actions(change)[:1]
                self._store.pop_up(Popup("warning", text, change.project, actions=review))

    async def retry(self) -> None:
        """Publish, in the background, what a crash or a passing failure has held up."""
        for change in self._store.changes.open():
            is_due = change.not_published is None or change.not_published.is_retried
            if is_due and self.is_wanted(change):
                self._tasks.start(self.publish_unattended(change.id))

    async def repository(self, project: str, root: str, job_id: str) -> Repository:
        """Return the user's repository, with the job's environment while there is the job."""
        if not (job := self._store.jobs.find(job_id)):
            return await self._changes.repository(project, root)
        environment = await self._projects.job_environment(job.id, project, job.environment)
        return await self._changes.locate(Workspace(Path(root), environment))

    async def forge_of(self, repository: Repository, remote: str) -> Forge | None:
        url = await remotes.url_of(repository, remote)
        return self._forges.find(url, repository.git.workspace)

    async def _publish_or_note(self, change: Change, request: Request) -> None:
        async with self.lock(series_of(change)):
            change = self._store.changes.get(change.id)
            if request.is_asked:
                rules.check_current(change)
            elif change.pull_request or change.state is not ChangeState.OPEN:
                return
            try:
                await self._publish(change, request)
            except UserError as error:
                may_pass = error.reason in ("unavailable", "denied", "storage")
                await self._note(change.id, NotPublished(error.message, may_pass))
                raise

    async def _note(self, change_id: str, why: NotPublished) -> None:
        await self._store.write(lambda: self._store.changes.update(change_id, not_published=why))

    async def _publish(self, change: Change, request: Request) -> None:
        if not request.is_asked:
            _require_verified(change, change.run_result.check)
        series = series_of(change)
        repository = await self.repository(change.project, change.root, series[0])
        of_run = repository.git.workspace.environment
        if request.environment:
            environment = {**of_run, **request.environment}
            repository = await self._changes.locate(Workspace(repository.root, environment))
        last = self._store.pull_requests.find(*series)
        upstream = await self._upstream(repository, change, request, last)
        target = await Target.of(repository, upstream, self._forges)
        last = last and await self._refreshed(last, target)
        stored = last if last and last.state == "open" else None
        older = self._store.changes.find(change.built_on)
        is_closed = last and last.state == "closed" and last.change_id == change.built_on
        if is_closed and older and older.superseded_by and not request.is_asked:
            raise UserError("invalid", f"Its pull request was closed meanwhile. {texts.WAITS}")
        start = await self._on_remote(repository, change, upstream, stored)
        deltas = await diffs.deltas(repository, start.base_tree, start.tree)
        await leaks.refuse_plain_text(repository, start.base_tree, change.after, deltas)
        check = await self._check(repository, change, start, request)
        draft = request.draft
        if draft is None:
            draft = change.isolation is not None and change.isolation.pr == "draft"
        body = texts.body(change, check)
        message = texts.inert(descriptions.commit_message(change))
        text = f"{message}\n{body}".replace("\u200b", "")
        token = await target.forge.token() if target.forge else None
        await leaks.refuse_secrets(repository, start.base_tree, deltas, text, of_run, token)

        stem = texts.branch_stem(change, upstream.branch, repository.prefix)
        async with self.lock(stem):
            if not (branch := await self._branch(change, target, stem, start, stored, request)):
                return
            if not request.is_asked:
                await _require_no_cautions(repository, change, start, deltas, branch)
            commit, link = branch.tip, None
            if not (commit and branch.pushed == Pushed(start.tree, start.base)):
                # The user may have discarded it during the check.
                rules.check_current(self._store.changes.get(change.id))
                commit = await remotes.make_commit(repository, start.tree, start.base, message)
                link = await target.remote.push(commit, branch.name, branch.tip)
            to = target.upstream
            place = (change.project, change.root, change.id, to.remote, to.branch, to.push_remote)
            made = PullRequest(*series, *place, branch.name, commit, start.base, link)
            if forge := target.forge:
                head, title = target.head(branch.name), texts.inert(messages.title(change))
                pull = await forge.ensure_pull(head, to.branch, title=title, body=body, draft=draft)
                made = evolve(made, url=pull.url, number=pull.number)
            await self._store.write(lambda: self._save(made), forever=True)

    def _save(self, made: PullRequest) -> None:
        old = self._store.pull_requests.find(made.job_id, made.subject)
        if old and old.state == "open" and (old.number, old.branch) == (made.number, made.branch):
            ci = old.ci if old.commit == made.commit else "none"
            made = evolve(old, change_id=made.change_id, commit=made.commit, parent=made.parent)
            made = evolve(made, ci=ci, is_taken_over=False)
        self._store.changes.update(made.change_id, not_published=None, pull_request=made)
        self._store.pull_requests.save(made)

    async def _upstream(
        self, repository: Repository, change: Change, request: Request, stored: PullRequest | None
    ) -> Upstream:
        if not (stored and stored.state == "open"):
            return await remotes.upstream_of(repository, request.base or messages.base_name(change))
        own = Upstream(stored.remote, stored.base, stored.push_remote)
        if request.base and (await remotes.upstream_of(repository, request.base)).name != own.name:
            message = f"It is published for {own.name} already. Close that pull request first."
            raise UserError("invalid", message, field="base")
        return own

    async def _refreshed(self, stored: PullRequest, target: Target) -> PullRequest:
        """Return the stored pull request with the state that it has now, which may be news."""
        if stored.state == "open" and stored.number and target.forge:
            now = evolve(stored, state=(await target.forge.pull(stored.number)).state)
            if now != stored:
                return await self._store.write(lambda: self._store.pull_requests.save(now))
        return stored

    async def _on_remote(
        self, repository: Repository, change: Change, upstream: Upstream, stored: PullRequest | None
    ) -> StartPoint:
        """Put the change alone on the remote's branch, so that no unpushed commit goes along."""
        base = await repository.fetch_base(upstream.remote, upstream.name)
        tree = base_tree = await repository.tree_of(base)
        # What the user has applied of the open pull request stays in it.
        job_id, subject = series_of(change)
        applied = [
            it
            for it in self._store.changes.of_job(job_id, ChangeState.APPLIED, subject)
            if stored and it.pull_request and it.awaits_base and it.id != change.id
            if (it.pull_request.branch, it.pull_request.number) == (stored.branch, stored.number)
        ]
        for each in (*applied, change):
            merged = await repository.merge_onto(each.before, each.after, onto=tree)
            if isinstance(merged, Conflict):
                raise UserError("conflict", texts.conflict(change, upstream.name, merged.paths))
            tree = merged
        if tree == base_tree:
            raise UserError("invalid", f"{upstream.name} has all of {change.id} already.")
        return StartPoint(base, base_tree, tree, base_name=upstream.name)

    async def _check(
        self, repository: Repository, change: Change, start: StartPoint, request: Request
    ) -> Check | None:
        """Return the check of the tree to push, which is run again if that is a new one."""
        old, isolation = change.run_result.check, change.isolation
        if old and old.tree == start.tree:
            return old
        if not (isolation and isolation.verify):
            return None
        checkout = evolve(repository.git.workspace, folder=Path(change.project))
        # Under an id of its own, it need not wait for the job's next run.
        isolation = evolve(isolation, job_id=f"{change.id}-publish")
        wanted = LeaseRequest(new_id("publish"), isolation, checkout, start=start, is_pooled=True)
        async with self._worktrees.lease(wanted) as lease:
            check = (await self._checks.check_start(CheckCommand.of(isolation), lease)).check
        where = f"On today's {start.base_name}: "
        if not request.is_asked:
            _require_verified(change, check, where)
        elif old and old.passed and not (check.passed or request.draft):
            advice = f"To publish it anyway: `kanna-ls changes publish --draft {change.id}`."
            raise UserError("invalid", f"{where}{check.text} {advice}")
        return check

    async def _branch(
        self,
        change: Change,
        target: Target,
        stem: str,
        start: StartPoint,
        stored: PullRequest | None,
        request: Request,
    ) -> Branch | None:
        """Return the branch to push to. None: the same edit was rejected, so this one is too."""
        table, repository = self._store.pull_requests, target.remote.repository
        if stored:
            branch, closed = await target.branch(stored.branch), list[Branch]()
        else:
            taken = {it.branch for it in table.open() if it.root == change.root}
            branch, closed = await target.search(stem, taken)
        for old in filter(None, (it.pushed for it in closed if not request.is_asked)):
            before = await repository.tree_of(old.parent)
            if await repository.merge_onto(before, old.tree, onto=start.base_tree) == start.tree:
                await self._note(change.id, NotPublished(texts.CLOSED_BEFORE))
                await self._changes.discard(change.id)
                return None
        if branch.is_taken_over:
            if stored:
                await self._store.write(lambda: table.save(evolve(stored, is_taken_over=True)))
            raise UserError("conflict", texts.taken_over(branch.name, target.remote.name))
        return branch

    async def close(self) -> None:
        await self._tasks.drain()


def _require_verified(change: Change, check: Check | None, where: str = "") -> None:
    if check and not check.is_verified:
        cause = " ".join([check.text, *check.reasons])
    elif change.run_result.failed:
        cause = messages.UNFINISHED
    elif check is None:
        cause = "It was not checked."
    else:
        return
    raise UserError("invalid", f"{where}{cause} {texts.WAITS}")


async def _require_no_cautions(
    repository: Repository,
    change: Change,
    start: StartPoint,
    deltas: Sequence[diffs.Delta],
    branch: Branch,
) -> None:
    """Refuse the files to read with care, but for those that a person has published as they are."""
    files = change.diff_stat.files
    known = {path: it.caution for it in files for path in (it.path, it.old_path) if it.caution}
    kinds = {it.path: kind for it in deltas if (kind := caution(it.path) or known.get(it.path))}
    if kinds and branch.pushed:
        new = await diffs.deltas(repository, branch.pushed.tree, start.tree)
        kinds = {it.path: kinds[it.path] for it in new if it.path in kinds}
    if kinds:
        named = messages.some_paths([f"{shown(path)} ({kind})" for path, kind in kinds.items()])
        raise UserError("invalid", f"It has files to read with care: {named}. {texts.WAITS}")

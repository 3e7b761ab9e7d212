"""The source of follow-ups: it polls each open pull request, and fires for what is new there."""

import asyncio
import logging
from collections import defaultdict
from datetime import datetime, timedelta
from typing import Any

from attrs import Factory, define, evolve, field

from kanna_ls.changes.remotes import Upstream
from kanna_ls.changes.repository import Conflict, Repository
from kanna_ls.changes.service import Changes
from kanna_ls.events import (
    PULL_REQUEST_SAVED,
    RUN_CHANGED,
    TEXT_VETTED,
    listens,
)
from kanna_ls.forges.base import (
    BadToken,
    CiCheck,
    ForgeDown,
    Pull,
    RateLimited,
    Refused,
    ci_state,
)
from kanna_ls.forges.forge import Forge
from kanna_ls.forges.remotes import Forges
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.policy import follow_ups, traits
from kanna_ls.jobs.policy.follow_ups import Feedback
from kanna_ls.jobs.runs.dispatcher import RunDispatcher
from kanna_ls.jobs.vetting import Vetting
from kanna_ls.jobs.writer import JobWriter
from kanna_ls.model.change import Change, ChangeState
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import Job, Run, RunStatus
from kanna_ls.model.popup import Popup
from kanna_ls.model.pull_request import FollowUp, PullRequest
from kanna_ls.model.task import task_id
from kanna_ls.publishing.branches import Target
from kanna_ls.publishing.service import Publisher
from kanna_ls.store.store import Store
from kanna_ls.tasks import sleep_until

log = logging.getLogger(__name__)

# The host of `kanna-ls run` has left by then, and so begins no follow-up that it cannot finish.
FIRST_LOOK = timedelta(seconds=15)
# The wait after a forge could not be found.
DEFAULT_POLL = timedelta(minutes=2)

# A project and one of its git remotes.
_Place = tuple[str, str]


@define(eq=False, repr=False)
class PullRequestSource:
    _store: Store
    _clock: Clock
    _changes: Changes
    _publisher: Publisher
    _forges: Forges
    _vetting: Vetting
    _writer: JobWriter
    _dispatcher: RunDispatcher
    _due: dict[_Place, datetime] = field(init=False)
    # By pull request: what the forge said of it when git last found it to merge.
    _merging: dict[str, tuple[str, str, bool | None]] = Factory(dict)
    _wake: asyncio.Event = Factory(asyncio.Event)
    _polling: asyncio.Lock = Factory(asyncio.Lock)

    def __attrs_post_init__(self) -> None:
        self._due = {(it.project, it.remote): self._clock.now() for it in self._followed()}

    @property
    def is_following(self) -> bool:
        return bool(self._due)

    def _followed(self) -> list[PullRequest]:
        return [it for it in self._store.pull_requests.open() if it.number]

    @listens(PULL_REQUEST_SAVED)
    def _saved(self, it: PullRequest) -> None:
        if it.number and (it.project, it.remote) not in self._due:
            self._due[it.project, it.remote] = self._clock.now() + FIRST_LOOK
            self._wake.set()

    @listens(RUN_CHANGED)
    def _run_changed(self, run: Run) -> None:
        if run.cause_of_follow_up and not run.status.is_live:
            self._look_now()

    @listens(TEXT_VETTED)
    def _text_vetted(self, _job_id: str) -> None:
        self._look_now()

    def _look_now(self) -> None:
        self._due = dict.fromkeys(self._due, self._clock.now())
        self._wake.set()

    async def run(self) -> None:
        while True:
            self._wake.clear()
            if self._due:
                await sleep_until(min(self._due.values()), self._clock.now, self._wake)
                await self.poll()
            else:
                await self._wake.wait()

    async def poll(self) -> None:
        """Look at the pull requests whose forge is due."""
        async with self._polling:
            for place in [it for it, due in self._due.items() if due <= self._clock.now()]:
                began = self._clock.now()
                planned = self._due[place] = began + DEFAULT_POLL
                try:
                    wait = await self._poll_place(place)
                except Exception:
                    # A source that ended would take the host with it.
                    log.exception("Could not follow the pull requests of %s", place[0])
                    continue
                if self._due[place] == planned:  # Or a follow-up has ended meanwhile.
                    self._due[place] = began + wait
                if not self._at(place):
                    del self._due[place]

    def _at(self, place: _Place) -> list[PullRequest]:
        return [it for it in self._followed() if (it.project, it.remote) == place]

    async def _poll_place(self, place: _Place) -> timedelta:
        """Follow one remote's pull requests, and return how long to wait for the next look."""
        wait, forge = DEFAULT_POLL, None
        failures = defaultdict[str, list[PullRequest]](list)
        outage: UserError | None = None
        for it in self._at(place):
            try:
                if outage:
                    raise outage
                if forge is None:
                    repository = await self._publisher.repository(it.project, it.root, it.job_id)
                    if not (forge := await self._publisher.forge_of(repository, it.remote)):
                        raise UserError("invalid", f"{it.remote} is on no known forge any more.")
                    wait = forge.poll
                await self._follow(it, forge, repository)
            except UserError as error:
                if forge is None or isinstance(error, ForgeDown | RateLimited | BadToken):
                    outage = error
                if isinstance(error, RateLimited):
                    wait = max(wait, error.wait)
                failures[f"Not followed: {error.message}"].append(it)
        for note, failed in failures.items():
            if not isinstance(outage, ForgeDown | RateLimited):  # These pass by themselves.
                self._alert(failed[0], note)
            for it in failed:
                await self._save(it, note=note)
        return wait

    def _alert(self, it: PullRequest, note: str) -> None:
        if it.note != note:
            self._store.pop_up(Popup("warning", f"Pull request #{it.number}: {note}", it.project))

    def _stored(self, it: PullRequest) -> PullRequest:
        return self._store.pull_requests.find(it.job_id, it.subject) or it

    async def _save(self, it: PullRequest, **fields: Any) -> PullRequest:
        """Store what was learned, unless publishing has moved on meanwhile."""

        def save() -> PullRequest:
            stored = self._stored(it)
            if (stored.number, stored.commit) != (it.number, it.commit):
                return it
            new = evolve(stored, **fields)
            return stored if new == stored else self._store.pull_requests.save(new)

        return await self._store.write(save)

    async def _follow(self, it: PullRequest, forge: Forge, repository: Repository) -> None:
        it = await self._finish_follow_up(self._stored(it), forge)
        lock = self._publisher.lock((it.job_id, it.subject))
        if lock.locked():
            return None  # It is being published, which may take as long as its check.
        async with lock:
            it = self._stored(it)
            pull = await forge.pull(it.number or 0)
            if pull.state != "open":
                return await self._end(it, pull)
            checks, unread = list[CiCheck](), None
            try:
                checks = await forge.checks(pull.head_sha)
            except Refused as refusal:  # Some tokens may do all but this.
                unread = f"Its CI cannot be read: {refusal.message}"
            is_moved = pull.head_sha != it.commit
            if is_moved and not it.is_taken_over:
                # A forge can lag behind our own push, so git has the last word.
                upstream = Upstream(it.remote, it.base, it.push_remote)
                target = await Target.of(repository, upstream, self._forges)
                if not (await target.branch(it.branch)).is_taken_over:
                    return None
                self._stop_follow_up(it)
            it = await self._save(it, ci=ci_state(checks), is_taken_over=is_moved)
        note = None if is_moved else await self._fire(it, pull, checks, forge, repository)
        if note:
            self._alert(it, note)
        await self._save(it, note=note or unread)
        return None

    async def _end(self, it: PullRequest, pull: Pull) -> None:
        """Settle the change first, so that after a crash this is done again."""
        self._stop_follow_up(it)
        if change := self._open_change(it):
            if pull.state == "closed":
                await self._changes.discard(change.id)
            else:
                await self._changes.mark_merged(change.id, f"{it.remote}/{it.base}")
        await self._save(it, state=pull.state, note=None, follow_up=None)

    def _stop_follow_up(self, it: PullRequest) -> None:
        self._vetting.withdraw(it.job_id, lambda key: key.startswith(f"{it.number} "))
        run = self._store.runs.find(it.follow_up.run_id) if it.follow_up else None
        if run and run.status.is_live:
            self._dispatcher.stop(task_id(it.job_id, it.subject))

    def _open_change(self, it: PullRequest) -> Change | None:
        change = self._store.changes.find(it.change_id)
        return change if change and change.isolation and change.state is ChangeState.OPEN else None

    async def _finish_follow_up(self, it: PullRequest, forge: Forge) -> PullRequest:
        """Publish what a follow-up that is over has left, and say on the forge how it went."""
        if not (done := it.follow_up) or not it.number:
            return it
        run = self._store.runs.find(done.run_id)
        if run and run.status.is_live:
            return it
        if run and (again := follow_ups.retry_at(run)):
            return await self._save(it, follow_up=None) if again <= self._clock.now() else it
        if run:
            if run.change_id and run.status is RunStatus.COMPLETED:
                await self._publisher.publish_unattended(run.change_id)
            it = self._stored(it)
            if it.follow_up != done or not it.number:
                return it  # Publishing found it closed.
            try:
                await forge.ensure_comment(it.number, run.id, follow_ups.reply(run, done, it))
            except Refused as refusal:  # As on a locked conversation. Trying again would not help.
                self._alert(it, f"No comment was left: {refusal.message}")
        return await self._save(it, follow_up=None, answered=(*it.answered, *done.keys))

    async def _fire(
        self, it: PullRequest, pull: Pull, checks: list[CiCheck], forge: Forge, repo: Repository
    ) -> str | None:
        """Start one follow-up for all that is new. Returns what keeps it from that, if anything."""
        job, change = self._store.jobs.find(it.job_id), self._open_change(it)
        if it.follow_up or not (job and change and follow_ups.is_followed(job, change)):
            return None
        if not self._store.chats.find(job.chat_id):
            return None
        found = await self._requests(it, job, forge) + await self._failures(it, checks, forge)
        note = None
        if await self._conflicts(it, pull, change, repo):
            if (await self._changes.rebased(change)).conflicts:
                found.append(follow_ups.conflict(it))
            else:
                note = f"It conflicts with {it.remote}/{it.base}. Pull that, and it is updated."
        if not found:
            return note
        if it.follow_ups >= (limit := traits.options_of(job).followups):
            causes = follow_ups.causes(found)
            return f"No follow-up for {causes}: it has had all of followups={limit}."
        if spent := self._writer.allowance(job).why_no_run():
            return f"Its follow-up waits: {spent.words}"
        await self._store.write(lambda: self._submit(it, found))
        return note

    def _submit(self, it: PullRequest, found: list[Feedback]) -> None:
        job, change = self._store.jobs.find(it.job_id), self._open_change(it)
        if not (job and change and follow_ups.is_followed(job, change)) or self._stored(it) != it:
            return  # The next look finds what still holds.
        feedback = "\n\n".join(each.text for each in found if each.text)
        cause = follow_ups.causes(found)
        if run := self._dispatcher.follow_up(job, it.subject, change.id, cause, feedback):
            begun = FollowUp(run.id, tuple(each.key for each in found), it.commit)
            self._store.pull_requests.save(
                evolve(it, follow_up=begun, follow_ups=it.follow_ups + 1)
            )

    async def _requests(self, it: PullRequest, job: Job, forge: Forge) -> list[Feedback]:
        """Return what writers ask for, in reviews and in `/kanna` comments."""
        said = [*await forge.reviews(it.number or 0), *await forge.comments(it.number or 0)]
        found = []
        for comment in said:
            if comment.id in it.answered or not (asked := follow_ups.request(comment)):
                continue
            is_allowed = await self._vetting.is_writer(forge, comment.author)
            if is_allowed is None:
                about = f"{forge.name} does not tell whether {comment.author} may write to it."
                about += f" Follow this up, on {it.url}?"
                is_allowed = await self._vetting.is_approved(
                    job, f"{it.number} {comment.id}", about, asked.text
                )
            found += [asked] if is_allowed else []
        return found

    async def _failures(
        self, it: PullRequest, checks: list[CiCheck], forge: Forge
    ) -> list[Feedback]:
        """Return the checks that fail on the pushed commit and not on its base, once all ended."""
        failed = [each for each in checks if each.state == "failed"]
        if it.ci != "failed" or not failed or follow_ups.ci_key(it) in it.answered:
            return []
        on_base = {each.name: each.state for each in await forge.checks(it.parent)}
        if any(on_base.get(each.name) == "pending" for each in failed):
            return []
        new = [each for each in failed if on_base.get(each.name) != "failed"]
        logs = [await forge.log(each) for each in new[: follow_ups.MOST_LOGS]]
        return [follow_ups.failed_ci(it, new, logs)] if new else []

    async def _conflicts(
        self, it: PullRequest, pull: Pull, change: Change, repository: Repository
    ) -> bool:
        seen = (pull.head_sha, pull.base_sha, pull.unmergeable)
        is_known = self._merging.get(pull.url) == seen or follow_ups.conflict(it).key in it.answered
        if pull.unmergeable is False or is_known:
            return False
        base = await repository.fetch_base(it.remote, f"{it.remote}/{it.base}")
        onto = await repository.tree_of(base)
        if isinstance(
            await repository.merge_onto(change.before, change.after, onto=onto), Conflict
        ):
            return True
        self._merging[pull.url] = seen
        return False

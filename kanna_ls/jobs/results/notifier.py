"""Where decisions reach the user: the inbox, notices, unread marks and findings."""

from collections.abc import Sequence

from attrs import frozen

from kanna_ls.chats.transcript import Transcripts
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.causes import REMOVALS, Reason
from kanna_ls.jobs.policy.decision import Decision
from kanna_ls.jobs.policy.ticks import is_one_shot
from kanna_ls.jobs.results import messages
from kanna_ls.jobs.results.inbox.alerts import POPUP_CHARS
from kanna_ls.jobs.results.inbox.rules import GAVE_UP, SUCCEEDED
from kanna_ls.jobs.results.inbox.service import Inbox
from kanna_ls.model import actions
from kanna_ls.model.chat import NoticeEntry
from kanna_ls.model.job import Cause, Job, Result, Run
from kanna_ls.model.limits import one_line
from kanna_ls.model.popup import Popup
from kanna_ls.store.jobs import UnreadableJob
from kanna_ls.store.store import Store


@frozen
class Notifier:
    """Tells the user of decisions. Call each method in the transaction that stores its subject."""

    _store: Store
    _transcripts: Transcripts
    _inbox: Inbox

    def follow(self, decision: Decision) -> None:
        job, run = decision.job, decision.run
        self._inbox.follow(decision)
        if decision.result and run:
            self._deliver(job, run, decision.result)
        if decision.findings is not None:
            self._store.findings.replace(job, decision.findings)
        for chat_id in decision.unread_chats:
            self._transcripts.mark_unread(chat_id)
        if decision.clock_reset:
            self._notice(job, messages.clock_reset(job))
        if decision.auto_paused:
            self._announce(job, "Paused", decision.auto_paused)
        # A removal needs no telling, and the card of a task's run says how that went.
        ended = decision.ended
        is_task_over = ended and ended.cause is Cause.HAD_ITS_ONE_RUN and traits.is_task(job)
        if ended and not (ended.cause in REMOVALS or is_task_over):
            self._announce(job, "Ended", ended)

    def tasks_ended(self, chat_id: str, tasks: Sequence[Job]) -> None:
        lines = [f"{job.id}  {messages.title(job)}" for job in tasks]
        text = "\n".join(["These scheduled tasks ended with the session:", *lines])
        self._transcripts.add(NoticeEntry(chat_id, text))

    def set_aside(self, row: UnreadableJob) -> None:
        text = messages.set_aside(row.id, row.part)
        if chat := self._store.chats.find(row.chat_id):
            buttons = (actions.on_job(actions.REMOVE, row.id),)
            self._transcripts.add(NoticeEntry(chat.id, text, job_id=row.id, actions=buttons))
            self._transcripts.mark_unread(chat.id)
        self._inbox.set_aside(row.id, chat, text)

    def _deliver(self, job: Job, run: Run, result: Result) -> None:
        job, by_agent = traits.for_run(job, run), run.message_id is not None
        for chat_id in traits.destination_chats(job):
            if (by_agent and chat_id == run.chat_id) or not self._store.chats.find(chat_id):
                continue
            notice = NoticeEntry(
                chat_id,
                result.text or "(no output)",
                markdown=by_agent,
                note=None if chat_id == job.chat_id else f"From {job.id}: {messages.title(job)}",
                job_id=job.id,
                run_id=run.id,
            )
            self._transcripts.add(notice)
            self._transcripts.mark_unread(chat_id)
        # The inbox tells of a change.
        is_told = run.subject or (traits.is_task(job) and run.change_id)
        is_reminder = is_one_shot(job) and not (traits.options_of(job).to or is_told)
        # With attention, the inbox raises the pop-up.
        if not run.attention and (is_reminder or traits.delivers_to(job, "notify")):
            text = result.text or run.summary or f"“{messages.title(job)}” has run."
            self._pop_up(job, text, run.chat_id)

    def _announce(self, job: Job, verb: str, reason: Reason) -> None:
        text = f"{verb} “{messages.title(job)}” ({job.id}): {reason.words.rstrip('.')}."
        self._notice(job, text)
        if reason.cause in SUCCEEDED:  # The bad endings are in the inbox.
            self._pop_up(job, text, job.chat_id)
        if not job.ended or reason.cause in SUCCEEDED | GAVE_UP:
            self._transcripts.mark_unread(job.chat_id)

    def _notice(self, job: Job, text: str) -> None:
        if self._store.chats.find(job.chat_id):
            can_resume = job.paused and not job.ended
            buttons = (actions.on_job(actions.RESUME, job.id),) if can_resume else ()
            self._transcripts.add(NoticeEntry(job.chat_id, text, job_id=job.id, actions=buttons))

    def _pop_up(self, job: Job, text: str, chat_id: str) -> None:
        buttons = (actions.show_chat(chat_id),)
        self._store.pop_up(
            Popup("info", one_line(text, POPUP_CHARS), job.project, chat_id, buttons)
        )

"""Where decisions reach the user: the inbox, notices, unread marks and findings."""

from collections.abc import Sequence

from kanna_ls.chats.transcript import Transcripts
from kanna_ls.jobs.results import wording
from kanna_ls.jobs.results.inbox.alerts import POPUP_CHARS
from kanna_ls.jobs.results.inbox.rules import GAVE_UP
from kanna_ls.jobs.results.inbox.service import Inbox
from kanna_ls.jobs.rules import effects, traits
from kanna_ls.jobs.rules.causes import REMOVALS, Why
from kanna_ls.jobs.rules.effects import Decision
from kanna_ls.jobs.rules.events import Result
from kanna_ls.jobs.rules.ticks import is_one_shot
from kanna_ls.model import actions
from kanna_ls.model.chat import NoticeEntry
from kanna_ls.model.job import Cause, Job, Run
from kanna_ls.model.limits import one_line
from kanna_ls.model.popup import Popup
from kanna_ls.store.jobs import SetAside
from kanna_ls.store.store import Store

# The good endings that the user has been waiting for. The bad ones are in the inbox.
_AWAITED = (Cause.LOOP_PASSES, Cause.GOAL_MET)


class Announcer:
    """Every method belongs in the transaction that stores what it speaks of."""

    def __init__(self, store: Store, transcripts: Transcripts, inbox: Inbox) -> None:
        self._inbox = inbox
        self._store = store
        self._transcripts = transcripts

    def follow(self, decision: Decision) -> None:
        job, run = decision.job, decision.run
        self._inbox.follow(decision)
        for effect in decision.effects:
            match effect:
                case effects.Deliver(result) if run:
                    self._deliver(job, run, result)
                case effects.SetFindings(findings):
                    self._store.findings.replace(job, findings)
                case effects.MarkUnread(chat_id):
                    self._transcripts.mark_unread(chat_id)
                case effects.Reanchored():
                    self._notice(job, wording.reanchored(job))
                case effects.Halted(why):
                    self._tell(job, "Paused", why)
                case effects.Ended(why) if why.cause not in REMOVALS:  # those need no telling
                    self._tell(job, "Ended", why)

    def tasks_ended(self, chat_id: str, tasks: Sequence[Job]) -> None:
        lines = [f"{job.id}  {wording.title(job)}" for job in tasks]
        text = "\n".join(["These scheduled tasks ended with the session:", *lines])
        self._transcripts.add(NoticeEntry(chat_id, text))

    def set_aside(self, row: SetAside) -> None:
        text = wording.set_aside(row.id, row.part)
        if chat := self._store.chats.find(row.chat_id):
            buttons = (actions.on_job(actions.REMOVE, row.id),)
            self._transcripts.add(NoticeEntry(chat.id, text, job_id=row.id, actions=buttons))
            self._transcripts.mark_unread(chat.id)
        self._inbox.set_aside(row.id, chat, text)

    def _deliver(self, job: Job, run: Run, result: Result) -> None:
        by_agent = run.message_id is not None
        for chat_id in traits.destination_chats(job):
            if (by_agent and chat_id == run.chat_id) or not self._store.chats.find(chat_id):
                continue
            notice = NoticeEntry(
                chat_id,
                result.text or "(no output)",
                markdown=by_agent,
                note=None if chat_id == job.chat_id else f"From {job.id}: {wording.title(job)}",
                job_id=job.id,
                run_id=run.id,
            )
            self._transcripts.add(notice)
            self._transcripts.mark_unread(chat_id)
        is_reminder = not traits.options_of(job).to and is_one_shot(job)
        # With attention, the inbox raises the pop-up.
        if not run.attention and (is_reminder or traits.delivers_to(job, "notify")):
            text = result.text or run.summary or f"“{wording.title(job)}” has run."
            self._pop_up(job, text, run.chat_id)

    def _tell(self, job: Job, verb: str, why: Why) -> None:
        text = f"{verb} “{wording.title(job)}” ({job.id}): {why.words.rstrip('.')}."
        self._notice(job, text)
        if why.cause in _AWAITED:
            self._pop_up(job, text, job.chat_id)
        if not job.ended or why.cause in _AWAITED or why.cause in GAVE_UP:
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

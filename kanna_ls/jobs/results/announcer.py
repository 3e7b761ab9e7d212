"""Where decisions reach the user: notices, pop-ups, unread marks and findings."""

from collections.abc import Sequence

from kanna_ls.chats.transcript import Transcripts
from kanna_ls.jobs.results import wording
from kanna_ls.jobs.rules import effects, traits
from kanna_ls.jobs.rules.causes import Why
from kanna_ls.jobs.rules.effects import Decision
from kanna_ls.jobs.rules.events import Result
from kanna_ls.jobs.rules.ticks import is_one_shot
from kanna_ls.model import actions
from kanna_ls.model.chat import NoticeEntry
from kanna_ls.model.job import Cause, Job, Run
from kanna_ls.model.limits import one_line
from kanna_ls.model.popup import Level, Popup
from kanna_ls.store.jobs import SetAside
from kanna_ls.store.store import Store
from kanna_ls.syntax.wording import plural

POPUP_CHARS = 400

# The endings that the user has been waiting for. Others get only a notice.
_AWAITED: dict[Cause, Level] = {
    Cause.LOOP_PASSES: "info",
    Cause.GOAL_MET: "info",
    Cause.LOOP_STILL_FAILS: "warning",
    Cause.GOAL_BLOCKED: "warning",
    Cause.GOAL_NOT_MET: "warning",
    Cause.NOT_PERSISTENT: "warning",
    Cause.SCRIPT_EXITED: "warning",
    Cause.SCRIPT_NOT_STARTED: "warning",
    Cause.FAILURES: "error",
}
# The user did these, and needs no telling.
_ASKED_FOR = (Cause.REMOVED, Cause.REMOVED_FROM_FILE, Cause.CHAT_DELETED, Cause.SESSION_ENDED)


class Announcer:
    """Every method belongs in the transaction that stores what it speaks of."""

    def __init__(self, store: Store, transcripts: Transcripts) -> None:
        self._store = store
        self._transcripts = transcripts

    def follow(self, decision: Decision) -> None:
        job, run = decision.job, decision.run
        for effect in decision.effects:
            match effect:
                case effects.Deliver(result) if run:
                    self._deliver(job, run, result)
                case effects.SetFindings(findings):
                    self._store.findings.replace(job, findings)
                case effects.MarkUnread(chat_id):
                    self._transcripts.mark_unread(chat_id)
                case effects.StartedFailing() if run:
                    text = f"“{wording.title(job)}” failed: {run.reason}"
                    self._pop_up(job, "error", text, run.chat_id)
                case effects.Recovered(count):
                    failures = plural(count, "failed run")
                    text = f"“{wording.title(job)}” works again after {failures}."
                    self._pop_up(job, "info", text, job.chat_id)
                case effects.Reanchored():
                    self._notice(job, wording.reanchored(job))
                case effects.Halted(why):
                    self._tell(job, "Paused", why, "warning")
                case effects.Ended(why) if why.cause not in _ASKED_FOR:
                    self._tell(job, "Ended", why, _AWAITED.get(why.cause))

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
        self._store.pop_up(Popup("error", text, chat.project if chat else None))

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
        if run.attention:
            text = f"“{wording.title(job)}” needs attention: {run.summary}"
            self._pop_up(job, "warning", text, run.chat_id)
        elif is_reminder or traits.delivers_to(job, "notify"):
            text = result.text or run.summary or f"“{wording.title(job)}” has run."
            self._pop_up(job, "info", text, run.chat_id)

    def _tell(self, job: Job, verb: str, why: Why, level: Level | None) -> None:
        text = f"{verb} “{wording.title(job)}” ({job.id}): {why.words.rstrip('.')}."
        self._notice(job, text)
        if level:
            self._pop_up(job, level, text, job.chat_id)
            self._transcripts.mark_unread(job.chat_id)

    def _notice(self, job: Job, text: str) -> None:
        if self._store.chats.find(job.chat_id):
            can_resume = job.paused and not job.ended
            buttons = (actions.on_job(actions.RESUME, job.id),) if can_resume else ()
            self._transcripts.add(NoticeEntry(job.chat_id, text, job_id=job.id, actions=buttons))

    def _pop_up(self, job: Job, level: Level, text: str, chat_id: str) -> None:
        buttons = (actions.show_chat(chat_id),)
        self._store.pop_up(Popup(level, one_line(text, POPUP_CHARS), job.project, chat_id, buttons))

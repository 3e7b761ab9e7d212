"""The entries that a job puts in its chat."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from kanna_ls.chats.services import Services
from kanna_ls.jobs import traits, wording
from kanna_ls.model import actions
from kanna_ls.model.chat import Action, Entry, EntryKind
from kanna_ls.model.job import Job, Run, RunStatus
from kanna_ls.model.limits import one_line
from kanna_ls.model.popup import Level, Popup
from kanna_ls.model.spec import Mode

POPUP_CHARS = 400


def controls(job: Job) -> tuple[Action, ...]:
    switch = actions.RESUME if job.paused else actions.PAUSE
    commands = (switch, actions.RUN, actions.SHOW_RUNS, actions.REMOVE)
    return tuple(actions.on_job(command, job.id) for command in commands)


def _run_buttons(job: Job, run: Run) -> tuple[Action, ...]:
    buttons = [actions.show_chat(run.chat_id)] if run.chat_id != job.chat_id else []
    if run.message_id and run.status.is_live:
        buttons.append(actions.cancel("Stop", run.chat_id, run.message_id))
    elif run.message_id and job.spec.mode is Mode.INLINE and not traits.waits_for_chat(job):
        buttons.append(actions.continue_run(run.id))
    if run.status is RunStatus.FAILED and not job.ended:
        buttons.append(actions.on_job(actions.RUN, job.id))
    return tuple(buttons)


class Cards:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._store = services.store
        self._transcripts = services.transcripts

    def armed(self, job: Job, verb: str, warnings: Sequence[str], reply_to: str | None) -> Entry:
        terms = wording.terms(job, self._services.config.settings.jobs)
        return self._transcripts.add(
            job.chat_id,
            EntryKind.CRON_ARMED,
            "\n".join([f"{verb} {job.id}: {wording.title(job)}", *terms, *warnings]),
            job_id=job.id,
            warnings=tuple(warnings),
            actions=controls(job),
            reply_to=reply_to,
        )

    def run(self, job: Job, run: Run, summary: str | None = None) -> str | None:
        """Write or rewrite the run's card, and return its id."""
        details = [run.reason, summary, *run.warnings]
        return self._put(
            job,
            run,
            kind=EntryKind.RUN,
            text="\n".join([wording.run_headline(job, run), *filter(None, details)]),
            state=run.status.value,
            line=wording.title(job),
            cause=run.reason,
            summary=summary,
            attention=run.attention,
            warnings=run.warnings,
            usage=run.usage if run.usage.tokens else None,
            actions=_run_buttons(job, run),
        )

    def skipped(self, job: Job, run: Run) -> str | None:
        return self._put(
            job,
            run,
            kind=EntryKind.SKIPPED,
            text=wording.skipped(job, run),
            state=None,
            count=run.count,
            cause=run.reason,
        )

    def _put(self, job: Job, run: Run, **fields: Any) -> str | None:
        if job.ended and self._store.chats.find(job.chat_id) is None:
            return None
        if run.card_id and (card := self._store.entries.find(run.card_id)):
            return self._transcripts.change(card, **fields).id
        return self._transcripts.add(job.chat_id, job_id=job.id, run_id=run.id, **fields).id

    def missed(self, job: Job, count: int, since: datetime) -> None:
        self._transcripts.add(
            job.chat_id,
            EntryKind.MISSED,
            wording.missed(job, count, since),
            job_id=job.id,
            count=count,
            actions=(actions.on_job(actions.RUN, job.id),),
        )

    def notice(self, job: Job, text: str) -> None:
        if self._store.chats.find(job.chat_id):
            buttons = (actions.on_job(actions.RESUME, job.id),) if job.paused else ()
            buttons = () if job.ended else buttons
            self._transcripts.add(
                job.chat_id, EntryKind.NOTICE, text, job_id=job.id, actions=buttons
            )

    def pop_up(self, job: Job, level: Level, text: str, chat_id: str | None = None) -> None:
        chat_id = chat_id or job.chat_id
        buttons = (actions.show_chat(chat_id),)
        self._store.pop_up(Popup(level, one_line(text, POPUP_CHARS), job.project, chat_id, buttons))

"""All that the end of a run brings about, in one transaction."""

from attrs import evolve

from kanna_ls.jobs import goals, traits
from kanna_ls.jobs.attempt import UNMET, Attempt, Done, Ending
from kanna_ls.jobs.delivery import destination_chats
from kanna_ls.jobs.ledger import Over, Skip
from kanna_ls.jobs.machinery import Machinery
from kanna_ls.jobs.ticks import cursor_from, is_one_shot
from kanna_ls.model.chat import ChatStatus
from kanna_ls.model.job import Job, JobKind, RunStatus, Source


def record_ending(machinery: Machinery, attempt: Attempt, ending: Ending) -> None:
    store, ledger = machinery.services.store, machinery.ledger
    job = store.jobs.get(attempt.job.id)
    # A change that could not be acted on must still be a change at the next fire.
    is_handled = ending == UNMET or (isinstance(ending, Done) and ending.result is not None)
    is_same_trigger = traits.gate_command(job) == traits.gate_command(attempt.job)
    if is_handled and is_same_trigger and traits.options_of(job).on.kind == "changed":
        job = evolve(job, last_result=attempt.digest)
    if _is_still_owed(job, attempt, ending):
        job = evolve(job, claimed_until=None)
        job = evolve(job, next_fire=cursor_from(job, machinery.clock.now()))
    if isinstance(ending, Over):
        if attempt.run.tentative:
            store.runs.delete(attempt.run)
        else:
            ledger.skip(job, attempt.run, Skip(ending.reason), alone=True)
        ledger.conclude(store.jobs.get(job.id), ending)
    elif isinstance(ending, Skip):
        _record_skip(machinery, job, attempt, ending)
    elif ending.status is RunStatus.CANCELLED and attempt.run.tentative:
        if job.kind.source is Source.AFTER_RUN:
            store.runs.delete(attempt.run)  # it stands for no tick
        else:
            ledger.skip(job, attempt.run, Skip("the job was stopped first", quiet=True))
    else:
        _record_run(machinery, job, attempt, ending)


def _is_still_owed(job: Job, attempt: Attempt, ending: Ending) -> bool:
    """A pause has withdrawn the job's only fire, so resuming must bring it back."""
    is_cancelled = isinstance(ending, Done) and ending.status is RunStatus.CANCELLED
    return is_cancelled and not (attempt.run.started_at or job.ended) and is_one_shot(job)


def _record_skip(machinery: Machinery, job: Job, attempt: Attempt, skip: Skip) -> None:
    store, ledger = machinery.services.store, machinery.ledger
    if skip == UNMET:
        job = ledger.gate_works(job)
        # The problems are gone, unless the result is merely the same as before.
        if traits.delivers_to(job, "problems") and traits.options_of(job).on.kind != "changed":
            store.findings.replace(job, ())
    ledger.skip(job, attempt.run, skip)
    ledger.after_skip(store.jobs.get(job.id), skip)


def _record_run(machinery: Machinery, job: Job, attempt: Attempt, done: Done) -> None:
    store, ledger = machinery.services.store, machinery.ledger
    run, report = evolve(attempt.run, status=done.status, reason=done.reason), attempt.report
    has_turn = run.message_id is not None
    is_shown_in_full = job.chat_id in destination_chats(job) or (
        has_turn and run.chat_id == job.chat_id
    )
    if run.status is not RunStatus.CANCELLED:
        job = evolve(job, gate_fails=not (attempt.digest or run.started_at))
    ledger.finish(job, run, run.summary if report or not is_shown_in_full else None)
    if done.result and traits.options_of(attempt.job).goal:
        if not job.ended:
            goals.set_goal(machinery, job, done.result.text)
    elif done.result:
        machinery.delivery.hand_over(job, run, done.result)
    is_quiet = report is not None and not report.attention
    if done.status is RunStatus.FAILED or (has_turn and not is_quiet):
        for chat_id in {job.chat_id, run.chat_id}:
            machinery.services.transcripts.mark_unread(chat_id)
    if job.kind is JobKind.GOAL and report and report.goal:
        over = Over(f"the goal is {report.goal}: {run.summary}")
        over = evolve(over, level="warning") if report.goal == "blocked" else over
        ledger.conclude(store.jobs.get(job.id), over)
    ledger.check_stops(store.jobs.get(job.id), run)
    _archive_surplus(machinery, job)


def _archive_surplus(machinery: Machinery, job: Job) -> None:
    if (retain := traits.options_of(job).retain) is None:
        return
    chats = machinery.services.store.chats
    for chat in [each for each in chats.spawned_by(job.id) if not each.written_in][retain:]:
        if chat.status is ChatStatus.IDLE and not chat.has_active_job:
            chats.change(chat.id, archived=True)

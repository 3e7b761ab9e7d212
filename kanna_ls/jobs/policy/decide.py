"""A run's whole life: skipping, overlap, budgets, failure streaks and what its end brings."""

from datetime import datetime
from typing import assert_never

from attrs import evolve

from kanna_ls.config import JobSettings
from kanna_ls.jobs.policy import events, stop_conditions, traits
from kanna_ls.jobs.policy.budgets import Allowance, charged
from kanna_ls.jobs.policy.causes import EXCUSED, OBSTACLES, Reason
from kanna_ls.jobs.policy.decision import Decision
from kanna_ls.jobs.policy.states import check_move
from kanna_ls.jobs.policy.ticks import is_one_shot, with_next_fire
from kanna_ls.model.job import (
    Cause,
    Job,
    JobKind,
    Run,
    RunCheckpoint,
    RunNotes,
    RunStatus,
    SkipGroup,
    Source,
    Step,
    TriggerResult,
)


def decide(
    job: Job, run: Run, event: events.RunEvent, now: datetime, settings: JobSettings
) -> Decision:
    """Return the new job and run, and what follows once they are stored."""
    decision = Decision(job)
    match event:
        case events.Fired():
            _fire(decision, run, event, now, settings)
        case events.Began():
            _show(decision, _begun(run, event, now))
        case events.Progressed(checkpoint, note, status):
            status, usage = status or run.status, checkpoint.usage
            moved = evolve(run, status=status, usage=usage, note=note, checkpoint=checkpoint)
            _show(decision, moved)
        case events.UsageLimitHit(until, checkpoint, reason):
            held = evolve(
                run, resumes_at=until, checkpoint=checkpoint, usage=checkpoint.usage, note=None
            )
            cause, words = (reason.cause, reason.words) if reason else (None, None)
            _show(decision, evolve(held, status=RunStatus.QUEUED, cause=cause, reason=words))
        case events.Skipped():
            _skip_after_launch(decision, run, event, now)
        case events.JobDone(reason):
            _conclude(decision, run, reason, now)
        case events.Finished():
            _finish(decision, run, event, now, settings)
        case events.HostStopped():
            _recover(decision, run, event, now, settings)
        case _:
            assert_never(event)
    check_move(run, event, decision.run)
    return decision


def withdrawal(job: Job, run: Run) -> events.Finished | None:
    """Return how a run that is not at work must end, now that its job has changed."""
    if run.updates:
        return None
    if job.ended:
        cause = Cause.ENDED_WHILE_HELD if run.started_at else Cause.ENDED_FIRST
        return events.Finished(RunStatus.CANCELLED, Reason.of(cause))
    if run.subject and not (traits.is_backlog(job) or run.started_at):
        return events.Finished(RunStatus.CANCELLED, Reason.of(Cause.UNLISTED))
    if job.paused and not (run.manual or run.started_at):
        return events.Finished(RunStatus.CANCELLED, Reason.of(Cause.PAUSED_FIRST))
    return None


def given_up(reason: Reason, checkpoint: RunCheckpoint) -> events.Skipped | events.Finished:
    """Return how a run ends that cannot go on. What would skip a fire fails one that has begun."""
    if reason.cause in OBSTACLES and not checkpoint.agent:
        return events.Skipped(reason)
    return events.Finished(RunStatus.FAILED, reason)


def _begun(run: Run, began: events.Began, now: datetime) -> Run:
    return evolve(
        run,
        status=RunStatus.RUNNING,
        chat_id=began.chat_id,
        message_id=began.message_id,
        started_at=run.started_at or now,
        usage=began.checkpoint.usage,
        base=began.checkpoint.base,
        note=None,
        cause=None,
        reason=None,
        resumes_at=None,
        checkpoint=began.checkpoint,
    )


def _fire(
    decision: Decision, run: Run, fired: events.Fired, now: datetime, settings: JobSettings
) -> None:
    job, stats = decision.job, decision.job.stats
    has_trigger = traits.trigger_command(job) is not None or traits.is_backlog(job)
    waits = traits.waits_for_budget(job)
    if job.kind.repeats and not run.updates:
        run = evolve(run, round=stats.runs_done + 1)
    if run.subject:
        _launch(decision, run)
    elif stats.open_run_id:
        is_triggering = has_trigger and stats.open_run_id != stats.last_run_id and not run.manual
        reason = Reason.of(Cause.STILL_GATING if is_triggering else fired.overlap)
        _skip(decision, run, reason, now, alone=run.manual)
    elif obstacle := (
        (None if waits else Allowance(job, fired.payers, now, settings).why_no_run())
        or (None if has_trigger or fired.chat_is_free else Reason.of(Cause.CHAT_BUSY))
    ):
        _skip(decision, run, obstacle, now, alone=run.manual)
        if not run.updates:
            stop_conditions.after_skip(decision, obstacle, now)
    else:
        is_certain = run.manual or not (has_trigger or stats.skip_group)
        _launch(decision, run if is_certain else evolve(run, tentative=True))


def _launch(decision: Decision, run: Run) -> None:
    if run.tentative:
        job = decision.job
        decision.job, decision.run = evolve(job, stats=evolve(job.stats, open_run_id=run.id)), run
    else:
        _show(decision, run)
    decision.launches = True


def _show(decision: Decision, run: Run) -> None:
    """Make the run one that clients see, with a card."""
    stats = decision.job.stats
    own = run.id if run.status.is_live else None
    stats = evolve(
        stats,
        open_run_id=stats.open_run_id if run.subject else own,
        last_run_id=run.id,
        # A new card stands below the stretch's, so later skips start another.
        skip_group=stats.skip_group if run.card_id else None,
        last_started_at=run.started_at or stats.last_started_at,
    )
    decision.job = evolve(decision.job, stats=stats)
    decision.run = evolve(run, tentative=False) if run.tentative else run


def _skip(
    decision: Decision, run: Run, reason: Reason, now: datetime, *, alone: bool = False
) -> None:
    """Skip `run`. It joins the group of skips before it, unless it is to stand `alone`."""
    stats = decision.job.stats
    alone = alone or run.card_id is not None
    skip_group = SkipGroup(run.id, None if reason.is_quiet and not alone else reason.words)
    if stats.skip_group and stats.skip_group.reason == skip_group.reason and not alone:
        skip_group = stats.skip_group
        decision.joined_run_id = skip_group.run_id
    other = None if stats.open_run_id == run.id else stats.open_run_id
    shown = other if other and other == stats.last_run_id else skip_group.run_id
    stats = evolve(stats, open_run_id=other, last_run_id=shown, skip_group=skip_group)
    decision.job = evolve(decision.job, stats=stats)
    decision.run = evolve(
        run,
        status=RunStatus.SKIPPED,
        cause=reason.cause,
        reason=reason.words,
        finished_at=now,
        tentative=False,
        resumes_at=None,
        checkpoint=None,
    )


def _forget(decision: Decision, run: Run) -> None:
    decision.job = evolve(decision.job, stats=evolve(decision.job.stats, open_run_id=None))
    decision.deleted_run_id = run.id


def _skip_after_launch(
    decision: Decision, run: Run, skipped: events.Skipped, now: datetime
) -> None:
    job = decision.job
    if skipped.reason.cause is Cause.LISTED:
        _end_streak(decision)
        _skip(decision, run, skipped.reason, now)
        return
    if skipped.reason.cause is Cause.UNMET:
        _remember_result(decision, skipped.trigger_result)
        if job.stats.gate_fails:
            # An unmet condition shows that a trigger which was failing runs again.
            _end_streak(decision)
        # The problems are gone, unless the result is merely the same as before.
        if traits.delivers_to(job, "problems") and traits.options_of(job).on.kind != "changed":
            decision.findings = ()
    _skip(decision, run, skipped.reason, now)
    if not run.updates:
        stop_conditions.after_skip(decision, skipped.reason, now)


def _remember_result(decision: Decision, trigger_result: TriggerResult | None) -> None:
    """Keep a trigger's result for `on=changed`, which is right only once it has been acted on."""
    job = decision.job
    compares = traits.options_of(job).on.kind == "changed"
    if trigger_result and compares and trigger_result.command == traits.trigger_command(job):
        decision.job = evolve(job, stats=evolve(job.stats, last_result=trigger_result.digest))


def _end_streak(decision: Decision) -> None:
    job = decision.job
    decision.recovered = job.stats.failure_streak > 0
    stats = evolve(job.stats, failure_streak=0, excused_failures=0, gate_fails=False)
    decision.job = evolve(job, stats=stats)


def _conclude(decision: Decision, run: Run, reason: Reason, now: datetime) -> None:
    if run.tentative:
        _forget(decision, run)
    else:
        _skip(decision, run, reason, now, alone=True)
    decision.end(reason)


def _finish(
    decision: Decision, run: Run, finished: events.Finished, now: datetime, settings: JobSettings
) -> None:
    # One that a fire began and that fails counts as the job's, so that it is not tried for ever.
    if run.updates or (finished.checkpoint.updates and finished.status is RunStatus.COMPLETED):
        return _finish_update(decision, run, finished, now)
    reason, run = finished.reason, traits.with_work(run, finished)
    if reason and reason.cause is Cause.STOPPED and not (run.started_at or run.subject):
        stop_conditions.after_stop(decision, reason, now)
    job = decision.job
    if finished.status is RunStatus.CANCELLED:
        if not (run.started_at or job.ended or run.subject) and is_one_shot(job):
            # A pause has withdrawn the job's only fire, so resuming must bring it back.
            decision.job = with_next_fire(
                evolve(job, cursor=evolve(job.cursor, claimed_until=None)), now
            )
        if run.tentative and job.kind.repeats:
            return _forget(decision, run)
        if run.tentative:
            return _skip(decision, run, Reason.of(Cause.STOPPED_FIRST), now)
    run = _closed(run, finished, now)
    _count(decision, run, finished, now)
    _show(decision, run)
    _pass_on(decision, run, finished)
    stop_conditions.after_run(decision, run, finished.checkpoint.report, now, settings)
    return None


def _closed(run: Run, finished: events.Finished, now: datetime) -> Run:
    cause, words = (it.cause, it.words) if (it := finished.reason) else (None, None)
    return evolve(run, status=finished.status, cause=cause, reason=words, finished_at=now)


def _finish_update(decision: Decision, run: Run, finished: events.Finished, now: datetime) -> None:
    """End an update. It is paid for, but is none of the job's own runs, and delivers nothing."""
    run = _closed(traits.with_work(run, finished), finished, now)
    decision.card_has_summary = True
    _charge(decision, run, now)
    _show(decision, run)
    if run.status is RunStatus.FAILED:
        decision.unread_chats = (decision.job.chat_id,)


def _charge(decision: Decision, run: Run, now: datetime) -> None:
    decision.job = charged(decision.job, run.usage, now)
    if decision.job.origin.root_id and run.usage.tokens:
        decision.charge = run.usage


def _count(decision: Decision, run: Run, finished: events.Finished, now: datetime) -> None:
    if finished.result:
        _remember_result(decision, finished.checkpoint.trigger_result)
    # A backlog fails when it cannot list its items, whatever becomes of single ones.
    if run.status is RunStatus.COMPLETED and not run.subject:
        _end_streak(decision)
    _charge(decision, run, now)
    job, stats, checkpoint = decision.job, decision.job.stats, finished.checkpoint
    if stop_conditions.counts(run):
        stats = evolve(
            stats,
            runs_done=stats.runs_done + 1,
            last_done_id=run.id,
            sequel=None,
            has_command=stats.has_command or checkpoint.has_command,
            memory=_memory(job, run, checkpoint),
        )
    if run.status is RunStatus.FAILED and not run.subject:
        gate_fails = not (checkpoint.trigger_result or run.started_at)
        stats = evolve(
            stats,
            failure_streak=stats.failure_streak + 1,
            excused_failures=stats.excused_failures + (run.cause in EXCUSED),
            gate_fails=gate_fails,
        )
        decision.started_failing = stats.failure_streak == 1
    decision.job = evolve(job, stats=stats)


def _memory(job: Job, run: Run, checkpoint: RunCheckpoint) -> RunNotes | None:
    """Return the job's notes after a run. One that says nothing new keeps the old ones."""
    old, report = job.stats.memory or RunNotes(), checkpoint.report
    if not traits.options_of(job).notes:
        return job.stats.memory
    notes = old.notes if report is None or report.notes is None else report.notes
    new = RunNotes(run.summary or old.summary, notes or None)
    return new if new.summary or new.notes else None


def _pass_on(decision: Decision, run: Run, finished: events.Finished) -> None:
    job, result, report = decision.job, finished.result, finished.checkpoint.report
    has_turn = run.message_id is not None
    is_shown_in_full = job.chat_id in traits.destination_chats(job) or (
        has_turn and run.chat_id == job.chat_id
    )
    decision.card_has_summary = report is not None or not is_shown_in_full
    if result and not result.is_goal:
        decision.result = result
        # A job that has been removed meanwhile has had its findings cleared.
        if traits.delivers_to(job, "problems") and not job.ended:
            decision.findings = result.findings
    elif result and not job.ended:
        decision.goal = result.text
    # The other kinds belong to a conversation, so each of their turns is news there.
    is_news = has_turn and report is None and job.kind is not JobKind.CRON
    if run.status is RunStatus.FAILED or run.attention or is_news:
        decision.unread_chats = tuple(dict.fromkeys((job.chat_id, run.chat_id)))


def _recover(
    decision: Decision, run: Run, stop: events.HostStopped, now: datetime, settings: JobSettings
) -> None:
    job, saved = decision.job, run.checkpoint or RunCheckpoint()
    # A trigger may have consumed what it reported, so it never runs twice for one fire.
    is_waiting = (
        run.status is RunStatus.QUEUED
        and traits.starts_turn(job)
        and (saved.step is Step.AGENT or not traits.trigger_command(job))
    )
    is_owed = (
        saved.trigger_result
        or job.kind.source is Source.STREAM
        or stop.handed_over
        or traits.is_backlog(job)
        or is_one_shot(job)
    )
    if saved.step is Step.DELIVER:
        return _launch(decision, run)
    if run.resumes_at or (run.subject and is_waiting):
        if (ending := withdrawal(job, run)) is None:
            return _launch(decision, run)
    elif run.started_at is None and job.kind.repeats:
        ending = events.Finished(RunStatus.CANCELLED, Reason.of(Cause.HOST_STOPPED_FIRST))
    elif is_waiting and is_owed and job.is_active:
        return _launch(decision, evolve(run, late=True))
    else:
        ending = events.Finished.failed(Cause.CUT_OFF)
    return _finish(decision, run, evolve(ending, checkpoint=saved), now, settings)

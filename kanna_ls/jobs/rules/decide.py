"""A run's whole life: skipping, overlap, budgets, failure streaks and what its end brings."""

from datetime import datetime
from typing import assert_never

from attrs import evolve

from kanna_ls.config import JobSettings
from kanna_ls.jobs.rules import effects, events, stops, traits
from kanna_ls.jobs.rules.causes import Why, because
from kanna_ls.jobs.rules.effects import Decision
from kanna_ls.jobs.rules.kinds import KINDS
from kanna_ls.jobs.rules.spending import any_spent_budget, charged
from kanna_ls.jobs.rules.states import check_move
from kanna_ls.jobs.rules.ticks import aimed, is_one_shot
from kanna_ls.model.job import Cause, Gated, Job, Memory, Progress, Run, RunStatus, Source, Stretch


def decide(
    job: Job, run: Run, event: events.RunEvent, now: datetime, settings: JobSettings
) -> Decision:
    """The new job and run, and the effects that follow once they are stored."""
    decision = Decision(job)
    match event:
        case events.Fired():
            _fire(decision, run, event, now, settings)
        case events.Overtaken():
            _skip(decision, run, because(Cause.OVERTAKEN), now)
        case events.LinedUp():
            _show(decision, run)
        case events.Began():
            _show(decision, _begun(run, event, now))
        case events.Noted(note):
            _show(decision, evolve(run, note=note))
        case events.Held(until, progress):
            held = evolve(run, resumes_at=until, progress=progress, usage=progress.usage, note=None)
            _show(decision, evolve(held, status=RunStatus.QUEUED))
        case events.Asked():
            _show(decision, evolve(run, status=RunStatus.WAITING))
        case events.Answered():
            _show(decision, evolve(run, status=RunStatus.RUNNING))
        case events.Skipped():
            _skip_in_course(decision, run, event, now)
        case events.Concluded(why):
            _conclude(decision, run, why, now)
        case events.Finished():
            _finish(decision, run, event, now, settings)
        case events.HostStopped():
            _recover(decision, run, event, now, settings)
        case _:
            assert_never(event)
    check_move(run.status, event, decision.run.status if decision.run else None)
    return decision


def withdrawal(job: Job, run: Run) -> events.Finished | None:
    """How a run that is not at work must end, now that its job has changed."""
    if job.ended:
        cause = Cause.ENDED_WHILE_HELD if run.started_at else Cause.ENDED_FIRST
        return events.Finished(RunStatus.CANCELLED, because(cause))
    if job.paused and not (run.manual or run.started_at):
        return events.Finished(RunStatus.CANCELLED, because(Cause.PAUSED_FIRST))
    return None


def _begun(run: Run, began: events.Began, now: datetime) -> Run:
    return evolve(
        run,
        status=RunStatus.RUNNING,
        chat_id=began.chat_id,
        message_id=began.message_id,
        started_at=run.started_at or now,
        usage=began.usage,
        note=None,
        resumes_at=None,
        progress=None,
    )


def _fire(
    decision: Decision, run: Run, fired: events.Fired, now: datetime, settings: JobSettings
) -> None:
    job, tally = decision.job, decision.job.tally
    has_gate = traits.gate_command(job) is not None
    if tally.open_run_id:
        is_gating = has_gate and tally.open_run_id != tally.last_run_id and not run.manual
        why = because(Cause.STILL_GATING if is_gating else fired.overlap)
        _skip(decision, run, why, now, alone=run.manual)
    elif obstacle := (
        any_spent_budget(job, fired.payers, now, settings)
        or (None if has_gate or fired.chat_is_free else because(Cause.CHAT_BUSY))
    ):
        _skip(decision, run, obstacle, now, alone=run.manual)
        stops.after_skip(decision, obstacle, now)
    else:
        is_certain = run.manual or not (has_gate or tally.stretch)
        _launch(decision, run if is_certain else evolve(run, tentative=True))


def _launch(decision: Decision, run: Run) -> None:
    if run.tentative:
        job = decision.job
        decision.job, decision.run = evolve(job, tally=evolve(job.tally, open_run_id=run.id)), run
    else:
        _show(decision, run)
    decision.effects.append(effects.Launch())


def _show(decision: Decision, run: Run) -> None:
    """The run is one that everyone sees, with a card."""
    tally = decision.job.tally
    tally = evolve(
        tally,
        open_run_id=run.id if run.status.is_live else None,
        last_run_id=run.id,
        # A new card stands below the stretch's, so later skips start another.
        stretch=tally.stretch if run.card_id else None,
        last_started_at=run.started_at or tally.last_started_at,
    )
    decision.job = evolve(decision.job, tally=tally)
    decision.run = evolve(run, tentative=False) if run.tentative else run


def _skip(decision: Decision, run: Run, why: Why, now: datetime, *, alone: bool = False) -> None:
    """`run` joins the stretch of skips before it, unless it is to stand `alone`."""
    tally = decision.job.tally
    alone = alone or run.card_id is not None
    stretch = Stretch(run.id, None if why.is_quiet and not alone else why.words)
    if tally.stretch and tally.stretch.reason == stretch.reason and not alone:
        stretch = tally.stretch
        decision.effects.append(effects.Join(stretch.run_id))
    other = None if tally.open_run_id == run.id else tally.open_run_id
    shown = other if other and other == tally.last_run_id else stretch.run_id
    tally = evolve(tally, open_run_id=other, last_run_id=shown, stretch=stretch)
    decision.job = evolve(decision.job, tally=tally)
    decision.run = evolve(
        run,
        status=RunStatus.SKIPPED,
        cause=why.cause,
        reason=why.words,
        finished_at=now,
        tentative=False,
        resumes_at=None,
        progress=None,
    )


def _forget(decision: Decision, run: Run) -> None:
    decision.job = evolve(decision.job, tally=evolve(decision.job.tally, open_run_id=None))
    decision.effects.append(effects.Forget(run))


def _skip_in_course(decision: Decision, run: Run, skipped: events.Skipped, now: datetime) -> None:
    job = decision.job
    if skipped.why.cause is Cause.UNMET:
        _remember_result(decision, skipped.gated)
        if job.tally.gate_fails:
            # An unmet condition shows that a trigger which was failing runs again.
            _end_streak(decision)
        # The problems are gone, unless the result is merely the same as before.
        if traits.delivers_to(job, "problems") and traits.options_of(job).on.kind != "changed":
            decision.effects.append(effects.SetFindings())
    _skip(decision, run, skipped.why, now)
    stops.after_skip(decision, skipped.why, now)


def _remember_result(decision: Decision, gated: Gated | None) -> None:
    """Only once it has been acted on: until then it must still count as a change."""
    job = decision.job
    compares = traits.options_of(job).on.kind == "changed"
    if gated and compares and gated.command == traits.gate_command(job):
        decision.job = evolve(job, tally=evolve(job.tally, last_result=gated.digest))


def _end_streak(decision: Decision) -> None:
    job = decision.job
    if job.tally.failure_streak:
        decision.effects.append(effects.Recovered(job.tally.failure_streak))
    decision.job = evolve(job, tally=evolve(job.tally, failure_streak=0, gate_fails=False))


def _conclude(decision: Decision, run: Run, why: Why, now: datetime) -> None:
    if run.tentative:
        _forget(decision, run)
    else:
        _skip(decision, run, why, now, alone=True)
    stops.end(decision, why)


def _finish(
    decision: Decision, run: Run, finished: events.Finished, now: datetime, settings: JobSettings
) -> None:
    why, run = finished.why, traits.with_work(run, finished)
    if why and why.cause is Cause.STOPPED and not run.started_at:
        stops.after_stop(decision, why, now)
    job = decision.job
    if finished.status is RunStatus.CANCELLED:
        if not (run.started_at or job.ended) and is_one_shot(job):
            # A pause has withdrawn the job's only fire, so resuming must bring it back.
            decision.job = aimed(evolve(job, cursor=evolve(job.cursor, claimed_until=None)), now)
        if run.tentative and KINDS[job.kind].goes_round:
            return _forget(decision, run)
        if run.tentative:
            return _skip(decision, run, because(Cause.STOPPED_FIRST), now)
    run = evolve(
        run,
        status=finished.status,
        cause=why.cause if why else None,
        reason=why.words if why else None,
        finished_at=now,
    )
    _count(decision, run, finished, now)
    _show(decision, run)
    _pass_on(decision, run, finished)
    stops.after_run(decision, run, finished.progress.report, now, settings)
    if (retain := traits.options_of(job).retain) is not None:
        decision.effects.append(effects.Retain(retain))
    return None


def _count(decision: Decision, run: Run, finished: events.Finished, now: datetime) -> None:
    if finished.result:
        _remember_result(decision, finished.progress.gated)
    if run.status is RunStatus.COMPLETED:
        _end_streak(decision)
    job = charged(decision.job, run.usage, now)
    tally, progress = job.tally, finished.progress
    if stops.counts(run):
        tally = evolve(
            tally,
            runs_done=tally.runs_done + 1,
            last_done_id=run.id,
            sequel=None,
            has_command=tally.has_command or progress.has_command,
            memory=_memory(job, run, progress),
        )
    if run.status is RunStatus.FAILED:
        gate_fails = not (progress.gated or run.started_at)
        tally = evolve(tally, failure_streak=tally.failure_streak + 1, gate_fails=gate_fails)
        if tally.failure_streak == 1:
            decision.effects.append(effects.StartedFailing())
    decision.job = evolve(job, tally=tally)
    if job.origin.root_id and run.usage.tokens:
        decision.effects.append(effects.Charge(run.usage))


def _memory(job: Job, run: Run, progress: Progress) -> Memory | None:
    """A run that says nothing new leaves what the one before it said."""
    old, report = job.tally.memory or Memory(), progress.report
    if not traits.options_of(job).notes:
        return job.tally.memory
    notes = old.notes if report is None or report.notes is None else report.notes
    new = Memory(run.summary or old.summary, notes or None)
    return new if new.summary or new.notes else None


def _pass_on(decision: Decision, run: Run, finished: events.Finished) -> None:
    job, result, report = decision.job, finished.result, finished.progress.report
    has_turn = run.message_id is not None
    is_shown_in_full = job.chat_id in traits.destination_chats(job) or (
        has_turn and run.chat_id == job.chat_id
    )
    decision.card_has_summary = report is not None or not is_shown_in_full
    if result and not result.is_goal:
        decision.effects.append(effects.Deliver(result))
        # A job that has been removed meanwhile has had its findings cleared.
        if traits.delivers_to(job, "problems") and not job.ended:
            decision.effects.append(effects.SetFindings(result.findings))
    elif result and not job.ended:
        decision.effects.append(effects.SetGoal(result.text))
    is_news = has_turn and report is None and KINDS[job.kind].is_conversational
    if run.status is RunStatus.FAILED or run.attention or is_news:
        decision.effects += map(effects.MarkUnread, dict.fromkeys((job.chat_id, run.chat_id)))


def _recover(
    decision: Decision, run: Run, stop: events.HostStopped, now: datetime, settings: JobSettings
) -> None:
    job = decision.job
    if run.progress:
        # It was waiting for a usage limit, and has all that it needs to go on.
        if ending := withdrawal(job, run):
            _finish(decision, run, evolve(ending, progress=run.progress), now, settings)
        else:
            _launch(decision, run)
        return
    # A trigger may have consumed what it reported, so it never runs twice for one fire.
    is_untouched = run.status is RunStatus.QUEUED and not traits.gate_command(job)
    is_owed = job.kind.source is Source.SCHEDULE and (stop.handed_over or is_one_shot(job))
    if is_untouched and is_owed and job.is_active and traits.starts_turn(job):
        _launch(decision, evolve(run, late=True))
    elif run.started_at is None and KINDS[job.kind].goes_round:
        ending = events.Finished(RunStatus.CANCELLED, because(Cause.HOST_STOPPED_FIRST))
        _finish(decision, run, ending, now, settings)
    else:
        ending = events.Finished(RunStatus.FAILED, because(Cause.CUT_OFF))
        _finish(decision, run, ending, now, settings)

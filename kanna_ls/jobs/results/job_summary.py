"""All that the user agrees to by arming a job, in words."""

import math
from datetime import datetime

from kanna_ls.chats.approvals import grant_words
from kanna_ls.config import JobSettings
from kanna_ls.jobs.policy import rate_limit, traits
from kanna_ls.jobs.policy.budgets import budget_of, cap_of, per_run
from kanna_ls.jobs.policy.stop_conditions import most_failures
from kanna_ls.jobs.policy.ticks import ticks_of
from kanna_ls.jobs.results.messages import description, moment
from kanna_ls.model.job import Job, JobKind, Source
from kanna_ls.model.limits import one_line
from kanna_ls.model.spec import UNLIMITED, Budget, Condition, Mode
from kanna_ls.model.turn import PERMISSION_WORDS, Permissions
from kanna_ls.syntax.cost_estimate import estimate_cost
from kanna_ls.syntax.messages import amount_words, duration_words, listed, plural

_FOLLOWING = "whatever is checked out (HEAD)"
_CONDITIONS = {
    "non_empty": "prints something",
    "exit_zero": "exits with 0",
    "exit_non_zero": "exits with anything but 0",
    "regex": "prints a match for",
    "always": "finishes",
    "changed": "gives another result than the time before",
}


def terms(job: Job, now: datetime, settings: JobSettings) -> list[str]:
    """A line for each matter."""
    lines = (
        _when(job, now, settings),
        _gate(job),
        _action(job),
        _place(job),
        _check(job),
        _rights(job, settings),
        *(f"Allowed: {one_line(grant_words(each), 200)}" for each in job.grants),
        _stops(job, settings),
    )
    return [line for line in lines if line]


def _when(job: Job, now: datetime, settings: JobSettings) -> str:
    words = description(job)
    words = words[0].upper() + words[1:]
    if job.kind is JobKind.MONITOR and traits.options_of(job).runs != 1:
        return f"{words}. It pauses after {rate_limit.TURNS_AN_HOUR} turns within an hour."
    if job.kind.source is not Source.SCHEDULE or (table := ticks_of(job).table).is_one_shot:
        return f"{words}."
    following = f"Next: {moment(job, job.cursor.next_fire)}." if job.cursor.next_fire else "Paused."
    if traits.is_backlog(job):
        return f"{words}. {following}"
    rate = estimate_cost(
        table,
        traits.options_of(job),
        now,
        runs_done=job.stats.runs_done,
        expires_at=job.cursor.expires_at,
        budget=settings.budget if traits.needs_model(job) else None,
        # Behind a trigger most fires cost nothing.
        per_run=None if traits.trigger_command(job) else per_run(job),
    )
    return f"{words}: {rate}. {following}"


def _place(job: Job) -> str:
    options = traits.options_of(job)
    if not options.is_isolated:
        return ""
    base = options.base or job.base or "HEAD"
    words = f"Works in a worktree of its own, from {_FOLLOWING if base == 'HEAD' else base}"
    if options.setup:
        words += f", set up with `{one_line(options.setup, 200)}`"
    if options.sandbox:
        reach = listed(["its provider", *options.hosts])
        words += f", in a sandbox that reaches only {reach}"
    return f"{words}. What it changes waits for your review."


def _check(job: Job) -> str:
    options = traits.options_of(job)
    if not options.verify:
        return ""
    turns = plural(options.rounds, "turn")
    kind = "draft pull request" if options.pr == "draft" else "pull request"
    then = f" A verified change is published as a {kind}, with no question." if options.pr else ""
    return f"`{one_line(options.verify, 200)}` must pass afterwards, within {turns}.{then}"


def _gate(job: Job) -> str:
    options = traits.options_of(job)
    if options.issues:
        return (
            f"Each open issue that a writer has labelled “{one_line(options.issues)}” gets one run,"
            f" with at most {options.open:,} under way or in review."
            " What anyone else has written waits for your approval."
        )
    if options.each:
        return (
            f"At each fire `{one_line(options.each, 200)}` runs in your checkout, unconfined."
            f" Every new line gets one run, with at most {options.open:,} under way or in review."
        )
    if options.trigger is None or job.kind.source is not Source.SCHEDULE:
        return ""
    return f"Only when `{one_line(options.trigger, 200)}` {_condition(options.on)}."


def _condition(condition: Condition) -> str:
    words = _CONDITIONS[condition.kind]
    return f"{words} `{one_line(condition.pattern)}`" if condition.pattern else words


def _action(job: Job) -> str:
    options = traits.options_of(job)
    places = listed([f"{each.kind}:{each.target}".rstrip(":") for each in options.to])
    if options.goal:
        return f"Sets the goal of {places or 'this chat'}."
    if not job.spec.instruction:
        return f"The output goes to {places or 'this chat'}, with no model."
    if job.spec.mode is Mode.SPAWN:
        where = "It gets a new chat." if traits.is_task(job) else "Each run gets a new chat."
    elif options.keep_context:
        where = "Runs in this chat, between turns, and keeps its context."
    else:
        where = "Runs in this chat, and wipes its context before every run."
    return f"{where} The answer goes to {places}." if places else where


def _rights(job: Job, settings: JobSettings) -> str:
    if not traits.needs_model(job):
        return ""
    level = traits.permissions_of(job)
    options, timeout = traits.options_of(job), duration_words(traits.timeout_of(job, settings))
    sentences = [f"Permissions: {level} ({PERMISSION_WORDS[level]})."]
    if level in (Permissions.ASK, Permissions.EDIT):
        sentences.append(f"A run waits {duration_words(settings.hold_for)} for your answer.")
    sentences.append(f"Timeout: {timeout}.")
    if options.fallback:
        sentences.append(f"At a usage limit it runs on {options.fallback}.")
    if options.notes:
        sentences.append("Each run gets the last one's summary and notes.")
    return " ".join(sentences)


def _limit(limit: Budget, period: str) -> str:
    if limit == UNLIMITED:
        return "none"
    words = f"{amount_words(limit)} {period}"
    if limit.unit == "tokens":
        return words
    return f"{words} ({amount_words(limit.in_tokens)} where no cost is known)"


def _stops(job: Job, settings: JobSettings) -> str:
    options = traits.options_of(job)
    ends = []
    if options.runs and job.kind is not JobKind.MONITOR:
        ends.append(f"after {plural(options.runs, 'run')}")
    if job.cursor.expires_at:
        ends.append(f"on {moment(job, job.cursor.expires_at)}")
    if job.kind is JobKind.TASK:
        ends.append("with /clear")
    if job.kind is JobKind.LOOP:
        ends.append("when you send a message")
    sentences = [f"Ends {listed(ends, 'or')}."] if ends else []
    if traits.needs_model(job):
        cap, budget = cap_of(job, settings), budget_of(job, settings)
        period = "a day for all the project's tasks" if traits.is_task(job) else "a day"
        sentences.append(f"Cap: {_limit(cap, 'a run')}. Budget: {_limit(budget, period)}.")
    if (failures := most_failures(job, settings)) < math.inf and not traits.is_task(job):
        verb = "Ends" if job.kind.repeats else "Pauses"
        sentences.append(f"{verb} after {plural(int(failures), 'failure')} in a row.")
    return " ".join(sentences)

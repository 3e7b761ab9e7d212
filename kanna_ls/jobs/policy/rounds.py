"""The rule under `verify=` rounds, loops and goals: go on until it is met, or up to a limit."""

from attrs import frozen

from kanna_ls.config import JobSettings
from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.model.job import Cause
from kanna_ls.model.limits import one_line
from kanna_ls.model.spec import JobOptions
from kanna_ls.syntax.messages import plural


@frozen
class Rounds:
    limit: int
    # What one round is called.
    noun: str
    # Why it ends at the limit, and the facts for that cause's words before the count.
    exhausted: Cause
    facts: tuple[str, ...] = ()

    def ending(self, done: int) -> Reason | None:
        """Return why no round follows `done` rounds that fell short. None if one does."""
        if done < self.limit:
            return None
        return Reason.of(self.exhausted, *self.facts, plural(done, self.noun))


def of_verify(options: JobOptions) -> Rounds:
    return Rounds(options.rounds, "turn", Cause.VERIFY_FAILED, (one_line(options.verify or ""),))


def after_failed_check(options: JobOptions, done: int, *, is_unchanged: bool) -> Reason | None:
    """Return why no round follows one whose check has failed. None if one does."""
    limit = of_verify(options)
    if is_unchanged and done < limit.limit:
        return Reason.of(Cause.NO_PROGRESS, *limit.facts, plural(done, limit.noun))
    return limit.ending(done)


def of_loop(options: JobOptions, settings: JobSettings) -> Rounds:
    return Rounds(options.runs or settings.loop_rounds, "round", Cause.LOOP_STILL_FAILS)


def of_goal(options: JobOptions, settings: JobSettings) -> Rounds:
    return Rounds(options.runs or settings.goal_rounds, "turn", Cause.GOAL_NOT_MET)

"""When a job will fire, or would if its line were sent now."""

from datetime import UTC, datetime, timedelta

from attrs import frozen

from kanna_ls.composer.context import ComposerContext
from kanna_ls.jobs.clock import zone_named
from kanna_ls.model.job import Job
from kanna_ls.model.spec import JobSpec
from kanna_ls.syntax.cost_estimate import estimate_cost
from kanna_ls.syntax.message import CronArm, CronUpdate, Message
from kanna_ls.syntax.messages import time_words
from kanna_ls.syntax.options import read_options
from kanna_ls.syntax.spec import apply_patch, check_spec
from kanna_ls.syntax.timetable import Timetable, timetable


@frozen
class Forecast:
    spec: JobSpec
    table: Timetable
    now: datetime
    zone: str
    # The job as it is, when the forecast is not for a line yet to be sent.
    job: Job | None

    def fires(self, count: int) -> list[datetime]:
        """Return the next fires, short of the job's end."""
        options, job = read_options(self.spec.options), self.job
        if options.runs is not None:
            count = min(count, options.runs - (job.stats.runs_done if job else 0))
        shift = self.table.jitter(job.id) if job and options.jitter else timedelta(0)
        end = job.cursor.expires_at if job else options.expires and self.now + options.expires
        fires = [fire + shift for fire in self.table.upcoming(self.now - shift, count)]
        return [fire for fire in fires if not end or fire <= end]

    def rate_words(self) -> str:
        """Describe the rate: `288 runs a day`, or fewer where the job's limits end it sooner."""
        return estimate_cost(
            self.table,
            read_options(self.spec.options),
            self.now,
            runs_done=self.job.stats.runs_done if self.job else 0,
            expires_at=self.job.cursor.expires_at if self.job else None,
        )

    def when(self, fire: datetime) -> str:
        return time_words(fire, self.now, zone_named(self.zone))

    def describe(self) -> str:
        return f"{self.table.describe()} ({self.zone})"


def forecast_of_job(job: Job, context: ComposerContext) -> Forecast | None:
    """Forecast an armed job. None for one with no schedule, such as a monitor."""
    return _forecast(job.spec, job.cursor.anchor, context, job) if job.spec.schedule else None


def forecast_of_line(message: Message, context: ComposerContext) -> Forecast | None:
    """Forecast a line that arms a job, or that gives one a valid schedule."""
    if isinstance(message, CronArm):
        return _forecast(context.zones.applied_to(message.spec), context.now, context, None)
    if isinstance(message, CronUpdate) and len(jobs := context.jobs_named(message.job)) == 1:
        job = jobs[0]
        spec = apply_patch(job.spec, context.zones.patch_for(job, message.patch))
        if spec.schedule and check_spec(spec, job.spec) is None:
            # An interval keeps its anchor. A new `in 20m` counts from the update.
            table = timetable(spec.schedule, UTC, job.cursor.anchor)
            is_new_shot = table.is_one_shot and spec.schedule != job.spec.schedule
            return _forecast(spec, context.now if is_new_shot else job.cursor.anchor, context, None)
    return None


def _forecast(
    spec: JobSpec, anchor: datetime, context: ComposerContext, job: Job | None
) -> Forecast:
    zone = read_options(spec.options).tz or context.zones.host
    table = timetable(spec.schedule, zone_named(zone), anchor)
    return Forecast(spec, table, context.now, zone, job)

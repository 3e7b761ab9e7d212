"""Commands, schedules and jobs, as hovers and hints put them."""

import re

from kanna_ls.composer.context import ComposerContext
from kanna_ls.composer.forecast import Forecast, forecast_of_job
from kanna_ls.jobs.clock import zone_named
from kanna_ls.model.command import Command
from kanna_ls.model.job import Job
from kanna_ls.model.limits import one_line
from kanna_ls.syntax.chat_commands import Choices
from kanna_ls.syntax.messages import plural, time_words, usage_words

UNTRUSTED = "is not available until you trust this project"

_FIRES_SHOWN = 3
_CHOICES_SHOWN = 12
_MARKUP = re.compile(r"[\\`*_\[\]<>&~|#]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def escaped(text: str, limit: int = 200) -> str:
    """One line of Markdown that shows `text` and does nothing else."""
    return _MARKUP.sub(lambda mark: f"\\{mark[0]}", excerpt(text, limit))


def excerpt(text: str, limit: int = 60) -> str:
    line = one_line(text, limit)
    return line if line.isprintable() else _CONTROL.sub("�", line)


def task_words(job: Job) -> str:
    """What tells a job from the others in a list."""
    return excerpt(job.spec.instruction or str(job.spec.options.get("trigger", job.kind.value)))


def job_label(job: Job) -> str:
    return f"{job.name}: {task_words(job)}" if job.name else task_words(job)


def command_markdown(command: Command) -> str:
    usage = f"**/{escaped(command.name)}** {escaped(command.argument_hint or '')}".rstrip()
    paragraphs = [usage, escaped(command.description, 2_000)]
    if command.uses_positions and command.kind == "command":
        paragraphs.append(
            "It numbers its arguments. On Claude and OpenRouter `$0` is the first and `$1` the "
            "second; on Codex `$1` is the first."
        )
    if command.has_position_in_code:
        paragraphs.append(
            "**Warning:** it has `$1` to `$9` inside code, and an argument replaces those too. To "
            "keep one, write `$(2)` in awk and `${2}` in a shell."
        )
    if not command.available:
        paragraphs.append(f"It {UNTRUSTED}.")
    if command.path:
        place = escaped(str(command.path), 500)
        paragraphs.append(f"{command.source.capitalize()} {command.kind}: {place}")
    return "\n\n".join(paragraphs)


def choices_markdown(choices: Choices) -> str:
    lines = [
        f"- {escaped(value)}" + (f": {escaped(meaning)}" if meaning else "")
        for value, meaning in list(choices.values.items())[:_CHOICES_SHOWN]
    ]
    if (rest := len(choices.values) - len(lines)) > 0:
        lines.append(f"- and {rest:,} more")
    now = f"Now: **{escaped(choices.current)}**\n\n" if choices.current else ""
    return now + "\n".join(lines)


def forecast_words(forecast: Forecast) -> str:
    """Sum up a forecast: `every 5 minutes · next today 10:07 · 288 runs a day`."""
    if forecast.table.is_one_shot:
        return forecast.describe()
    coming = [f"next {forecast.when(fire)}" for fire in forecast.fires(1)]
    return " · ".join([forecast.describe(), *coming, forecast.rate_words()])


def forecast_markdown(forecast: Forecast) -> str:
    heading = f"**{escaped(forecast.describe(), 500)}**"
    if forecast.table.is_one_shot:
        return heading
    heading += f" · {forecast.rate_words()}"
    fires = [] if forecast.job and forecast.job.paused else forecast.fires(_FIRES_SHOWN)
    if not fires:
        return heading
    shifted = ", before jitter" if "jitter" in forecast.spec.options and not forecast.job else ""
    lines = "\n".join(f"- {forecast.when(fire)}" for fire in fires)
    return f"{heading}\n\nNext{shifted}:\n\n{lines}"


def state_words(job: Job, context: ComposerContext) -> str:
    """Sum up a job's state: `armed · next today 10:07 · last run completed`."""
    parts = ["paused" if job.paused else "armed"]
    if status := context.status_text(job):
        parts.append(status)
    elif job.cursor.next_fire and not job.paused:
        zone = job.cursor.timezone
        when = time_words(job.cursor.next_fire, context.now, zone_named(zone))
        parts.append(f"next {when}" + ("" if zone == context.zones.typed_in else f" ({zone})"))
    if run := context.last_run(job):
        parts.append(run.status.value if run.status.is_live else f"last run {run.status.value}")
        if run.attention:
            parts.append("needs attention")
    return " · ".join(parts)


def job_markdown(job: Job, context: ComposerContext) -> str:
    paragraphs = [f"`{job.id}` {state_words(job, context)}", escaped(job_label(job))]
    if job.paused and job.paused_reason:
        paragraphs.append(f"Paused: {escaped(job.paused_reason)}")
    if (run := context.last_run(job)) and (result := run.summary or run.reason):
        paragraphs.append(f"Last run: {escaped(result)}")
    if job.stats.runs_done:
        spent = f", {usage_words(job.stats.spend.total)}" if job.stats.spend.total.tokens else ""
        paragraphs.append(f"{plural(job.stats.runs_done, 'run')} so far{spent}")
    if forecast := forecast_of_job(job, context):
        paragraphs.append(forecast_markdown(forecast))
    return "\n\n".join(paragraphs)

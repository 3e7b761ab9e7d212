"""Hovers and inlay hints: what a message means, and how its job is doing."""

from attrs import frozen

from kanna_ls.composer.context import ComposerContext
from kanna_ls.composer.forecast import forecast_of_job, forecast_of_line
from kanna_ls.composer.messages import (
    choices_markdown,
    command_markdown,
    excerpt,
    forecast_markdown,
    forecast_words,
    job_markdown,
    state_words,
    task_words,
)
from kanna_ls.jobs.files.matching import BlockStatus
from kanna_ls.model.command import BUILT_INS, TASK, Command
from kanna_ls.model.job import Job
from kanna_ls.syntax.cron_line import lay_out_update, updated_job
from kanna_ls.syntax.document import Document
from kanna_ls.syntax.fields import fields_for
from kanna_ls.syntax.message import CronManage, CronUpdate, Message
from kanna_ls.syntax.options import OPTIONS
from kanna_ls.syntax.segments import MODES, Layout, lay_out, option_name
from kanna_ls.syntax.slash import built_in, slash_word
from kanna_ls.syntax.task_line import lay_out_task
from kanna_ls.syntax.template import PLACEHOLDER, PLACEHOLDERS
from kanna_ls.syntax.usage import CRON_HELP, SUBCOMMANDS
from kanna_ls.syntax.words import Span, Word, split_words, word_span_at

# So many of a file's messages get hints or lenses in one request. Other clients wait for it.
MOST_MARKED = 200


@frozen
class Hover:
    span: Span
    markdown: str


@frozen
class InlayHint:
    offset: int
    label: str
    # Markdown.
    tooltip: str | None = None


def hover(document: Document, offset: int, context: ComposerContext) -> Hover | None:
    """What the word at `offset` means, and under that the schedule or the job's state."""
    if not (found := shown_in(document, context, Span(offset, offset))):
        return None
    here, block = found[0], found[0].block
    if block.name_span and block.name_span.touches(offset):
        span, meaning = block.name_span, None
    elif block.start <= offset <= block.end:
        cursor = block.text_offset(offset)
        word = _word_hover(here, cursor, context)
        span = block.file_span(word.span if word else word_span_at(block.text, cursor))
        meaning = word.markdown if word else None
    else:
        return None
    sections = [each for each in (meaning, _summary(here, context)) if each]
    return Hover(span, "\n\n---\n\n".join(sections)) if sections else None


def inlay_hints(document: Document, context: ComposerContext, within: Span) -> list[InlayHint]:
    """Return a hint for each message with a schedule, a job, or a command that takes arguments."""
    return [
        InlayHint(
            each.block.file_span(Span(0, len(each.text.rstrip()))).end,
            label,
            None if document.is_file else _summary(each, context),
        )
        for each in shown_in(document, context, within)
        if (label := _label(each, document.is_file, context))
    ]


def lasting_hints(document: Document, context: ComposerContext, within: Span) -> list[InlayHint]:
    """Return the hints that the text alone decides, for an editor that asks only after an edit."""
    return [
        InlayHint(each.block.end, f"{forecast.describe()} · {forecast.rate_words()}")
        for each in shown_in(document, context, within)
        if (forecast := forecast_of_line(each.message, context)) and not forecast.table.is_one_shot
    ]


def shown_in(document: Document, context: ComposerContext, within: Span) -> list[BlockStatus]:
    found = context.compare(document).between(*within)[:MOST_MARKED]
    return [context.with_names(each) for each in found]


def _label(each: BlockStatus, is_file: bool, context: ComposerContext) -> str | None:
    if each.state == "armed" and each.job and (armed := forecast_of_job(each.job, context)):
        return f"{armed.describe()} · {state_words(each.job, context)}"
    if forecast := forecast_of_line(each.message, context):
        state = {"unarmed": " · not armed", "changed": " · not updated"}.get(each.state, "")
        return forecast_words(forecast) + (state if is_file else "")
    if job := _named_job(each.message, context):
        return f"{task_words(job)} · {state_words(job, context)}"
    return _argument_hint(each, context)


def _argument_hint(each: BlockStatus, context: ComposerContext) -> str | None:
    """Return the hint of a command's arguments. `/cron` and `/task` have diagnostics for that."""
    word = slash_word(each.text)
    if word is None or built_in(each.text) == "cron" or context.is_task(each.text):
        return None
    if line := context.chat_command(each.text):
        if current := context.choices(line.name).current:
            return f"(now: {excerpt(current)})"
        if line.argument.text:
            return None
    command = line.command if line else _command_named(word, context)
    return excerpt(command.argument_hint) if command and command.argument_hint else None


def _summary(each: BlockStatus, context: ComposerContext) -> str | None:
    job = each.job or _named_job(each.message, context)
    forecast = None if each.state == "armed" else forecast_of_line(each.message, context)
    if job and forecast:
        return f"{forecast_markdown(forecast)}\n\nUntil updated: {job_markdown(job, context)}"
    if job:
        return job_markdown(job, context)
    return forecast_markdown(forecast) if forecast else None


def _named_job(message: Message, context: ComposerContext) -> Job | None:
    if not isinstance(message, CronManage | CronUpdate) or message.job is None:
        return None
    jobs = context.jobs_named(message.job)
    return jobs[0] if len(jobs) == 1 else None


def _word_hover(each: BlockStatus, offset: int, context: ComposerContext) -> Hover | None:
    text = each.text
    if (first := slash_word(text)) is None:
        return None
    if context.is_task(text) and not first.span.touches(offset):
        layout = lay_out_task(text, first.end)
        word = next((word for word in layout.options if word.span.touches(offset)), None)
        return _job_word_hover(word, layout, context) if word else None
    if line := context.chat_command(text):
        about = [command_markdown(line.command), choices_markdown(context.choices(line.name))]
        span = first.span if first.span.touches(offset) else word_span_at(text, offset)
        return Hover(span, "\n\n".join(filter(None, about)))
    if built_in(text) != "cron":
        return _command_hover(first, context) if first.span.touches(offset) else None
    if first.span.touches(offset):
        alone = not text[first.end :].strip()
        return Hover(first.span, CRON_HELP) if alone else _command_hover(first, context)
    job = updated_job(text, first.end, context.names())
    if job or isinstance(each.message, CronManage):
        for verb in split_words(text[: job.start] if job else text, first.end)[:1]:
            if verb.span.touches(offset):
                return Hover(verb.span, f"`{verb.lower}`: {SUBCOMMANDS[verb.lower]}")
    for match in PLACEHOLDER.finditer(text):
        if match.start() <= offset < match.end():
            return Hover(Span(*match.span()), f"`{match[0]}`: {PLACEHOLDERS[match[1]]}")
    layout = lay_out_update(text, job) if job else lay_out(text, first.end)
    word = next((word for word in layout.words if word.span.touches(offset)), None)
    return _job_word_hover(word, layout, context) if word else None


def _job_word_hover(word: Word, layout: Layout, context: ComposerContext) -> Hover | None:
    if word == layout.mode:
        return Hover(word.span, f"`{word.lower}`: {MODES[word.lower]}")
    if word in layout.options and (option := OPTIONS.get(option_name(word))):
        lines = [f"- `{value}`: {text}" for value, text in option.suggestions.items() if text]
        return Hover(word.span, "\n".join([f"`{option.usage}`: {option.help}\n", *lines]).strip())
    if word in layout.schedule and len(layout.schedule) in (5, 6):
        field = fields_for(len(layout.schedule))[layout.schedule.index(word)]
        return Hover(word.span, f"The {field.name} field: {field.allowed}")
    return _command_hover(word, context) if layout.head[:1] == [word] else None


def _command_hover(word: Word, context: ComposerContext) -> Hover | None:
    command = _command_named(word, context) if word.text.startswith("/") else None
    return Hover(word.span, command_markdown(command)) if command else None


def _command_named(word: Word, context: ComposerContext) -> Command | None:
    if context.is_task(word.text):
        return TASK
    name = built_in(word.text)
    command = next((each for each in BUILT_INS if each.name == name), None)
    if command is None and context.commands:
        command = context.commands.find(word.text[1:])
    return command

"""What is wrong with a document, or is likely not what its writer meant."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Literal

from attrs import Factory, define, evolve, frozen

from kanna_ls.catalog.listing import Listing
from kanna_ls.composer.context import ComposerContext, may_update
from kanna_ls.composer.explain import shown_in
from kanna_ls.composer.forecast import Forecast, forecast_of_line
from kanna_ls.composer.messages import UNTRUSTED, task_words
from kanna_ls.jobs.files.matching import BlockStatus
from kanna_ls.model.chat import Correction
from kanna_ls.model.command import Command
from kanna_ls.model.job import Job
from kanna_ls.syntax.chat_commands import ChatCommandLine, check_argument
from kanna_ls.syntax.cron_line import looks_like_id
from kanna_ls.syntax.document import Document
from kanna_ls.syntax.errors import nearest, shown
from kanna_ls.syntax.foreign_commands import foreign_command_hint
from kanna_ls.syntax.lints import lint
from kanna_ls.syntax.message import CronArm, CronError, CronManage, CronUpdate, Message, PlainText
from kanna_ls.syntax.messages import listed
from kanna_ls.syntax.option_words import typed_value, value_span
from kanna_ls.syntax.options import options_where
from kanna_ls.syntax.schedule import is_now
from kanna_ls.syntax.segments import Layout, option_name
from kanna_ls.syntax.slash import slash_word
from kanna_ls.syntax.spec import apply_patch, check_spec
from kanna_ls.syntax.suggest import edit_between
from kanna_ls.syntax.task_line import parse_task, stray_option
from kanna_ls.syntax.template import ITEM, PLACEHOLDER
from kanna_ls.syntax.words import Span, Word, span_of

_LATER_CRON = re.compile(r"\n(/cron)(?!\S)", re.IGNORECASE)


@frozen
class Fix:
    """A quick fix, which puts `text` in place of `span`."""

    title: str
    span: Span
    text: str


@frozen
class Diagnostic:
    span: Span
    # A hint marks a line that is unfinished or in English, and so cannot be armed as it is.
    severity: Literal["error", "warning", "hint"]
    message: str
    # Likeliest first.
    fixes: tuple[Fix, ...] = ()

    @property
    def fix(self) -> Fix | None:
        """The preferred action: a fix that has no rival."""
        return self.fixes[0] if len(self.fixes) == 1 else None


@define
class DiagnosticCache:
    """What each message's text was found to have, so that an edit re-examines only its own."""

    setting: object = None
    by_text: dict[tuple[str, str], list[Diagnostic]] = Factory(dict)


def diagnose(document: Document, context: ComposerContext) -> list[Diagnostic]:
    return list(iter_diagnostics(document, context, DiagnosticCache()))


def diagnostics_between(
    document: Document, context: ComposerContext, within: Span
) -> Iterator[Diagnostic]:
    """Yield the diagnostics that may have a fix, in the messages that reach into `within`."""
    for each in shown_in(document, context, within):
        if each.span.start <= within.end and within.start <= each.span.end:  # not just its comments
            yield from _in_file(_of_message(each, document.is_file, context), each)


def iter_diagnostics(
    document: Document, context: ComposerContext, earlier: DiagnosticCache
) -> Iterator[Diagnostic]:
    found = context.compare(document)
    # While a line is invalid, as in mid-edit, a job that seems to have none may well be its own.
    if found.orphans and all(each.state != "invalid" for each in found.messages):
        first_line = Span(0, len(document.text.partition("\n")[0].rstrip()))
        yield from (_orphan(job, first_line) for job in found.orphans)
    setting = (context.commands, list(context.providers or ()), list(context.webhooks or ()))
    if setting != earlier.setting or len(earlier.by_text) > 2 * len(found.messages):
        earlier.setting, earlier.by_text = setting, {}
    for each in found.messages:
        yield from _of_status(each)
        if (own := earlier.by_text.get(key := (each.text, each.state))) is None:
            own = list(_of_message(context.with_names(each), document.is_file, context))
            follows_state = may_update(each.text) or context.chat_command(each.text)
            if _is_timeless(each.message) and not follows_state:
                earlier.by_text[key] = own
        yield from _in_file(own, each)


def _in_file(own: Iterable[Diagnostic], each: BlockStatus) -> Iterator[Diagnostic]:
    for diagnostic in own:
        fixes = tuple(evolve(fix, span=each.block.file_span(fix.span)) for fix in diagnostic.fixes)
        yield evolve(diagnostic, span=each.block.file_span(diagnostic.span), fixes=fixes)


def _is_timeless(message: Message) -> bool:
    """Whether neither the clock nor a job has a say in what is wrong with it."""
    if isinstance(message, CronArm):
        spec = message.spec
        return "expires" not in spec.options and not spec.schedule.lower().startswith("at")
    return not isinstance(message, CronManage | CronUpdate)


def _orphan(job: Job, span: Span) -> Diagnostic:
    return Diagnostic(
        span,
        "warning",
        f"{job.id} ({task_words(job)}) is no longer in this file, but is still "
        + ("kept, paused" if job.paused else "armed"),
    )


def _of_status(each: BlockStatus) -> Iterator[Diagnostic]:
    if each.state == "changed" and each.job:
        message = f"this line has changed since it was armed — update {each.job.id} to apply it"
        yield Diagnostic(each.span, "warning", message)
    elif each.state == "duplicate" and (word := _name_option(each.message)):
        message = "an earlier message has this name or heading — a name stands for one job"
        yield Diagnostic(each.block.file_span(word.span), "error", message)
    elif each.state == "duplicate" and each.block.name_span:
        message = f"an earlier message is also named {shown(each.key)} — a name stands for one job"
        yield Diagnostic(each.block.name_span, "error", message)
    elif each.state == "duplicate":
        message = "an earlier message is the same line — remove one, or name them with ### name"
        yield Diagnostic(each.span, "error", message)


def _name_option(message: Message) -> Word | None:
    options = message.layout.options if isinstance(message, CronArm) else []
    return next((word for word in options if option_name(word) == "name"), None)


def _of_message(each: BlockStatus, is_file: bool, context: ComposerContext) -> Iterator[Diagnostic]:
    """Yield one message's diagnostics, with offsets into its own text."""
    message, text = each.message, each.text
    if context.is_task(text):
        yield from _of_task(text, context)
        return
    if command := context.chat_command(text):
        yield from _of_chat_command(command, context)
        return
    if isinstance(message, CronError):
        fixes = _edits(text, message.fixes)
        start = message.span.start
        if is_file and start and _LATER_CRON.match(text, start - 1):
            fixes = _separator(start)
        if message.readings and not is_file:
            yield Diagnostic(message.span, "hint", _question_ahead(message), fixes)
        else:
            severity: Literal["hint", "error"] = "hint" if message.unfinished else "error"
            yield Diagnostic(message.span, severity, message.message, fixes)
    elif isinstance(message, PlainText) and message.name and (word := slash_word(text)):
        yield from _of_slash(word, message, context)
    if is_file and isinstance(message, PlainText) and (line := _LATER_CRON.search(text)):
        problem = "this line arms nothing, since it is part of the message above"
        yield Diagnostic(Span(*line.span(1)), "warning", problem, _separator(line.start(1)))
    if isinstance(message, CronManage | CronUpdate):
        yield from _of_job_id(message, context)
    if isinstance(message, CronArm | CronUpdate):
        yield from _of_instruction(text, message, context)
        yield from _of_names(message.layout, context)
        for found_lint in lint(text, message):
            yield Diagnostic(
                found_lint.span, "warning", found_lint.message, _edits(text, found_lint.fixes)
            )
        if each.state != "armed" and (forecast := forecast_of_line(message, context)):
            yield from _of_fires(forecast, message.layout, is_file)


def _of_task(text: str, context: ComposerContext) -> Iterator[Diagnostic]:
    if isinstance(line := parse_task(text), CronError):
        fixes = _edits(
            text, [Correction(f"Change it to {shown(line.fix)}", line.fix)] if line.fix else []
        )
        yield Diagnostic(line.span, "hint" if line.unfinished else "error", line.message, fixes)
        return
    if stray := stray_option(line):
        yield Diagnostic(stray[0].span, "warning", stray[1])
    yield from _of_names(line.layout, context)


def _of_chat_command(line: ChatCommandLine, context: ComposerContext) -> Iterator[Diagnostic]:
    choices = context.choices(line.name)
    # With no listing, the user may have a command of this name.
    if context.commands and (error := check_argument(line, choices)):
        fixes = _respelt(line.argument, choices.values)
        yield Diagnostic(error.span, "hint" if error.unfinished else "error", error.message, fixes)


def _question_ahead(error: CronError) -> str:
    if error.doubt:
        return f"{error.doubt} — send it, and choose a reading"
    return f"reads as: {' or '.join(each.title for each in error.readings)} — send it, and confirm"


def _separator(offset: int) -> tuple[Fix, ...]:
    return (Fix("Start a new message here", Span(offset, offset), "###\n"),)


def _edits(text: str, fixes: Iterable[Correction]) -> tuple[Fix, ...]:
    """The smallest edits, so that the cursor and the rest of the line stay put."""
    edits = ((fix.title, *edit_between(text, fix.line)[1:]) for fix in fixes)
    return tuple(Fix(title, old.span, new) for title, old, new in edits)


def _respelt(word: Word, names: Collection[str]) -> tuple[Fix, ...]:
    if (name := nearest(word.text, names)) is None:
        return ()
    return (Fix(f"Change {shown(word.text)} to {shown(name)}", word.span, name),)


def _of_slash(word: Word, message: PlainText, context: ComposerContext) -> Iterator[Diagnostic]:
    if message.name == "clear":
        problem = "/clear clears only when it is the whole message — this goes to the model"
        yield Diagnostic(word.span, "warning", problem)
    elif context.commands and (command := context.commands.find(word.text[1:])):
        yield from _of_command(word, command)
    elif error := foreign_command_hint(message.text):
        if context.commands:
            yield Diagnostic(word.span, "warning", error.message, _edits(message.text, error.fixes))
    else:
        yield from _of_unknown(word, message, context)


def _of_command(word: Word, command: Command) -> Iterator[Diagnostic]:
    if not command.available:
        yield Diagnostic(word.span, "warning", f"{word.text} {UNTRUSTED}")
    elif command.problem:
        yield Diagnostic(word.span, "warning", command.problem)


def _of_unknown(word: Word, message: PlainText, context: ComposerContext) -> Iterator[Diagnostic]:
    commands = (context.commands or Listing()).offered
    names = [f"/{name}" for each in commands for name in (each.name, *each.aliases)]
    # With nothing after it, the name may be half typed.
    if word.end == len(message.text) and any(word.lower[1:] in name.lower() for name in names):
        return
    fixes = _respelt(word, names)
    if fixes or context.commands:
        problem = f"there is no command {shown(word.text)} — this goes to the model as a prompt"
        meant = f". Did you mean {fixes[0].text}?" if fixes else ""
        yield Diagnostic(word.span, "warning", problem + meant, fixes)


def _of_job_id(message: CronManage | CronUpdate, context: ComposerContext) -> Iterator[Diagnostic]:
    if context.jobs is None or message.job is None or message.job_span is None:
        return
    jobs, typed = context.jobs_named(message.job), shown(message.job)
    if len(jobs) > 1:
        yield Diagnostic(message.job_span, "hint", f"{typed} is the start of {len(jobs):,} ids")
    elif not jobs:
        # "/cron remove old" is on its way to "/cron remove old branches spawn @weekly".
        is_id = looks_like_id(message.job)
        problem = f"there is no job {typed} — /cron list shows them"
        yield Diagnostic(message.job_span, "error" if is_id else "hint", problem)
    elif isinstance(message, CronUpdate) and jobs[0].spec.schedule:
        error = check_spec(apply_patch(jobs[0].spec, message.patch), jobs[0].spec)
        if error:
            yield Diagnostic(span_of(message.layout.words), "error", error.message)


def _of_instruction(
    text: str, message: CronArm | CronUpdate, context: ComposerContext
) -> Iterator[Diagnostic]:
    if not (head := message.layout.head):
        return
    start, end = span_of(head)
    quote = text[start] in '"“'
    word = slash_word(text[start + quote : end - quote])
    if word and context.commands and word.text != "/":
        word = Word(word.text, start + quote + word.start)
        command = context.commands.find(word.text[1:])
        if command is None:
            names = [f"/{each.name}" for each in context.commands.commands if each.path]
            problem = f"there is no skill or command {shown(word.text)} in this project"
            yield Diagnostic(word.span, "warning", problem, _respelt(word, names))
        else:
            yield from _of_command(word, command)
    has_trigger = any(option_name(word) == "trigger" for word in message.layout.options)
    if not has_trigger and (match := PLACEHOLDER.search(text, start, end)):
        problem = f"{match[0]} stays as written, since the job has no trigger to fill it"
        yield Diagnostic(Span(*match.span()), "warning", problem)
    yield from _of_item(message.layout)


def _of_item(layout: Layout) -> Iterator[Diagnostic]:
    shell = options_where(lambda it: it.runs_shell)
    if {"each", "issues"} & set(map(option_name, layout.options)):
        words = [word for word in layout.options if option_name(word) in shell]
        problem = f"{ITEM} is never filled into a shell command"
    else:
        words, problem = layout.head, f"{ITEM} stays as written, since the job has no each="
    for word in words:
        if (at := word.text.find(ITEM)) >= 0:
            yield Diagnostic(Word(ITEM, word.start + at).span, "warning", problem)


def _of_names(layout: Layout, context: ComposerContext) -> Iterator[Diagnostic]:
    """Warn of unknown providers and webhooks. In a team's file, others may have set them up."""
    for word in layout.options:
        option = option_name(word)
        if option in ("provider", "fallback") and context.providers is not None:
            yield from _of_name("provider", typed_value(word), word, context.providers)
        elif option == "to" and context.webhooks is not None:
            for item in typed_value(word).split(","):
                kind, _, name = item.strip().partition(":")
                if kind.lower() == "webhook":
                    yield from _of_name("webhook", name, word, context.webhooks)


def _of_name(noun: str, name: str, option: Word, known: Collection[str]) -> Iterator[Diagnostic]:
    if not name or name in known:
        return
    advice = f"use {listed(sorted(known), 'or')}" if known else "name it in config.toml"
    problem = f"unknown {noun} {shown(name)} — {advice}"
    if (at := option.text.rfind(name)) < 0:  # it holds a doubled quote
        yield Diagnostic(value_span(option), "warning", problem)
    else:
        word = Word(name, option.start + at)
        yield Diagnostic(word.span, "warning", problem, _respelt(word, known))


def _of_fires(forecast: Forecast, layout: Layout, is_file: bool) -> Iterator[Diagnostic]:
    if not layout.schedule or is_now(forecast.spec.schedule):
        return
    span = span_of(layout.schedule)
    if (first := forecast.table.next_after(forecast.now)) is None:
        # In a file, the job may simply have had its one run.
        yield Diagnostic(span, "warning" if is_file else "error", "this time has already passed")
    elif not forecast.fires(1):
        problem = f"the job expires before its first fire, {forecast.when(first)}"
        yield Diagnostic(span, "warning", problem)

"""What fits at the cursor."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from heapq import nsmallest

from kanna_ls.catalog.listing import Listing
from kanna_ls.composer.completion_items import (
    MOST_COMPLETIONS,
    Completion,
    completion_of,
    ranked,
    starting,
)
from kanna_ls.composer.context import ComposerContext
from kanna_ls.composer.messages import command_markdown, escaped, excerpt, job_label
from kanna_ls.jobs.clock import zone_named
from kanna_ls.model import limits
from kanna_ls.model.command import BUILT_INS, Command
from kanna_ls.model.ids import JOB_PREFIX
from kanna_ls.model.spec import JobSpec, Mode
from kanna_ls.syntax.chat_commands import ChatCommandLine, Choices
from kanna_ls.syntax.cron_line import WITH_ID, lay_out_update, updated_job
from kanna_ls.syntax.document import Document
from kanna_ls.syntax.errors import ParseError
from kanna_ls.syntax.fields import fields_for
from kanna_ls.syntax.options import OPTIONS, Option, options_where
from kanna_ls.syntax.recipes import ProjectCommands, recipes
from kanna_ls.syntax.schedule import SHORTCUTS, is_schedule
from kanna_ls.syntax.segments import (
    INSTRUCTION_OPTION,
    MODES,
    Layout,
    is_left_open,
    lay_out,
    option_name,
)
from kanna_ls.syntax.slash import built_in, slash_word
from kanna_ls.syntax.task_line import TASK_OPTIONS, lay_out_task
from kanna_ls.syntax.template import PLACEHOLDERS
from kanna_ls.syntax.timetable import timetable
from kanna_ls.syntax.usage import SUBCOMMANDS
from kanna_ls.syntax.words import Word, quote_value, word_span_at
from kanna_ls.syntax.zones import zone_names

# These make no sense for a task.
_TIMING = ("tz=", "runs=", "catchup=", "context=", "failures=", "retain=")
_FIRST_WORD = re.compile(r"/cron\s+[\w-]*\Z", re.IGNORECASE)
_MODEL_ARGUMENT = re.compile(r"^\s*/model +\S*\Z", re.IGNORECASE | re.MULTILINE)
_FORMS = (
    *("every 5m", "every 1h", "every 30s", *SHORTCUTS),
    *("0 9 * * 1-5", "*/15 * * * *", "now", "in 20m", "at 15:00"),
)
_AFTER_KEYWORD = {
    "every": ("30s", "1m", "5m", "15m", "30m", "1h", "6h", "24h"),
    "in": ("5m", "20m", "1h", "1d"),
    "at": ("09:00", "12:00", "15:00", "18:00"),
}
_OPEN_PLACEHOLDER = re.compile(r"(?<!\$)\{[a-z_]{0,9}\Z")
_LAST_NAME = re.compile(r"(?<![A-Za-z])[A-Za-z]{0,3}\Z")


def may_offer_recipes(document: Document, offset: int) -> bool:
    """Return whether `complete` needs the context's `project_commands` here."""
    return _FIRST_WORD.search(document.text, max(offset - 1_000, 0), offset) is not None


def offers_chats_models(document: Document, offset: int) -> bool:
    """Return whether the cursor is in the argument of `/model`."""
    return _MODEL_ARGUMENT.search(document.text, max(offset - 1_000, 0), offset) is not None


def complete(document: Document, offset: int, context: ComposerContext) -> list[Completion]:
    part = document.part_at(offset)
    if part is None or not part.block.start <= offset <= part.block.start + limits.CRON_LINE_CHARS:
        return []
    # The document's own text, since a block lacks the spaces that were just typed at its end.
    start, end = part.block.start, max(offset, part.block.end)
    if document.text[part.block.end : offset].strip():  # in a comment below the message
        return []
    # Padded, so that every offset in it counts in the document.
    before = " " * start + document.text[start:offset]
    if (first := slash_word(before)) is None:
        return []
    if first.end == offset:
        return _commands(first, (context.commands or Listing()).offered)
    if context.is_task(first.text):
        return _in_task_line(before, first.end, document.text[offset:end], context)
    if line := context.chat_command(before):
        return _arguments(line, offset, context.choices(line.name))
    if built_in(first.text) != "cron":
        return []
    return _in_cron_line(before, first.end, document.text[offset:end], context)[:MOST_COMPLETIONS]


def _arguments(line: ChatCommandLine, offset: int, choices: Choices) -> list[Completion]:
    if (typed := line.argument).end != offset:
        return []
    return [
        completion_of(
            typed,
            value,
            "value",
            "(now) " * (value == choices.current) + excerpt(choices.values[value], 120),
        )
        for value in ranked(typed.text, choices.values, str)
    ]


def _in_cron_line(
    before: str, start: int, after: str, context: ComposerContext
) -> list[Completion]:
    words = lay_out(before, start).words
    typed = Word("", len(before))
    if words and (words[-1].end == len(before) or is_left_open(words[-1])):
        typed = words.pop()
        typed = Word(before[typed.start :], typed.start)
    if placeholders := _complete_placeholder(typed):
        return placeholders
    if len(words) == 1 and words[0].lower in (*WITH_ID, "update"):
        modes = starting(typed, MODES, "keyword") if typed.text else []
        return _jobs(typed, words[0].lower, context) + modes
    job = updated_job(before[: typed.start], start, context.names())
    if typed.text.startswith("/") and len(words) == (2 if job else 0):
        on_disk = context.commands.commands[len(BUILT_INS) :] if context.commands else ()
        return _commands(typed, on_disk)
    if not words:
        keywords = starting(typed, SUBCOMMANDS | (MODES if typed.text else {}), "keyword")
        return keywords + ([] if after.strip() else _recipes(typed, context.project_commands))
    earlier, whole = before[: typed.start], before + after
    if job:
        layouts = lay_out_update(earlier, job), lay_out_update(whole, job)
    else:
        layouts = lay_out(earlier, start), lay_out(whole, start)
    return _complete_job_word(typed, *layouts, context, is_update=job is not None)


def _in_task_line(
    before: str, start: int, after: str, context: ComposerContext
) -> list[Completion]:
    typed = Word(before[(at := word_span_at(before, len(before)).start) :], at)
    earlier, whole = lay_out_task(before[:at], start), lay_out_task(before + after, start)
    if not earlier.head or lay_out_task(f"x{after}", 0).head[1:]:
        return []
    if "=" in typed.text:
        return _values(typed, whole, context)[:MOST_COMPLETIONS]
    # Most words are prose, which a menu would only disturb.
    if len(typed.text) < 3 and not earlier.options:
        return []
    used = set(map(option_name, whole.options))
    names = {f"{name}=": it.help for name, it in TASK_OPTIONS.items() if name not in used}
    return starting(typed, {name: names[name] for name in names if name not in _TIMING}, "option")


def _recipes(typed: Word, project: ProjectCommands) -> list[Completion]:
    return [
        Completion(
            recipe.name,
            "recipe",
            typed.span,
            recipe.line.removeprefix("/cron "),
            recipe.name if recipe.name.startswith(typed.text) else typed.text,
            f"Recipe: {recipe.summary}",
            escaped(recipe.line, 1_000),
        )
        for recipe in recipes(project).values()
        if f"-{typed.lower}" in f"-{recipe.name}"
    ]


def _commands(typed: Word, commands: tuple[Command, ...]) -> list[Completion]:
    name = typed.text[1:]
    found = ranked(name, commands, lambda command: command.name)
    if name and len(found) < MOST_COMPLETIONS:
        found += [
            command
            for command in commands
            if command.aliases
            and name.lower() not in command.name.lower()
            and any(alias.startswith(name) for alias in command.aliases)
        ]
    return [
        completion_of(typed, f"/{each.name}", each.kind, *_command_texts(each))
        for each in found[:MOST_COMPLETIONS]
    ]


# Each keystroke offers much the same commands again.
@lru_cache(maxsize=2_048)
def _command_texts(command: Command) -> tuple[str, str]:
    """Return a command's detail and its documentation."""
    hint = f"{excerpt(command.argument_hint)} · " if command.argument_hint else ""
    untrusted = "" if command.available else "(needs trust) "
    return untrusted + hint + excerpt(command.description, 120), command_markdown(command)


def _jobs(typed: Word, subcommand: str, context: ComposerContext) -> list[Completion]:
    """Complete a job by the start of its id, or by a word of its name or instruction."""
    starts = (typed.lower, JOB_PREFIX + typed.lower)
    needless = {"pause": True, "resume": False}.get(subcommand)
    fitting = (
        job
        for job in context.jobs or ()
        if job.ended is None
        and job.paused is not needless
        and (job.id.startswith(starts) or starts[0] in job_label(job).lower())
    )
    return [
        completion_of(
            typed, job.id, "job", f"{job_label(job)} · {job.spec.schedule or job.kind.value}"
        )
        for job in nsmallest(
            MOST_COMPLETIONS,
            fitting,
            key=lambda job: (not job.id.startswith(starts), job.chat_id != context.chat_id),
        )
    ]


def _complete_placeholder(typed: Word) -> list[Completion]:
    match = _OPEN_PLACEHOLDER.search(typed.text)
    if match is None or option_name(typed) in ("on", *options_where(lambda it: it.runs_shell)):
        return []
    choices = {f"{{{name}}}": meaning for name, meaning in PLACEHOLDERS.items()}
    return starting(Word(match[0], typed.start + match.start()), choices, "value")


def _complete_job_word(
    typed: Word, earlier: Layout, whole: Layout, context: ComposerContext, *, is_update: bool
) -> list[Completion]:
    """Complete a mode, schedule or option. `earlier` is the line up to `typed`, `whole` all."""
    if whole.mode and whole.mode.start > typed.end:
        return []  # in the instruction
    if earlier.mode is None and not is_update:
        return starting(typed, MODES, "keyword")
    if "=" in typed.text:
        return _values(typed, whole, context)
    schedule = " ".join(word.text for word in earlier.schedule)
    found = [] if earlier.options else _schedules(typed, earlier.schedule, context)
    if is_schedule(schedule) or (is_update and not schedule and not earlier.head):
        found += _option_names(typed, whole, is_update)
    if not earlier.words:
        return starting(typed, MODES, "keyword") + found
    # The mode word before may yet prove to be part of the instruction.
    return found or (starting(typed, MODES, "keyword") if typed.text else [])


def _schedules(typed: Word, before: list[Word], context: ComposerContext) -> list[Completion]:
    opening = "".join(f"{word.text} " for word in before)
    choices: tuple[str, ...] = ()
    if not before:
        choices = _FORMS
    elif len(before) == 1 and before[0].lower in _AFTER_KEYWORD:
        with_units = tuple(typed.text + unit for unit in "mhsd") if typed.text.isdigit() else ()
        choices = with_units + _AFTER_KEYWORD[before[0].lower]
    elif len(before) in (3, 4) and (match := _LAST_NAME.search(typed.text)):
        field = fields_for(5)[len(before)]
        names = dict(zip(field.short_names, field.names, strict=True))
        # After a digit or a star, the field is complete.
        if match[0] or typed.text[-1:] in ("", ",", "-"):
            return starting(Word(match[0], typed.start + match.start()), names, "value")
    described = {}
    for choice in choices:
        with suppress(ParseError):  # `every 2d`, `at 9m`
            described[choice] = timetable(
                opening + choice, zone_named(context.zones.typed_in), context.now
            ).describe()
    return starting(typed, described, "schedule")


def _option_names(typed: Word, whole: Layout, is_update: bool) -> list[Completion]:
    others = (word for word in whole.options if word.start != typed.start)
    used = {option_name(word): word.text.partition("=")[2].strip("\"'") for word in others}

    def fits(option: Option) -> bool:
        if is_update and not whole.head:
            return True  # the job may have what the option needs
        mode = Mode(whole.mode.lower) if whole.mode else Mode.SPAWN
        instruction = whole.head[0].text if whole.head else ""
        return not option.problem_in(JobSpec(instruction, mode, "", {**used, option.name: True}))

    choices = {
        name if option.is_flag else f"{name}=": option.help
        for name, option in OPTIONS.items()
        if name not in used and fits(option)
    }
    if is_update and not whole.head and INSTRUCTION_OPTION not in used:
        choices[f"{INSTRUCTION_OPTION}="] = "A new instruction, in quotes"
    return starting(typed, choices, "option")


def _values(word: Word, whole: Layout, context: ComposerContext) -> list[Completion]:
    name, _, value = word.text.partition("=")
    option = OPTIONS.get(name.lower())
    if option is None or quote_value(value or "x") != (value or "x"):
        return []
    *others, last = value.split(",") if option.is_list else [value]
    typed = Word(last, word.end - len(last))
    if option.name == "tz":
        return _matching(typed, dict.fromkeys(zone_names().values(), ""))
    if option.name == "model":
        return _matching(typed, _models(whole, context))
    if option.name in ("provider", "fallback"):
        return _matching(typed, dict.fromkeys(context.providers or (), ""))
    choices = _destinations(typed, context) if option.name == "to" else option.suggestions
    return starting(typed, {k: v for k, v in choices.items() if k not in others}, "value")


def _matching(typed: Word, choices: Mapping[str, str]) -> list[Completion]:
    return [
        completion_of(typed, quote_value(name), "value", choices[name])
        for name in ranked(typed.text, choices, str)
    ]


def _models(whole: Layout, context: ComposerContext) -> dict[str, str]:
    """Return the models, each with its provider. A line that names one gets only its models."""
    named = [
        word.text.partition("=")[2] for word in whole.options if option_name(word) == "provider"
    ]
    return {
        model: provider
        for provider, models in (context.models or {}).items()
        if not named or provider == named[0].strip("\"'")
        for model in models
    }


def _destinations(typed: Word, context: ComposerContext) -> Mapping[str, str]:
    if typed.lower.startswith("chat:"):
        return {f"chat:{chat.id}": excerpt(chat.title) for chat in context.chats()}
    if typed.lower.startswith("webhook:"):
        return {f"webhook:{name}": "" for name in context.webhooks or ()}
    return OPTIONS["to"].suggestions

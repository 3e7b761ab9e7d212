"""What fits at the cursor."""

import re
from functools import lru_cache
from heapq import nsmallest

from kanna_ls.composer.completion_items import MOST_OFFERS, Completion, offer, ranked, starting
from kanna_ls.composer.context import ComposerContext
from kanna_ls.composer.job_completion import complete_job_word, complete_placeholder
from kanna_ls.composer.messages import command_markdown, escaped, excerpt, job_label
from kanna_ls.model import limits
from kanna_ls.model.command import BUILT_INS, Command
from kanna_ls.model.ids import JOB_PREFIX
from kanna_ls.syntax.cron_line import lay_out_update, updated_job
from kanna_ls.syntax.document import Document
from kanna_ls.syntax.recipes import ProjectCommands, recipes
from kanna_ls.syntax.segments import MODES, is_left_open, lay_out
from kanna_ls.syntax.slash import built_in, slash_word
from kanna_ls.syntax.usage import SUBCOMMANDS
from kanna_ls.syntax.words import Word

_TAKE_ID = ("pause", "resume", "remove", "run", "update")
_FIRST_WORD = re.compile(r"/cron\s+[\w-]*\Z", re.IGNORECASE)


def may_offer_recipes(document: Document, offset: int) -> bool:
    """Return whether `complete` needs the context's `project_commands` here."""
    return _FIRST_WORD.search(document.text, max(offset - 1_000, 0), offset) is not None


def complete(document: Document, offset: int, around: ComposerContext) -> list[Completion]:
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
        return _commands(first, around.commands.commands if around.commands else BUILT_INS)
    if built_in(first.text) != "cron":
        return []
    return _in_cron_line(before, first.end, document.text[offset:end], around)[:MOST_OFFERS]


def _in_cron_line(before: str, start: int, after: str, around: ComposerContext) -> list[Completion]:
    words = lay_out(before, start).words
    typed = Word("", len(before))
    if words and (words[-1].end == len(before) or is_left_open(words[-1])):
        typed = words.pop()
        typed = Word(before[typed.start :], typed.start)
    if placeholders := complete_placeholder(typed):
        return placeholders
    if len(words) == 1 and words[0].lower in _TAKE_ID:
        modes = starting(typed, MODES, "keyword") if typed.text else []
        return _jobs(typed, words[0].lower, around) + modes
    job = updated_job(before[: typed.start], start, around.names())
    if typed.text.startswith("/") and len(words) == (2 if job else 0):
        on_disk = around.commands.commands[len(BUILT_INS) :] if around.commands else ()
        return _commands(typed, on_disk)
    if not words:
        keywords = starting(typed, SUBCOMMANDS | (MODES if typed.text else {}), "keyword")
        return keywords + ([] if after.strip() else _recipes(typed, around.project_commands))
    earlier, whole = before[: typed.start], before + after
    if job:
        layouts = lay_out_update(earlier, job), lay_out_update(whole, job)
    else:
        layouts = lay_out(earlier, start), lay_out(whole, start)
    return complete_job_word(typed, *layouts, around, is_update=job is not None)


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
    if name and len(found) < MOST_OFFERS:
        found += [
            command
            for command in commands
            if command.aliases
            and name.lower() not in command.name.lower()
            and any(alias.startswith(name) for alias in command.aliases)
        ]
    return [
        offer(typed, f"/{each.name}", each.kind, *_wording(each)) for each in found[:MOST_OFFERS]
    ]


# Each keystroke offers much the same commands again.
@lru_cache(maxsize=2_048)
def _wording(command: Command) -> tuple[str, str]:
    """Its detail and its documentation."""
    hint = f"{excerpt(command.argument_hint)} · " if command.argument_hint else ""
    untrusted = "" if command.available else "(needs trust) "
    return untrusted + hint + excerpt(command.description, 120), command_markdown(command)


def _jobs(typed: Word, subcommand: str, around: ComposerContext) -> list[Completion]:
    """By the start of their id, or by a word of their name or instruction."""
    starts = (typed.lower, JOB_PREFIX + typed.lower)
    needless = {"pause": True, "resume": False}.get(subcommand)
    fitting = (
        job
        for job in around.jobs or ()
        if job.ended is None
        and job.paused is not needless
        and (job.id.startswith(starts) or starts[0] in job_label(job).lower())
    )
    return [
        offer(typed, job.id, "job", f"{job_label(job)} · {job.spec.schedule or job.kind.value}")
        for job in nsmallest(
            MOST_OFFERS,
            fitting,
            key=lambda job: (not job.id.startswith(starts), job.chat_id != around.chat_id),
        )
    ]

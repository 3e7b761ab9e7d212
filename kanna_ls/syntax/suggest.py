"""Every plausible correction of a line, each checked and with its meaning in words."""

import re
from collections.abc import Container
from functools import partial

from attrs import evolve

from kanna_ls.model import limits
from kanna_ls.model.chat import Correction
from kanna_ls.syntax.cron_line import command_of, lay_out_update, read_line, updated_job
from kanna_ls.syntax.english.candidates import (
    Candidate,
    Suggestions,
    suggest_for_arm,
    suggest_for_update,
)
from kanna_ls.syntax.english.locate import find_phrase
from kanna_ls.syntax.errors import CronError, attempt, shown
from kanna_ls.syntax.messages import plural
from kanna_ls.syntax.segments import Layout, lay_out
from kanna_ls.syntax.timetable import schedule_words
from kanna_ls.syntax.words import Word, joined

_PIECE = re.compile(r"\s+|\S+")
_WHERE = {"spawn": "In a new chat", "inline": "In this chat"}


def with_fixes(error: CronError, text: str, names: Container[str]) -> CronError:
    """Add every plausible correction to the error of a `/cron` line."""
    if len(text) > limits.CRON_LINE_CHARS:
        return error
    command = command_of(text)
    job = updated_job(text, command.end, names)
    layout = lay_out_update(text, job) if job else lay_out(text, command.end)
    if error.fix and not _splits_a_phrase(text, layout, error):
        return evolve(error, fixes=(Correction(edit_between(text, error.fix)[0], error.fix),))
    error = evolve(error, fix=None, repairable=error.repairable or bool(error.fix and not job))
    if not (job or error.repairable):
        return error
    suggestions = suggest_for_update(text, layout) if job else suggest_for_arm(text, layout)
    fixes = checked_fixes(text[command.start : (job or command).end], suggestions, names)
    if len(fixes) == 1 or (fixes and suggestions.lacks_mode and not suggestions.cause):
        reading = suggestions.candidates[0].reading
        hint = f"It reads as {shown(reading.schedule)}: {_words(suggestions.candidates[0])}"
        return evolve(error, message=f"{error.message}. {hint}", fixes=fixes)
    if suggestions.cause:
        error = evolve(
            error, message=f"{error.message}. It has no single reading: {suggestions.cause}"
        )
    return evolve(error, fixes=fixes, doubt=suggestions.cause)


def checked_fixes(
    opening: str, suggestions: Suggestions, names: Container[str] = ()
) -> tuple[Correction, ...]:
    """Return the suggestions that parse. One alone counts as certain, so never one of several."""
    read, fixes = partial(read_line, names=names), []
    for candidate in suggestions.candidates:
        line: str | None = f"{opening} {candidate.text}"
        if isinstance(result := attempt(read, line or ""), CronError):
            line = result.fix
        if line:
            words, schedule = _words(candidate), candidate.reading.schedule
            # `at tomorrow 15:00` would only say the same again.
            words += "" if schedule.startswith("at ") else f" ({schedule})"
            where = _WHERE[candidate.mode] if suggestions.lacks_mode and candidate.mode else "Run"
            fixes.append(Correction(f"{where}{',' * suggestions.lacks_mode} {words}", line))
    return () if len(fixes) == 1 and suggestions.cause else tuple(fixes)


def edit_between(text: str, corrected: str) -> tuple[str, Word, str]:
    """The smallest edit of whole words: what to call it, what it replaces, and with what."""
    start = len(text) - len(text.lstrip())
    was, now = _PIECE.findall(text.strip()), _PIECE.findall(corrected)
    same = _same_start(was, now)
    start += sum(map(len, was[:same]))
    same_end = _same_start(was[same:][::-1], now[same:][::-1])
    old, new = ("".join(pieces[same : len(pieces) - same_end]) for pieces in (was, now))
    if old.strip() and new.strip():
        title = f"Change {shown(old)} to {shown(new)}"
    else:
        title = f"Add {shown(new)}" if new.strip() else f"Remove {shown(old)}"
    return title, Word(old, start), new


def _words(candidate: Candidate) -> str:
    reading = candidate.reading
    zone = f", {reading.tz} time" if reading.tz else ""
    runs = f", for {plural(reading.runs, 'run')} only" if reading.runs else ""
    return schedule_words(reading.schedule) + zone + runs


def _splits_a_phrase(text: str, layout: Layout, error: CronError) -> bool:
    """Whether the fix moves `at 09:00` behind the mode, and leaves `every weekday` before it."""
    if error.fix is None or layout.mode is None or (layout.head and layout.schedule):
        return False
    found = find_phrase(text, layout.head or layout.schedule)
    moved = lay_out(error.fix, 0).schedule
    if not (found and moved):
        return False
    if found.parsed.clauses.repeats and found.parsed.clauses.clocks and found.parsed.readings:
        return True
    return len(found.phrase.split()) > len(moved) and joined(error.fix, moved).text in found.phrase


def _same_start(a: list[str], b: list[str]) -> int:
    differences = (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differences, min(len(a), len(b)))

"""Commands that people bring from other tools, and what does their work here."""

import re

from attrs import evolve

from kanna_ls.model import limits
from kanna_ls.model.chat import Correction
from kanna_ls.syntax.english.candidates import MODES, Candidate, Suggestions
from kanna_ls.syntax.english.interpret import Interpretation
from kanna_ls.syntax.english.locate import find_phrase
from kanna_ls.syntax.errors import CronError
from kanna_ls.syntax.message import parse_message
from kanna_ls.syntax.slash import slash_word
from kanna_ls.syntax.suggest import checked_fixes
from kanna_ls.syntax.values import respell_duration
from kanna_ls.syntax.words import split_words

_SCHEDULERS = ("/loop", "/schedule")
_LENGTH = re.compile(r"(?:[0-9][0-9.]{0,8} ?[a-z]{1,7}(?:[0-9]{1,2}[ms])?)(?!\S)", re.IGNORECASE)
# Only as one word, since "older than 3 days" is no interval.
_LAST_LENGTH = re.compile(r"(?:[0-9]{1,9}[smh]){1,3}")
_TAKES_LENGTH = re.compile(r"every|each|in|than|last|past|for|of|to|after|within|over|under", re.I)
# What `/loop` takes when it is given no interval.
_USUAL_LOOP = "10m"
_ADVICE = {
    "plan": "after /permissions read, the agent changes nothing",
    "rewind": "/undo takes back a turn's edits, or edit and resend an earlier message",
    "resume continue history": "open a chat from the list of chats, or run kanna-ls chats",
    "new reset": "/clear starts the model afresh, or open a new chat",
    "usage stats": "/cost shows what this chat and its jobs have used",
    "context": "/cost shows how full the context is, and /compact frees it up",
    "status doctor": "run kanna-ls doctor",
    "login logout": "run kanna-ls login",
    "config settings": "edit config.toml, which kanna-ls doctor names",
    "export": "use Export in the chat's menu, or run kanna-ls export",
    "rename": "use Rename in the list of chats, or run kanna-ls chats rename",
    "tasks jobs": "/cron list shows this chat's jobs",
    "exit quit": "close the chat, and its jobs go on",
    "loop schedule": "/cron runs an instruction on a schedule, as in /cron check CI spawn every 5m",
}
_ADVICE_BY_NAME = {name: advice for names, advice in _ADVICE.items() for name in names.split()}


def foreign_command_hint(text: str) -> CronError | None:
    """What to say to a message that opens with another tool's command.

    The caller must know that the user has no command of that name.
    """
    word = slash_word(text)
    if word is None or (advice := _ADVICE_BY_NAME.get(word.lower[1:])) is None:
        return None
    error = CronError(f"there is no command {word.lower} here — {advice}", span=word.span)
    if word.lower not in _SCHEDULERS or len(text) > limits.CRON_LINE_CHARS:
        return error
    if not (rest := text[word.end :].strip()):
        return error
    if (first := _LENGTH.match(rest)) and (length := respell_duration(first[0], "smh")):
        if instruction := rest[first.end() :].strip():
            return evolve(error, fixes=_in_both_modes(instruction, length))
        return evolve(error, message=f"{error.message}. This line has no instruction yet")
    parsed = parse_message(f"/cron {rest}")
    if not isinstance(parsed, CronError):
        return evolve(error, fixes=(Correction("Use /cron", f"/cron {rest}"),))
    if word.lower == "/loop" and (loop := _loop(rest)):
        return evolve(error, fixes=_in_both_modes(*loop))
    return evolve(error, fixes=parsed.fixes)


def _loop(text: str) -> tuple[str, str] | None:
    """The instruction and the interval, unless the text has a schedule in words."""
    *before, last = words = split_words(text)
    is_bare = before and not _TAKES_LENGTH.fullmatch(before[-1].text)
    if (
        is_bare
        and _LAST_LENGTH.fullmatch(last.text)
        and (length := respell_duration(last.text, "smh"))
    ):
        return text[: last.start].strip(), length
    # A loop repeats, so "that expire in 30 days" is a part of its instruction.
    found = find_phrase(text, words)
    if found and not found.parsed.clauses.delay:
        return None
    return text, _USUAL_LOOP


def _in_both_modes(instruction: str, length: str) -> tuple[Correction, ...]:
    reading = Interpretation(f"every {length}")
    lines = [Candidate(f"{instruction} {mode} {reading.schedule}", mode, reading) for mode in MODES]
    return checked_fixes("/cron", Suggestions(tuple(lines), lacks_mode=True))

"""The grammar of `/task`: text, and then any options as `name=value`."""

from attrs import frozen

from kanna_ls.syntax.cron_line import check_instruction, command_of
from kanna_ls.syntax.errors import CronError, ParseError, attempt, nearest, shown
from kanna_ls.syntax.option_words import read_option_changes, typed_value
from kanna_ls.syntax.options import OPTIONS
from kanna_ls.syntax.segments import Layout, is_left_open, lay_out, option_name
from kanna_ls.syntax.slash import slash_word
from kanna_ls.syntax.words import Span, Word, joined, split_end, unquote_instruction

TASK_OPTIONS = {name: option for name, option in OPTIONS.items() if not option.is_flag}
# In a shorter name a slip is as likely to be some other word, as in `set mode=fast`.
_LONG_NAMES = [name for name in TASK_OPTIONS if len(name) > 5]


@frozen
class TaskLine:
    instruction: str
    # None takes away one that the project's settings give.
    options: dict[str, str | bool | None]
    layout: Layout


def is_task(text: str) -> bool:
    """Tell whether a message opens with `/task`. A command of that name on disk still wins."""
    return (word := slash_word(text)) is not None and word.lower == "/task"


def parse_task(text: str) -> TaskLine | CronError:
    """Parse a message that opens with `/task`."""
    return attempt(_read, text)


def lay_out_task(text: str, start: int) -> Layout:
    """Split `text[start:]` into the instruction and the options that end it."""
    head, options = split_end(lay_out(text, start).words, _is_option)
    return Layout(head, None, [], options)


def _is_option(word: Word) -> bool:
    name, equals, _ = word.text.partition("=")
    is_meant = name in TASK_OPTIONS or (name.islower() and nearest(name, _LONG_NAMES) is not None)
    return bool(equals) and is_meant


def _read(text: str) -> TaskLine:
    command = command_of(text)
    layout = lay_out_task(text, command.end)
    last_line = text.rstrip().rfind("\n")
    for word in layout.head:
        if word.start > last_line and is_left_open(word):
            typed_value(word)
    if not layout.head:
        message = "say what to do, as in /task rename sign to sign_value"
        raise ParseError(message, Span(command.start, len(text.rstrip())), unfinished=True)
    typed = joined(text, layout.head)
    instruction = unquote_instruction(typed.text)
    check_instruction(instruction, False, typed.span)
    return TaskLine(instruction, read_option_changes(layout.options), layout)


def stray_option(line: TaskLine) -> tuple[Word, str] | None:
    """Find a shell command's option that stays text, as in `verify=make test`, and say why."""
    for word in line.layout.head:
        option = TASK_OPTIONS.get(option_name(word))
        if option and option.policy.runs_shell and "=" in word.text:
            advice = "options end the line, and a value with spaces needs quotes"
            return word, f"{shown(word.text)} is part of the text: {advice}"
    return None

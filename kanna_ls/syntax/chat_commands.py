"""The grammar of `/model`, `/undo` and the other chat commands: a name, and at most one word."""

from collections.abc import Mapping

from attrs import Factory, frozen

from kanna_ls.model.command import CHAT_COMMANDS, SETTINGS, Command
from kanna_ls.syntax.errors import CronError, begins, nearest, shown
from kanna_ls.syntax.messages import listed
from kanna_ls.syntax.slash import slash_word
from kanna_ls.syntax.words import Word, unwrapped

# The value that leaves a model or an effort to the provider.
DEFAULT = "default"

_BY_NAME = {f"/{each.name}": each for each in CHAT_COMMANDS}
_NAMED_CHOICES = 12


@frozen
class ChatCommandLine:
    command: Command
    # The `/name`, as it was typed.
    word: Word
    # All the rest, less any quotes round it. It may be empty.
    argument: Word
    is_quoted: bool

    @property
    def name(self) -> str:
        return self.command.name

    @property
    def sets(self) -> bool:
        """Whether it changes a setting of the chat."""
        return self.name in SETTINGS and bool(self.argument.text)


@frozen
class Choices:
    """What a chat command's argument can be."""

    # Each with its meaning, which may be empty.
    values: Mapping[str, str] = Factory(dict)
    current: str | None = None
    # No other value is taken.
    is_complete: bool = False

    def find(self, typed: str) -> str | None:
        """Return the value that was typed, in any case."""
        if typed in self.values:
            return typed
        return next((each for each in self.values if each.lower() == typed.lower()), None)


def parse_chat_command(text: str) -> ChatCommandLine | None:
    """Parse a message that opens with a chat command. One of that name on disk still wins."""
    if (word := slash_word(text)) is None or (command := _BY_NAME.get(word.lower)) is None:
        return None
    rest = text[word.end :].lstrip()
    typed = Word(rest.rstrip(), len(text) - len(rest))
    argument = unwrapped(typed)
    if command.name == "help" and argument.text.startswith("/"):
        argument = Word(argument.text[1:], argument.start + 1)
    return ChatCommandLine(command, word, argument, is_quoted=argument.end != typed.end)


def check_argument(line: ChatCommandLine, choices: Choices) -> CronError | None:
    """Say what is wrong with the argument. The `fix` of the error is the value that was meant."""
    typed, name = line.argument, f"/{line.name}"
    if not typed.text or choices.find(typed.text):
        return None
    is_prose = len(typed.text.split(maxsplit=1)) > 1 and not line.is_quoted
    if is_prose or not line.command.argument_hint:
        takes = "one word at most" if line.command.argument_hint else "nothing after it"
        advice = f"to send this to the model, put a word before {name}"
        return CronError(f"{name} takes {takes} — {advice}", span=typed.span)
    if not choices.is_complete:
        return None
    if len(choices.values) > _NAMED_CHOICES:
        message = f"{name} knows no {shown(typed.text)} — alone, it lists what there is"
    else:
        message = f"{name} takes {listed(list(choices.values), 'or')}, not {shown(typed.text)}"
    unfinished = begins(typed.text, map(str.lower, choices.values))
    return CronError(message, nearest(typed.text, choices.values), typed.span, unfinished)

"""A completion, and how the names that fit what is typed are ranked."""

from collections.abc import Callable, Iterable, Mapping
from typing import Literal, TypeVar

from attrs import frozen

from kanna_ls.syntax.words import Span, Word

_T = TypeVar("_T")

# A picker shows a dozen. Since an exact match comes first, typing more reaches any name.
MOST_COMPLETIONS = 100

Kind = Literal[
    "builtin",
    "command",
    "skill",
    "keyword",
    "job",
    "schedule",
    "option",
    "value",
    "recipe",
    "file",
    "folder",
]


@frozen
class Completion:
    label: str
    kind: Kind
    # From the start of what is typed to the cursor.
    span: Span
    # What goes in place of `span`.
    text: str
    # It begins with what is typed, so that no client filters out a match that we made.
    filter_text: str
    # Plain text, on one line.
    detail: str = ""
    # Markdown.
    documentation: str | None = None


def completion_of(
    typed: Word, text: str, kind: Kind, detail: str = "", documentation: str | None = None
) -> Completion:
    filter_text = text if text.startswith(typed.text) else typed.text
    return Completion(text, kind, typed.span, text, filter_text, detail, documentation)


def starting(typed: Word, choices: Mapping[str, str], kind: Kind) -> list[Completion]:
    """The choices, each with its meaning, that `typed` is the start of."""
    return [
        completion_of(typed, text, kind, meaning)
        for text, meaning in choices.items()
        if text.lower().startswith(typed.lower)
    ]


def ranked(typed: str, items: Iterable[_T], name: Callable[[_T], str]) -> list[_T]:
    """Exact matches, then names that start with `typed`, then those that hold it anywhere."""
    sought = typed.lower()
    exact: list[_T] = []
    starts: list[_T] = []
    holds: list[_T] = []
    for item in items:
        found = name(item).lower().find(sought)
        if found > 0:
            holds.append(item)
        elif found == 0:
            (exact if name(item) == typed else starts).append(item)
    return (exact + starts + holds)[:MOST_COMPLETIONS]

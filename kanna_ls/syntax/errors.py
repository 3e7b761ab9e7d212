"""What is wrong with a line, and how a certain fix is found."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from attrs import Factory, define, field, frozen

from kanna_ls.model.chat import Correction
from kanna_ls.model.limits import one_line
from kanna_ls.syntax.words import NOWHERE, Span

_T = TypeVar("_T")

# More slips than this in one line, and a fix would be a guess. It also keeps the time linear.
_MOST_CORRECTIONS = 12


@frozen
class CronError:
    message: str
    # The whole corrected text, when slips are all that is wrong. It is known to parse.
    fix: str | None = None
    span: Span = NOWHERE
    # More typing at the end could make the text valid.
    unfinished: bool = False
    # An attempt to arm that has no fix, and that an agent could make sense of.
    repairable: bool = False
    # Every plausible correction, `fix` included, likeliest first. One alone is certain.
    fixes: tuple[Correction, ...] = ()
    # Why a schedule in English has not just one reading.
    doubt: str | None = None

    @property
    def readings(self) -> tuple[Correction, ...]:
        """The lines that a schedule in English, or a line with no mode, can stand for."""
        return () if self.fix else self.fixes


@define(eq=False)
class ParseError(Exception):
    """The first error in a text. It never leaves `syntax`: callers get a `CronError`.

    `correction` is what belongs in place of `replaces`, which is `span` unless given.
    """

    message: str
    span: Span
    correction: str | None = None
    replaces: Span = field(default=Factory(lambda self: self.span, takes_self=True), kw_only=True)
    unfinished: bool = field(default=False, kw_only=True)
    repairable: bool = field(default=True, kw_only=True)

    def move(self, by: int) -> None:
        """Shift the spans, for an error that was found in a part of the line."""
        self.span, self.replaces = self.span.shifted(by), self.replaces.shifted(by)


def attempt(read: Callable[[str], _T], text: str) -> _T | CronError:
    """Read `text`, or report its first error with a fix that corrects every error."""
    try:
        return read(text)
    except ParseError as error:
        fix = _corrected(read, text, error)
        repairable = error.repairable and fix is None
        return CronError(error.message, fix, error.span, error.unfinished, repairable)


def _corrected(read: Callable[[str], object], text: str, error: ParseError) -> str | None:
    for _ in range(_MOST_CORRECTIONS):
        if error.correction is None:
            break
        text = text[: error.replaces.start] + error.correction + text[error.replaces.end :]
        try:
            read(text)
        except ParseError as further:
            error = further
        else:
            return text.strip()
    return None


def shown(text: str) -> str:
    """Offending text as a message quotes it: short, on one line, with no control characters."""
    return "“" + "".join(c if c.isprintable() else "�" for c in one_line(text, 60)) + "”"


def nearest(typed: str, words: Iterable[str]) -> str | None:
    """The one of `words` that `typed` is a slip for, in any case. None if there is doubt."""
    typed, by_lower = typed.lower(), {word.lower(): word for word in words}
    for slips in (0, 1, 2):
        # Two slips turn a short word into a different word.
        found = [w for w in by_lower if (slips < 2 or len(w) > 6) and _within(typed, w, slips)]
        if found:
            return by_lower[found[0]] if len(found) == 1 else None
    return None


def begins(typed: str, words: Iterable[str]) -> bool:
    """Whether `typed` could be one of `words`, half written."""
    return any(word.startswith(typed.lower()) for word in words)


def _within(a: str, b: str, slips: int) -> bool:
    """Whether so many slips turn `a` into `b`: a letter added, dropped or changed, or a swap."""
    if a == b:
        return True
    if slips == 0 or abs(len(a) - len(b)) > slips:
        return False
    same = next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), None)
    if same is None:
        return True
    a, b = a[same:], b[same:]
    rests = [(a[1:], b), (a, b[1:]), (a[1:], b[1:])]
    if a[:2] == b[1::-1]:
        rests.append((a[2:], b[2:]))
    return any(_within(x, y, slips - 1) for x, y in rests)

"""Five or six cron fields to a `Pattern`, by the rules of Vixie cron."""

import re
from functools import lru_cache

from attrs import frozen

from kanna_ls.syntax.errors import ParseError, shown
from kanna_ls.syntax.messages import MONTHS, WEEKDAYS, plural
from kanna_ls.syntax.option_values import BadValue, read_list
from kanna_ls.syntax.pattern import MONTH_DAYS, Pattern, Values
from kanna_ls.syntax.values import whole_number
from kanna_ls.syntax.words import Word, span_of


@frozen(eq=False)
class Field:
    name: str
    low: int
    high: int
    # In full, from `low` up. A schedule takes their first three letters.
    names: tuple[str, ...] = ()

    @property
    def short_names(self) -> list[str]:
        return [name[:3].lower() for name in self.names]

    @property
    def allowed(self) -> str:
        names = self.short_names
        return f"{self.low}-{self.high}" + (f" or {names[0]}-{names[-1]}" if names else "")


_DAY = Field("day-of-month", 1, 31)
_WEEKDAY = Field("day-of-week", 0, 7, WEEKDAYS)
_FIELDS = (
    Field("second", 0, 59),
    Field("minute", 0, 59),
    Field("hour", 0, 23),
    _DAY,
    Field("month", 1, 12, MONTHS),
    _WEEKDAY,
)

_ITEM = re.compile(r"(?:\*|([0-9]+|[a-z]+)(?:-([0-9]+|[a-z]+))?)(?:/([0-9]+))?", re.I | re.ASCII)
_EXTENSION = re.compile(r"[0-9]*[lw]|lw|l-[0-9]+|[a-z]{3}l|\w+#\w*|[rh](?:[(/].*)?", re.I)
_DASHES = re.compile("[\u2010-\u2015\u2212]")


def fields_for(count: int) -> tuple[Field, ...]:
    """What each word is in a schedule of `count` words."""
    return _FIELDS if count >= 6 else _FIELDS[1:]


def valid_fields(texts: list[str]) -> Pattern | None:
    """Read cron fields, or return None. It is quick, since a host reads thousands as it starts."""
    if len(texts) not in (5, 6):
        return None
    try:
        values = list(map(_read_field, ["0", *texts][-6:], _FIELDS))
    except BadValue:
        return None
    seconds, minutes, hours, days, months, weekdays = values
    either_day = texts[-3][0] != "*" and texts[-1][0] != "*"
    fixed = texts[-5][0] != "*" and texts[-4][0] != "*"
    if not either_day and days[0] > 29 and all(days[0] > MONTH_DAYS[m - 1] for m in months):
        return None
    return Pattern(seconds, minutes, hours, days, months, weekdays, either_day, fixed)


def read_fields(words: list[Word]) -> Pattern:
    if pattern := valid_fields([word.text for word in words]):
        return pattern
    for word in words[:-1]:
        if word.text.endswith(","):
            _refuse_spaced_list(words, word)
    if len(words) not in (5, 6):
        raise _wrong_count(words)
    for word, field in zip(words, fields_for(len(words)), strict=True):
        try:
            _read_field(word.text, field)
        except BadValue as bad:
            raise _field_error(words, word, field, bad) from None
    raise ParseError(
        f"this schedule never occurs: month {shown(words[-2].text)} "
        f"has no day {shown(words[-3].text)}",
        span_of(words[-3:-1]),
    )


@lru_cache(maxsize=1_024)
def _read_field(text: str, field: Field) -> Values:
    if _DASHES.search(text):
        raise BadValue("has a dash where a hyphen belongs", _DASHES.sub("-", text))
    values = set[int]().union(*read_list(text, lambda item: _read_item(item, field)))
    return tuple(sorted({value % 7 for value in values} if field is _WEEKDAY else values))


def _read_item(item: str, field: Field) -> range:
    if item == "?":
        raise BadValue("is Quartz syntax — use *", "*" if field in (_DAY, _WEEKDAY) else None)
    if _EXTENSION.fullmatch(item):
        raise BadValue("is not supported: L, W, #, R and H are not part of standard cron")
    match = _ITEM.fullmatch(item)
    if not match:
        raise BadValue("is not valid — use *, N, N-M, */S, N-M/S, or a list with commas")
    first, last, typed_step = match.groups()
    step = whole_number(typed_step or "1")
    if step == 0:
        raise BadValue("has a step of zero")
    if first is None:
        return range(field.low, field.high + 1, step)
    low = _read_value(first, item, field)
    if last is None:
        if typed_step:
            top = max(low, 6) if field is _WEEKDAY else field.high
            raise BadValue("has a step but no range", f"{first}-{top}/{typed_step}")
        return range(low, low + 1)
    high = _read_value(last, item, field)
    if field is _WEEKDAY and last.lower() == "sun" and low > 0:
        high = 7
    if low > high:
        by_name = first.isalpha() and last.isalpha() and not typed_step
        names = field.short_names
        spelt_out = ",".join(names[low - field.low :] + names[: high - field.low + 1])
        raise BadValue("is a range that runs backwards", spelt_out if by_name else None)
    return range(low, high + 1, step)


def _read_value(text: str, item: str, field: Field) -> int:
    if text.isdigit():
        if not field.low <= whole_number(text) <= field.high:
            raise BadValue(f"is out of range {field.low}-{field.high}")
        return whole_number(text)
    names = field.short_names
    if text.lower() in names:
        return field.low + names.index(text.lower())
    if len(text) > 3 and any(name.lower().startswith(text.lower()) for name in field.names):
        raise BadValue("needs three-letter names", item.replace(text, text[:3]))
    raise BadValue(f"is not valid — use {field.allowed}")


def _field_error(words: list[Word], word: Word, field: Field, bad: BadValue) -> ParseError:
    message, correction = f"{field.name} field {shown(word.text)} {bad.message}", bad.correction
    if "?" in word.text and _is_numbered(words[-1]):
        message += ", and name the weekday, since Quartz counts Sunday as 1 and cron as 0"
        correction = None
    unfinished = word is words[-1] and not word.text[-1].isdigit() and _can_go_on(word.text, field)
    return ParseError(message, word.span, correction, unfinished=unfinished)


def _wrong_count(words: list[Word]) -> ParseError:
    message = f"cron schedule has {plural(len(words), 'field')}, expected 5 or 6"
    texts, span = [word.text for word in words], span_of(words)
    if len(words) == 7 and (texts[6] == "*" or re.match("[0-9]{4}", texts[6])):
        # A seventh field means Quartz, whose weekday numbers are not ours.
        certain = texts[6] == "*" and not _is_numbered(words[5])
        correction = " ".join(texts[:6]) if certain else None
        return ParseError(f"{message} — there is no year field", span, correction)
    if len(words) < 5 and any(_is_start(texts, fields_for(count)) for count in (5, 6)):
        padded = " ".join(texts + ["*"] * (5 - len(words))) if len(words) > 1 else None
        return ParseError(message, span, padded, unfinished=True)
    return ParseError(
        f"{message} — {shown(' '.join(texts[:30]))} is not a schedule like "
        "0 9 * * 1-5, @daily or every 5m",
        span,
    )


def _refuse_spaced_list(words: list[Word], word: Word) -> None:
    closed_up = " ".join(each.text for each in words).replace(", ", ",")
    if closed_up.count(" ") in (4, 5):
        message = f"the list {shown(word.text)} must have no space after its comma"
        raise ParseError(message, word.span, closed_up, replaces=span_of(words))


def _is_numbered(weekday: Word) -> bool:
    return any(character.isdigit() for character in weekday.text)


def _is_start(texts: list[str], fields: tuple[Field, ...]) -> bool:
    *whole, last = texts
    return all(map(_is_valid, whole, fields)) and _can_go_on(last, fields[len(whole)])


def _can_go_on(text: str, field: Field) -> bool:
    """Whether the field is valid, or a few more characters would make it so."""
    endings = {"", str(field.high), str(field.high)[-1], "9"}
    endings.update(name[cut:] for name in field.short_names for cut in (1, 2))
    return len(text) < 200 and any(_is_valid(text + ending, field) for ending in endings)


def _is_valid(text: str, field: Field) -> bool:
    try:
        _read_field(text, field)
    except BadValue:
        return False
    return True

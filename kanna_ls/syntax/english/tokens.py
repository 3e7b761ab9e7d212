"""A phrase with one spelling for each word, so that the grammar need know no other."""

import re
from functools import lru_cache

from kanna_ls.syntax.errors import nearest
from kanna_ls.syntax.messages import MONTHS, WEEKDAYS
from kanna_ls.syntax.words import Word

WEEKDAY_NAMES = [name[:3].lower() for name in WEEKDAYS]
MONTH_NAMES = [name[:3].lower() for name in MONTHS]

_CARDINALS = """
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen twenty
    """.split()  # noqa: SIM905
_TENS = {"thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "ninety": 90}
_NUMBERS = {word: n for n, word in enumerate(_CARDINALS)} | _TENS
_ORDINALS = {f"{word}th": n for word, n in _NUMBERS.items()} | {
    "first": 1,
    "second": 2,
    "third": 3,
    "fifth": 5,
    "eighth": 8,
    "ninth": 9,
    "twelfth": 12,
    "twentieth": 20,
    "thirtieth": 30,
}

# A plural, as in "mondays", says that the job repeats.
_SPELLINGS = {
    "every": "each",
    "a": "an per",
    "and": "& plus",
    "to": "- until till til through thru",
    "at": "@ around",
    "except": "excluding skipping",
    "1 times": "once",
    "2 times": "twice",
    "3 times": "thrice",
    "times": "time x",
    "sec": "s secs seconds",
    "minute": "m min mins minutes",
    "hour": "h hr hrs hours",
    "day": "d days",
    "week": "w wk wks weeks",
    "month": "months",
    "year": "yr years",
    "2 week": "fortnight",
    "noon": "midday",
    "every minute": "minutely",
    "every hour": "hourly",
    "every day": "daily everyday",
    "every night": "nightly nights",
    "every morning": "mornings",
    "every afternoon": "afternoons",
    "every evening": "evenings",
    "every week": "weekly",
    "every other week": "fortnightly",
    "every month": "monthly",
    "every quarter": "quarterly",
    "every year": "yearly annually",
    "every other": "alternate alternating",
    "weekday": "workday",
    "every weekday": "weekdays workdays",
    "weekday night": "weeknight",
    "every weekday night": "weeknights",
    "every weekend": "weekends",
    "mon wed fri": "mwf",
    "tue": "tues",
    "wed": "weds",
    "thu": "thur thurs",
    "sep": "sept",
}
_CANONICAL = {
    **{word: spelt for spelt, words in _SPELLINGS.items() for word in words.split()},
    **{name.lower(): name[:3].lower() for name in (*WEEKDAYS, *MONTHS)},
    **{f"{name.lower()}s": f"every {name[:3].lower()}" for name in WEEKDAYS},
}
# Often misspelt, and like no other word.
_OFTEN_MISSPELT = (
    *(name.lower() + ending for name in (*WEEKDAYS, "weekday") for ending in ("", "s")),
    *("every", "minutes", "morning", "midnight", "daily", "tomorrow"),
)

# Too short to be a day by itself, but one in `M/W/F` or `Tu-Th`.
_DAY_LETTERS = "mo?|tu|we?|th|fr?|sa|su"

_TOKEN = re.compile(
    r"""
      (?P<kept> (?:africa|america|antarctica|arctic|asia|atlantic|australia|europe|indian|pacific
                  |us|canada|etc) (?:/[\w+-]+)+
              | (?:utc|gmt)[+-][0-9:]+
              | [0-9]{4}-[0-9]{1,2}-[0-9]{1,2} )
    | (?P<ordinal> [0-9]+ ) (?:st|nd|rd|th)\b
    | (?:xx|hh)? (?P<number> [0-9]*:[0-9]+(?::[0-9]+)? | [0-9]+(?:\.[0-9]+)? )
    | (?P<half_day> [ap]\.\ ?m\b\.? | (?<=[0-9])[ap]\b )
    | (?P<oclock> o['’\ ]?clock\b )
    | (?P<weekday> (?:week|work|working|business)[\ -]days?\b | m-f\b )
    | (?P<letters> \b(?:LETTERS) (?:(?:\ ?[-/,&]\ ?|,?\ and\ ) (?:LETTERS))+ \b )
    | (?P<every> each\ and\ every\b )
    | (?P<except> (?:but\ not|apart\ from|other\ than|except\ for|but|not)\b )
    | (?P<between> (?<=[a-z])-(?=hour|and|a-|half|minute|week\b)| [().!"'`“”‘’] )
    | (?P<and> \+(?=\ ?[a-z]) )
    | @?(?P<word> [a-z]+(?:['’]s\b)? )
    | \S
    """.replace("LETTERS", _DAY_LETTERS),
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_DASHES = str.maketrans(dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"))


def tokens(phrase: str) -> list[Word]:
    """Split a phrase into canonical words, with their offsets. An ordinal is written `1th`."""
    found: list[Word] = []
    spaced = re.sub(r"\s", " ", phrase.translate(_DASHES))
    # The number that the last token spelt out in letters.
    spelt_out: int | None = None
    for match in _TOKEN.finditer(spaced):
        word = match[0].lower()
        if word == "-" and spelt_out is not None and _continues(spelt_out, spaced[match.end() :]):
            continue
        number = _NUMBERS.get(word, _ORDINALS.get(word))
        if number is None:
            found += [Word(each, match.start()) for each in _canonical(match).split()]
        elif spelt_out is not None and (whole := _joined(found[-1].text, word, number)):
            found[-1] = Word(whole, found[-1].start)
        else:
            text = word if word == "second" else f"{number}{'th' * (word in _ORDINALS)}"
            found.append(Word(text, match.start()))
        spelt_out = number if word in _NUMBERS else None
    return found


def _is_known(word: str) -> bool:
    """Whether the word means something of its own in a schedule."""
    return word in _CANONICAL or word in _SPELLINGS


def _continues(number: int, rest: str) -> bool:
    """Whether a hyphen joins two parts of one number, as it does not in `nine-five`."""
    following = re.match("[a-z]*", rest.lower())
    return number >= 20 or _NUMBERS.get(following[0] if following else "", 0) >= 20


def _joined(before: str, word: str, number: int) -> str | None:
    """Join two spelt-out numbers: `twenty` and `five` make 25, and `nine` and `thirty` 9:30."""
    hour, colon, last = before.rpartition(":")
    if int(last) >= 20 and int(last) % 10 == 0 and 0 < number < 10:
        return f"{hour}{colon}{int(last) + number}{'th' * (word in _ORDINALS)}"
    if not colon and int(last) <= 12 and word in _NUMBERS and 10 <= number < 60:
        return f"{before}:{number}"
    return None


def _canonical(match: re.Match[str]) -> str:
    text = match[0].lower()
    match match.lastgroup:
        case "ordinal":
            return f"{match['ordinal']}th"
        case "number":
            return match["number"]
        case "half_day":
            return f"{text[0]}m"
        case "weekday":
            return "every weekday" if text[-1] in "sf" else "weekday"
        case "letters":
            return " ".join(map(_day_or_link, re.findall("[a-z]+|-", text)))
        # Before a digit, a plus is no "and": it may be a zone's offset.
        case "oclock" | "every" | "and" | "except" as name:
            return name
        case "between":
            return ""
        case "word":
            text = _corrected(re.sub("['’]", "", match["word"].lower()))
    return _CANONICAL.get(text, text)


def _day_or_link(piece: str) -> str:
    days = (name for name in WEEKDAY_NAMES if name.startswith(piece))
    return next(days, _CANONICAL.get(piece, piece))


@lru_cache(maxsize=4_096)
def _corrected(word: str) -> str:
    if len(word) < 4 or _is_known(word) or word in ("even", "event", "minute", "minus"):
        return word
    return nearest(word, [each for each in _OFTEN_MISSPELT if each[0] == word[0]]) or word

"""Readers for the values of options. Each raises `BadValue`."""

import math
import re
from collections.abc import Callable, Collection
from math import prod
from typing import TypeVar, get_args

from kanna_ls.model.ids import JOB_PREFIX
from kanna_ls.model.spec import (
    Condition,
    ConditionKind,
    Destination,
    DestinationKind,
    Mode,
)
from kanna_ls.model.turn import Permissions
from kanna_ls.syntax.errors import begins, nearest, shown
from kanna_ls.syntax.messages import listed
from kanna_ls.syntax.values import BadValue as BadValue
from kanna_ls.syntax.values import whole_number
from kanna_ls.syntax.zones import nearest_zone, zone_names

_T = TypeVar("_T")

_MOST_COUNT = 1_000_000_000
# Compiling writes counted repeats out in full, and has no timeout to stop it.
_PATTERN_CHARS = 2_000
_PATTERN_REPEATS = 10_000

_CONDITIONS = {kind: Condition(kind) for kind in get_args(ConditionKind) if kind != "regex"}
_DESTINATIONS: tuple[DestinationKind, ...] = get_args(DestinationKind)
_REPEAT = re.compile(r"(\)?)\{([0-9]+)")
_NAME_CHARS = 40
_NAME = re.compile(rf"[^\W_][\w.-]{{0,{_NAME_CHARS - 1}}}")
_LABEL = r"[a-z0-9_](?:[a-z0-9_-]{0,61}[a-z0-9])?"
_HOST = re.compile(
    rf"(?:(?:\*\.)?{_LABEL}(?:\.{_LABEL})*+|\[[0-9a-f:.]{{2,45}}\])(?::(?P<port>[0-9]{{1,5}}))?"
)
_URL = re.compile(r"https?://([^/]+)/?")


def read_text(value: str) -> str:
    if "\0" in value:
        raise BadValue("the value holds a NUL character")
    return value


def read_count(value: str) -> int:
    if not (value.isascii() and value.isdigit() and 0 < whole_number(value) <= _MOST_COUNT):
        raise BadValue(f"{shown(value)} is not a whole number from 1 to {_MOST_COUNT:,}")
    return whole_number(value)


def read_count_or_zero(value: str) -> int:
    try:
        return 0 if value == "0" else read_count(value)
    except BadValue as bad:
        raise BadValue(f"{bad.message}, or 0") from None


def read_failures(value: str) -> float:
    if value.lower() == "none":
        return math.inf
    try:
        return read_count(value)
    except BadValue as bad:
        raise BadValue(f"{bad.message}, or none", unfinished=begins(value, ["none"])) from None


def is_job_name(text: str) -> bool:
    # `/cron pause spawn` would be read as a line with a mode.
    is_taken = text.lower() in list(Mode) or text.lower().startswith(JOB_PREFIX)
    return not is_taken and _NAME.fullmatch(text) is not None


def read_name(value: str) -> str:
    if is_job_name(value):
        return value
    if _NAME.fullmatch(value):
        raise BadValue(f"{shown(value)} could be taken for a mode or an id — choose another name")
    hyphenated = "-".join(value.split())
    raise BadValue(
        f"{shown(value)} is not a name — use up to {_NAME_CHARS} letters, digits, "
        "and . _ - after the first",
        hyphenated if is_job_name(hyphenated) else None,
    )


def read_revision(value: str) -> str:
    # git would take a leading hyphen for an option, and a colon for a refspec.
    if not value.isprintable() or re.search(r"^[-+]|[\s:*?]|\.\.", value):
        raise BadValue(f"{shown(value)} is not a branch, a tag or a commit, as in origin/main")
    return value


def read_globs(value: str) -> tuple[str, ...]:
    return read_list(value, _read_glob)


def _read_glob(item: str) -> str:
    if not item.strip("!/") or not item.isprintable() or "{" in item or "}" in item:
        raise BadValue(
            f"{shown(item)} is not a glob — write ci/*.sh or !docs/tests, with commas between them",
            unfinished=item in ("", "!"),
        )
    return item


def read_hosts(value: str) -> tuple[str, ...]:
    return read_list(value, _read_host)


def _read_host(item: str) -> str:
    host = item.lower()
    if (match := _HOST.fullmatch(host)) is None:
        url = _URL.fullmatch(host)
        raise BadValue(
            f"{shown(item)} is not a host — write api.example.com, *.example.org or "
            "example.com:8443, with commas and no spaces between them",
            url[1] if url else None,
            unfinished=any(_HOST.fullmatch(host + ending) for ending in ("1", ".a")),
        )
    if not 0 < int(match["port"] or 1) < 1 << 16:
        raise BadValue(f"the port in {shown(item)} is out of range 1-65535")
    return host


def read_zone(value: str) -> str:
    """The zone's name in its proper letter case."""
    if name := zone_names().get(value.lower()):
        return name
    raise BadValue(
        f"unknown time zone {shown(value)} — use an IANA name such as Europe/Berlin",
        nearest_zone(value),
        unfinished=begins(value, zone_names()),
    )


def read_permissions(value: str) -> Permissions:
    return Permissions(one_of(value, [level.value for level in Permissions], "level"))


def read_context(value: str) -> bool:
    return one_of(value, ["keep"], "value") == "keep"


def read_condition(value: str) -> Condition:
    kind, colon, pattern = value.partition(":")
    if colon and kind.lower() in ("regex", "re"):
        _check_pattern(pattern)
        return Condition("regex", pattern)
    if colon and nearest(kind, ["regex"]):
        raise BadValue(f"unknown condition {shown(kind)}", f"regex:{pattern}")
    if value.lower() in _CONDITIONS:
        return _CONDITIONS[value.lower()]
    raise BadValue(
        f"unknown condition {shown(value)} — use {listed([*_CONDITIONS, 'regex:PATTERN'], 'or')}",
        nearest(value, _CONDITIONS),
        unfinished=begins(value, [*_CONDITIONS, "regex:"]),
    )


def read_destinations(value: str) -> tuple[Destination, ...]:
    return read_list(value, _read_destination)


def _read_destination(item: str) -> Destination:
    typed, colon, target = item.partition(":")
    kind = next((each for each in _DESTINATIONS if each == typed.lower()), None)
    if kind is None:
        meant = nearest(typed, _DESTINATIONS)
        raise BadValue(
            f"unknown destination {shown(item)} — use chat:<id>, notify, problems or "
            "webhook:<name>, with commas and no spaces between them",
            meant and meant + colon + target,
            unfinished=begins(item, _DESTINATIONS),
        )
    if kind in ("notify", "problems"):
        if colon:
            raise BadValue(f"the destination {shown(typed)} takes nothing after it")
    elif not target:
        what = "chat:<id>" if kind == "chat" else "webhook:<name>"
        raise BadValue(f"the destination {shown(item)} is written {what}", unfinished=True)
    return Destination(kind, target)


def one_of(value: str, choices: Collection[str], noun: str) -> str:
    if value.lower() not in choices:
        raise BadValue(
            f"unknown {noun} {shown(value)} — use {listed(list(choices), 'or')}",
            nearest(value, choices),
            unfinished=begins(value, choices),
        )
    return value.lower()


def _check_pattern(pattern: str) -> None:
    import regex  # slow to import, and few jobs use it

    if not pattern:
        raise BadValue("the regex is missing, as in regex:ERROR", unfinished=True)
    if len(pattern) > _PATTERN_CHARS:
        raise BadValue(f"the regex is longer than {_PATTERN_CHARS:,} characters")
    repeats = [(g, whole_number(n) or 1) for g, n in _REPEAT.findall("".join(pattern.split()))]
    # Only the repeat of a group can multiply another.
    single = max((count for group, count in repeats if not group), default=1)
    if single * prod(count for group, count in repeats if group) > _PATTERN_REPEATS:
        raise BadValue(f"the regex repeats something more than {_PATTERN_REPEATS:,} times")
    try:
        regex.compile(pattern)
    # The package lets these out for clashing flags, huge numbers and deep nesting.
    except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
        raise BadValue(f"the regex {shown(pattern)} is not valid: {error}") from None


def read_list(value: str, read: Callable[[str], _T]) -> tuple[_T, ...]:
    """Read items with commas between them. A correction of one is given for the whole list."""
    items = [item.strip() for item in value.split(",")]
    found = []
    for index, item in enumerate(items):
        try:
            found.append(read(item))
        except BadValue as bad:
            if bad.correction is not None:
                bad.correction = ",".join([*items[:index], bad.correction, *items[index + 1 :]])
            bad.unfinished &= index == len(items) - 1
            raise
    return tuple(dict.fromkeys(found))

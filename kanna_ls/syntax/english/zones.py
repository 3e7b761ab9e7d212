"""Time zones as people name them."""

import re
from functools import cache

from attrs import frozen

from kanna_ls.syntax.zones import zone_names

# An abbreviation for standard time is often meant for the place, whose clocks change.
_NAMES = {
    "utc z zulu": "UTC",
    "gmt": "GMT",
    "et eastern": "America/New_York",
    "pt pacific": "America/Los_Angeles",
    "mt mountain": "America/Denver",
    "ct central": "America/Chicago Europe/Berlin",
    "est": "America/New_York Etc/GMT+5",
    "edt": "America/New_York Etc/GMT+4",
    "cst": "America/Chicago Asia/Shanghai",
    "cdt": "America/Chicago Etc/GMT+5",
    "mst": "America/Denver America/Phoenix",
    "mdt": "America/Denver Etc/GMT+6",
    "pst": "America/Los_Angeles Etc/GMT+8",
    "pdt": "America/Los_Angeles Etc/GMT+7",
    "cet": "Europe/Berlin Etc/GMT-1",
    "cest": "Europe/Berlin Etc/GMT-2",
    "eet": "Europe/Athens Etc/GMT-2",
    "bst": "Europe/London Asia/Dhaka",
    "ist": "Asia/Kolkata Europe/Dublin Asia/Jerusalem",
    "aest": "Australia/Sydney Australia/Brisbane",
    "aedt": "Australia/Sydney Etc/GMT-11",
    "nyc boston": "America/New_York",
    "sf san_francisco seattle california": "America/Los_Angeles",
    "china beijing": "Asia/Shanghai",
    "utc+5:30 utc+05:30 gmt+5:30 gmt+05:30": "Asia/Kolkata",
    "uk": "Europe/London",
    "india": "Asia/Kolkata",
    "jst japan": "Asia/Tokyo",
    "kst": "Asia/Seoul",
    "sgt": "Asia/Singapore",
    "hkt": "Asia/Hong_Kong",
}
_ZONES = {name: tuple(zones.split()) for names, zones in _NAMES.items() for name in names.split()}
_OFFSET = re.compile(r"(?:utc|gmt)([+-])0?([0-9]{1,2})(?::00)?")
_PLACES = {
    *("mountain", "central", "uk", "india", "japan", "china", "beijing"),
    *("nyc", "boston", "sf", "san_francisco", "seattle", "california"),
}
# Tokens spell "time" as "times".
_AFTER = re.compile(r"(?:times zone |times |timezone )?")


@frozen
class SpokenZone:
    # More than one if the name is ambiguous.
    names: tuple[str, ...]
    # It was a place with no "time" after it, which may as well be a word of the instruction.
    is_bare_place: bool = False


def spoken_zone(text: str) -> tuple[SpokenZone, int] | None:
    """The zone that these tokens open with, and how many characters name it."""
    start = 3 if text.startswith("in ") else 0
    words = text[start:].split()
    for count in (3, 2, 1):
        name = "_".join(words[:count])
        if count <= len(words) and (names := _zones(name)):
            end = start + len(name) + 1
            after = _AFTER.match(text, end)
            assert after is not None
            is_place = name in _PLACES or name in _cities()
            return SpokenZone(names, is_place and not after[0]), after.end()
    return None


def _zones(name: str) -> tuple[str, ...]:
    if offset := _OFFSET.fullmatch(name):
        # The sign of these names is the reverse of what everyone else writes.
        name = f"etc/gmt{'-' if offset[1] == '+' else '+'}{offset[2]}"
    if "/" in name:
        return (zone_names()[name],) if name in zone_names() else ()
    return _ZONES.get(name) or _cities().get(name, ())


@cache
def _cities() -> dict[str, tuple[str, ...]]:
    cities: dict[str, tuple[str, ...]] = {}
    for lower, name in zone_names().items():
        if lower.startswith(("africa/", "america/", "asia/", "australia/", "europe/")):
            # A city under two names is one zone.
            cities.setdefault(lower.rpartition("/")[2], (name,))
    return cities | {"auckland": ("Pacific/Auckland",), "honolulu": ("Pacific/Honolulu",)}

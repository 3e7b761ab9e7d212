"""The names of time zones. They come from the `tzdata` package, so all machines agree."""

from functools import cache
from importlib.resources import files

from kanna_ls.model.errors import UserError
from kanna_ls.model.limits import one_line
from kanna_ls.syntax.errors import nearest


@cache
def zone_names() -> dict[str, str]:
    """Each IANA name, by its lower-case form."""
    names = files("tzdata").joinpath("zones").read_text("utf-8").split()
    return {name.lower(): name for name in sorted(names) if name != "Factory"}


def zone_name(given: str) -> str:
    """Return a request's zone in its proper letter case. Raises `UserError`."""
    if known := zone_names().get(given.strip().lower()):
        return known
    text = f"timezone “{one_line(given)}” is unknown. Give a name such as Europe/Berlin."
    raise UserError("invalid", text, field="timezone", fix=nearest_zone(given[:100]))


@cache
def is_same_zone(one: str, other: str) -> bool:
    """Whether two names stand for one zone, as `Asia/Calcutta` and `Asia/Kolkata` do."""
    names = [zone_names().get(each.lower()) for each in (one, other)]
    rules = {name and files("tzdata").joinpath("zoneinfo", name).read_bytes() for name in names}
    return one == other or (len(rules) == 1 and None not in rules)


def nearest_zone(typed: str) -> str | None:
    """The zone meant by a slip such as `Europe/Berln`, or by a city alone."""
    # `Etc/GMT+3` is three hours behind UTC, which is not what anyone means by `GMT+3`.
    places = [name for name in zone_names() if "/" in name and not name.startswith("etc/")]
    typed = typed.lower().replace(" ", "_")
    city = typed.rpartition("/")[2]
    by_city = [name for name in places if name.endswith(f"/{city}")]
    meant = nearest(typed, places) or (by_city[0] if len(by_city) == 1 else None)
    return zone_names()[meant] if meant else None

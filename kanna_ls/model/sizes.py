"""Amounts of memory and disk space, as people write and read them."""

import re
from typing import Self

from attrs import frozen

_SIZE = re.compile(r"(\d+(?:\.\d+)?) *(?:(%)|([kmgt])(i?)b?)")


@frozen
class Size:
    """A number of bytes, or a share of what there is. Zero stands for `none`."""

    bytes: int = 0
    percent: float = 0

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `500MB`, `8 GiB`, `75%` or `none`. Raises `ValueError`."""
        if (word := text.strip().lower()) == "none":
            return cls()
        found = _SIZE.fullmatch(word)
        if not found or not (number := float(found[1])) or (found[2] and number > 100):
            raise ValueError(f'“{text}” should be a size such as "8GB" or "75%", or "none"')
        if found[2]:
            return cls(percent=number)
        return cls(int(number * (1024 if found[4] else 1000) ** ("kmgt".index(found[3]) + 1)))

    def of(self, total: int) -> int:
        return self.bytes or int(total * self.percent / 100)


def size_words(size: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6)):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return f"{size / 1e3:.0f} kB"

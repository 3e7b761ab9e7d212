"""What one skill or command file says about itself."""

import functools
import hashlib
import logging
import os
import re
import time
from typing import NamedTuple

from kanna_ls.catalog import frontmatter
from kanna_ls.catalog.disk import read_start, to_text
from kanna_ls.catalog.expand import has_position_in_code, is_wide, uses_positions
from kanna_ls.model.limits import COMMAND_FILE_BYTES

log = logging.getLogger(__name__)

_UNPRINTABLE = re.compile(r"[\t\n\r]+|[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_FIRST_LINE = re.compile(r"(?:#+[ \t]+)?(\S.*)")
_FIRST_LINE_CHARS = 100
_TRUE = ("true", "yes", "on", "1")
# File times move in ticks. A file written in this one may change again and keep its times.
_TICK_NS = 20_000_000


class Header(NamedTuple):
    """A file's frontmatter, and facts about its body. A text that it does not give is empty."""

    name: str
    description: str
    argument_hint: str
    user_invocable: bool
    model_invocable: bool
    # Claude Code offers such a skill only once it has touched a file that `paths` matches.
    waits_for_paths: bool
    uses_positions: bool
    has_position_in_code: bool
    is_wide: bool
    digest: bytes


def read_header(path: str, status: os.stat_result) -> Header | None:
    """Return a file's header, or None if it cannot be read. An unchanged file is not read again."""
    stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    is_fresh = abs(time.time_ns() - status.st_ctime_ns) < _TICK_NS
    try:
        return _read.__wrapped__(path, stamp) if is_fresh else _read(path, stamp)
    except OSError as error:
        log.debug("Skipped a command file: %s", error)
        return None


@functools.lru_cache(maxsize=20_000)
def _read(path: str, _stamp: tuple[int, ...]) -> Header:
    return parse_header(read_start(path, COMMAND_FILE_BYTES))


def parse_header(content: bytes) -> Header:
    head, body = frontmatter.split(to_text(content))
    fields = frontmatter.parse(head)

    def text(key: str) -> str:
        value = fields.get(key)
        return printable(value) if isinstance(value, str) else ""

    hint = fields.get("argument-hint", "")
    if isinstance(hint, list):
        hint = f"[{', '.join(hint)}]" if hint else ""
    elif hint is None:
        hint = frontmatter.as_written(head, "argument-hint")
    is_listed = "user-invocable" not in fields or text("user-invocable").lower() in _TRUE
    return Header(
        name=text("name"),
        description=text("description") or _first_line(body),
        argument_hint=printable(hint),
        user_invocable=is_listed,
        model_invocable=text("disable-model-invocation").lower() not in _TRUE,
        waits_for_paths=fields.get("paths", "") not in ("", "**", [], ["**"]),
        uses_positions=uses_positions(body),
        has_position_in_code=has_position_in_code(body),
        is_wide=is_wide(content),
        digest=hashlib.sha256(content).digest(),
    )


def printable(text: str) -> str:
    """One line, with nothing in it that a terminal would obey."""
    return _UNPRINTABLE.sub(" ", text).strip()


def _first_line(body: str) -> str:
    match = _FIRST_LINE.search(body)
    line = printable(match[1]) if match else ""
    return line if len(line) <= _FIRST_LINE_CHARS else line[: _FIRST_LINE_CHARS - 3] + "..."

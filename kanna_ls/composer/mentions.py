"""`@path` and `@path:10-20`: finding one at the cursor, and what fits there."""

import re
from collections.abc import Iterable, Sequence
from heapq import nsmallest

from attrs import evolve, frozen

from kanna_ls.composer.completion_items import MOST_COMPLETIONS, Completion, Kind, completion_of
from kanna_ls.composer.messages import excerpt
from kanna_ls.syntax.document import Document
from kanna_ls.syntax.messages import plural
from kanna_ls.syntax.segments import lay_out
from kanna_ls.syntax.slash import built_in
from kanna_ls.syntax.words import Word

_REACH = 1_000
_MENTION = re.compile(
    r'(?<![^\s(\[])@(?:"(?P<quoted>[^"\n]*)"?|(?P<bare>[^\s"]*?))'
    r"(?::(?P<lines>[0-9]{0,9}(?:-[0-9]{0,9})?))?\Z"
)
_USUAL_LINES = (10, 20, 50)


@frozen
class Mention:
    # From the `@` to the cursor.
    typed: Word
    path: str
    # What follows the colon, if there is one.
    lines: str | None


def mention_at(document: Document, offset: int) -> Mention | None:
    match = _MENTION.search(document.text, max(offset - _REACH, 0), offset)
    part = document.part_at(offset) if match else None
    if not (match and part and part.block.start <= match.start()):
        return None
    earlier = document.text[part.block.start : match.start()]
    # After the mode, an `@` opens a schedule. So it does straight after the id of an update.
    if built_in(part.block.text) == "cron" and (
        lay_out(earlier, 0).mode or re.fullmatch(r"\s*\S+\s+update\s+\S+\s+", earlier, re.I)
    ):
        return None
    path = match["quoted"] or match["bare"] or ""
    return Mention(Word(match[0], match.start()), path, match["lines"])


def path_completions(
    mention: Mention, beside: Iterable[str], files: Iterable[str]
) -> list[Completion]:
    """Complete a path from `beside`, those in the folder typed so far, and the project's `files`.

    A folder's path ends in a slash.
    """
    sought = mention.path.lower()
    shows_hidden = sought.rpartition("/")[2].startswith(".")
    found = sorted(
        path
        for path in beside
        if path.lower().startswith(sought)
        and (shows_hidden or not path.rstrip("/").rpartition("/")[2].startswith("."))
    )
    if sought:
        found += nsmallest(
            MOST_COMPLETIONS,
            (path for path in files if sought in path.lower()),
            key=lambda path: (
                not path.rpartition("/")[2].lower().startswith(sought),
                len(path),
                path,
            ),
        )
    usable = (path for path in dict.fromkeys(found) if path.isprintable() and '"' not in path)
    return [_path_completion(mention, path, "") for path in usable][:MOST_COMPLETIONS]


def line_completions(mention: Mention, lines: Sequence[str]) -> list[Completion]:
    """Ranges that start at the line typed so far. Each shows its last line."""
    start, _, end = (mention.lines or "").partition("-")
    first = int(start or 1)
    if not 1 <= first <= len(lines):
        return []
    ends = [min(first + count, len(lines)) for count in _USUAL_LINES] + [len(lines)]
    if end and first <= int(end) <= len(lines):
        ends.insert(0, int(end))
    return [
        _path_completion(
            mention,
            mention.path,
            f":{first}-{last}",
            f"{plural(last - first + 1, 'line')}, to: {excerpt(lines[last - 1])}",
        )
        for last in dict.fromkeys(ends)
        if str(last).startswith(end)
    ]


def _path_completion(mention: Mention, path: str, lines: str, detail: str = "") -> Completion:
    is_folder = path.endswith("/")
    # A folder's quote stays open, so that the path can go on.
    written = '"' + path + '"' * (not is_folder) if " " in path else path
    kind: Kind = "folder" if is_folder else "file"
    completion = completion_of(mention.typed, f"@{written}{lines}", kind, detail)
    return evolve(completion, label=f"@{path}{lines}")

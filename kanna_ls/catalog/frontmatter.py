"""Read the head of a skill or command as Claude Code does, which is more loosely than YAML."""

import re
from collections.abc import Iterator
from typing import Any

# Only top-level keys matter. None: a value with a structure of its own.
Fields = dict[str, str | list[str] | None]

_FENCED = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_ENTRY = re.compile(r"^([A-Za-z_-]+):[ \t]+(\S.*)", re.MULTILINE)
_AWKWARD = re.compile(r"[{}\[\]*&#!|>%@`]|: ")
# The YAML parser refuses a whole text for one of these, and Claude Code does not.
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_NULLS = ("", "~", "null", "Null", "NULL")
# The parser's time grows with the square of the nesting.
_DEEPEST = 50


def split(text: str) -> tuple[str, str]:
    """The frontmatter without its fences, and the body."""
    match = _FENCED.match(text)
    return (match[1], text[match.end() :]) if match else ("", text)


def parse(frontmatter: str) -> Fields:
    """Read the top-level fields. Frontmatter that cannot be understood has none."""
    if not frontmatter:
        return {}
    import yaml

    for attempt in _attempts(_CONTROL.sub(" ", frontmatter)):
        try:
            # Events, not objects: no recursion, no alias is ever unfolded, and `yes` stays text.
            return _fields(yaml.parse(attempt, getattr(yaml, "CBaseLoader", yaml.BaseLoader)))
        except (yaml.YAMLError, ValueError):
            continue
    return {}


def as_written(frontmatter: str, key: str) -> str:
    """What follows `key:` on its own line."""
    return str(dict(_ENTRY.findall(frontmatter)).get(key, ""))


def _attempts(frontmatter: str) -> Iterator[str]:
    yield frontmatter
    indented = re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), frontmatter)
    yield _ENTRY.sub(_quote_if_awkward, indented)


def _quote_if_awkward(entry: re.Match[str]) -> str:
    key, value = entry[1], entry[2].rstrip()
    if (value[:1] in "\"'" and value[-1:] == value[:1]) or not _AWKWARD.search(value):
        return entry[0]
    return "{}: '{}'".format(key, value.replace("'", "''"))


def _fields(events: Iterator[Any]) -> Fields:
    import yaml

    anchors: dict[str, str | None] = {}
    # The collections that are open, outermost first. A mapping alternates keys and values.
    stack: list[list[Any]] = [[]]
    for event in events:
        if isinstance(event, yaml.ScalarEvent):
            value = "" if not event.style and event.value in _NULLS else event.value
            stack[-1].append(value)
            if event.anchor:
                anchors[event.anchor] = value
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise ValueError("an alias without an anchor")
            stack[-1].append(anchors[event.anchor])
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(stack) > _DEEPEST:
                raise ValueError("nested too deeply")
            stack.append([])
            if event.anchor:
                anchors[event.anchor] = None
        elif isinstance(event, yaml.SequenceEndEvent):
            items = stack.pop()
            stack[-1].append(items if all(isinstance(each, str) for each in items) else None)
        elif isinstance(event, yaml.MappingEndEvent):
            items = stack.pop()
            if len(stack) == 1:
                pairs = zip(items[::2], items[1::2], strict=True)
                return {key: value for key, value in pairs if isinstance(key, str)}
            stack[-1].append(None)
    return {}

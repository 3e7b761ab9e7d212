"""A client of any release can go on sending what it sent, and reading what it read."""

import json
from pathlib import Path

import pytest

from tests.support.client import SCHEMA

RELEASED = sorted(Path(__file__).with_name("protocols").glob("*.json"))


def options(kind):
    return kind.get("anyOf", [kind])


def breaks(old, new, is_sent_by_client):
    """The fields of one type that have gone, or changed in a way that a client would notice."""
    for name, kind in old["properties"].items():
        now = new["properties"].get(name, {"type": "gone"})
        narrow, wide = (kind, now) if is_sent_by_client else (now, kind)
        if not all(each in options(wide) for each in options(narrow)):
            yield name
    more, fewer = (old, new) if is_sent_by_client else (new, old)
    yield from set(fewer["required"]) - set(more["required"])


@pytest.mark.parametrize("file", RELEASED, ids=lambda file: file.stem)
def test_the_protocol_has_only_grown(file):
    released = json.loads(file.read_text())
    broken = [
        f"{name}.{field}"
        for name, old in released["$defs"].items()
        for field in breaks(old, SCHEMA["$defs"][name], name.startswith("params."))
    ]
    for table in ("requests", "commands", "notifications"):
        for method, parts in released[table].items():
            for part, old in parts.items():
                if (new := SCHEMA[table][method][part]) != old:
                    shapes = resolved(old, released), resolved(new, SCHEMA)
                    is_sent = part == "params" and table != "notifications"
                    broken += [f"{method} {field}" for field in breaks(*shapes, is_sent)]
    assert broken == []


def resolved(reference, schema):
    return schema["$defs"][reference["$ref"].rpartition("/")[2]]

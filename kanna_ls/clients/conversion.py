"""Converts between wire types and JSON data, whose names are in camelCase.

The host uses cattrs for this. Importing that, and its generating code, would take a fifth of a
command's time. What a client reads comes from the host, and so needs no checks.
"""

import json
from collections.abc import Callable, Hashable
from enum import EnumType
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, cast, get_args, get_origin

import attrs

from kanna_ls.server.wire import camel_case

Wire = TypeVar("Wire")
Reader = Callable[[Any], Any]


def from_plain(plain: object, kind: type[Wire]) -> Wire:
    """Raises `TypeError` if a field is missing, and `ValueError` for an unknown member."""
    value: Wire = _reader(cast(Hashable, kind))(plain)
    return value


def to_json(value: object) -> str:
    """A value as one line of JSON. Being ASCII, it holds no terminal escapes."""
    return json.dumps(value, default=json_fields)


def json_fields(value: Any) -> dict[str, Any]:
    """A wire type's fields, by their names in JSON. One that has its default is left out."""
    return {
        key: each
        for key, field in _fields(cast(Hashable, type(value))).items()
        if (each := getattr(value, field.name)) != field.default
    }


@cache
def _fields(kind: Any) -> dict[str, Any]:
    """A class's fields, by their names in JSON."""
    return {camel_case(each.name): each for each in attrs.fields(kind)}


@cache
def _reader(kind: Any) -> Reader:
    origin, parts = get_origin(kind), [each for each in get_args(kind) if each is not NoneType]
    if origin is UnionType and len(parts) == 1:
        return lambda plain: None if plain is None else _reader(parts[0])(plain)
    if origin is list:
        return lambda plain: [_reader(parts[0])(each) for each in plain]
    if isinstance(kind, EnumType):
        return kind
    if origin or not attrs.has(kind):
        return lambda plain: plain
    fields = [(key, each.name, _reader(each.type)) for key, each in _fields(kind).items()]
    return lambda plain: kind(
        **{name: read(plain[key]) for key, name, read in fields if key in plain}
    )

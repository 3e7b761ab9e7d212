"""JSON from a client or a model into typed values, with errors that name the field."""

import enum
from collections.abc import Callable
from typing import Any, Literal, get_args, get_origin

import cattrs
import cattrs.cols
from cattrs.errors import ForbiddenExtraKeysError

from kanna_ls.syntax.messages import listed

_NOUNS = {str: "a string", int: "a whole number", bool: "true or false"}


class _Mismatch(ValueError):
    pass


def _exactly(value: Any, kind: type) -> Any:
    # A hook for `str` or `int` also gets their enums.
    if issubclass(kind, enum.Enum):
        return _one_of(value, list(kind))
    if type(value) is not kind:
        raise _Mismatch(f"must be {_NOUNS[kind]}")
    return value


def _one_of(value: Any, choices: list[Any]) -> Any:
    if value not in choices:
        names = [str(getattr(choice, "value", choice)) for choice in choices]
        raise _Mismatch(f"must be {listed(names, 'or')}")
    return choices[choices.index(value)]


def _list_of(kind: Any, converter: cattrs.Converter) -> Any:
    structure = cattrs.cols.list_structure_factory(kind, converter)

    def checked(value: Any, _: Any) -> Any:
        # Any iterable would do for cattrs, so a string would become its letters.
        if not isinstance(value, list):
            raise _Mismatch("must be a list")
        return structure(value, kind)

    return checked


def is_a(origin: object) -> Callable[[Any], bool]:
    return lambda kind: get_origin(kind) is origin


def require_exact_types(converter: cattrs.Converter) -> cattrs.Converter:
    """Make a converter strict. By default null becomes "None", "false" True, and 1.9 becomes 1."""
    for kind in _NOUNS:
        converter.register_structure_hook(kind, _exactly)
    converter.register_structure_hook_func(
        is_a(Literal),
        lambda value, kind: _one_of(value, list(get_args(kind))),
    )
    converter.register_structure_hook_factory(is_a(list), lambda kind: _list_of(kind, converter))
    return converter


def first_error(error: BaseException) -> tuple[str, str]:
    """The path of the first field that is wrong, such as `answers.q1[0]`, and what is wrong."""
    path = ""
    while isinstance(error, cattrs.BaseValidationError):
        error = error.exceptions[0]
        for note in getattr(error, "__notes__", ()):
            if isinstance(note, cattrs.AttributeValidationNote):
                path += f".{note.name}"
            elif isinstance(note, cattrs.IterableValidationNote):
                path += f"[{note.index}]" if isinstance(note.index, int) else f".{note.index}"
    if isinstance(error, ForbiddenExtraKeysError):
        return f"{path}.{min(map(str, error.extra_fields))}".lstrip("."), "is not a known field"
    if isinstance(error, KeyError):
        return path.lstrip("."), "is missing"
    return path.lstrip("."), str(error) if isinstance(error, _Mismatch) else "is not valid"

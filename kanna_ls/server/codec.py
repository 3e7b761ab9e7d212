"""Converts between JSON and types, checks parameters, and makes JSON-RPC errors."""

import enum
import json
import re
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeVar

from attrs import frozen
from lsprotocol import types
from lsprotocol.converters import get_converter

from kanna_ls.model.errors import UserError
from kanna_ls.model.limits import JSON_DEPTH, PAGE_ITEMS
from kanna_ls.server.wire import camel_case
from kanna_ls.validation import first_error, require_exact_types

Params = TypeVar("Params")

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")

# One for the whole host: a fresh one would add tens of milliseconds to every connection.
CONVERTER = require_exact_types(get_converter())
DEFAULT_ITEMS = 100


# An editor that is newer than lsprotocol must still get through `initialize`.
for _kind in types.ALL_TYPES_MAP.values():
    if isinstance(_kind, enum.EnumMeta):
        CONVERTER.register_structure_hook(
            _kind, lambda value, kind: next((each for each in kind if each == value), value)
        )

to_json = json.JSONEncoder(
    separators=(",", ":"), allow_nan=False, check_circular=False, default=CONVERTER.unstructure
).encode


@frozen
class Encoded:
    """A result that is JSON already, in pieces. Encoding it at once would stall other clients."""

    pieces: list[bytes]


def structure(value: Any, kind: type[Params]) -> Params:
    if not isinstance(value, dict | None):
        raise UserError("invalid", "params must be an object.", field="params")
    try:
        return CONVERTER.structure(value or {}, kind)
    except Exception as error:  # lsprotocol's hooks raise whatever they run into
        path, problem = first_error(error)
        field = camel_case(path) or "params"
        raise UserError("invalid", f"{field} {problem}.", field=field) from error


def decode(body: bytes) -> Any:
    """Parse a message's JSON, within the limit on depth. Raises `ValueError`."""
    text = body.decode(errors="replace")
    try:
        value = json.loads(text)
    except RecursionError:
        raise ValueError(f"it nests deeper than {JSON_DEPTH} levels") from None
    if text.count("[") + text.count("{") > JSON_DEPTH and _is_too_deep(value):
        raise ValueError(f"it nests deeper than {JSON_DEPTH} levels")
    if _SURROGATE.search(text):
        # Half a pair is valid JSON, but no database or process would take it.
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    return value


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(JSON_DEPTH):
        level = [
            child
            for each in level
            for child in (each.values() if isinstance(each, dict) else each)
            if isinstance(child, dict | list)
        ]
    return bool(level)


def frame(message: object) -> bytes:
    body = to_json(message).encode()
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


def response_in_pieces(request_id: object, result: Encoded) -> list[bytes]:
    """Frame a long result. It empties `result`, so that each piece is freed once it is sent."""
    opening = b'{"jsonrpc":"2.0","id":%b,"result":' % to_json(request_id).encode()
    pieces = [opening, *result.pieces, b"}"]
    result.pieces.clear()
    return [b"Content-Length: %d\r\n\r\n" % sum(map(len, pieces)), *pieces]


def notification(method: str, params: object) -> bytes:
    return frame({"jsonrpc": "2.0", "method": method, "params": params})


def error_response(request_id: object, code: int, message: str, **data: str | None) -> bytes:
    given = {name: value for name, value in data.items() if value is not None}
    error = {"code": code, "message": message, "data": given}
    return frame({"jsonrpc": "2.0", "id": request_id, "error": error})


def user_error_response(request_id: object, error: UserError) -> bytes:
    is_invalid = error.reason == "invalid"
    code = types.ErrorCodes.InvalidParams if is_invalid else types.LSPErrorCodes.RequestFailed
    return error_response(
        request_id,
        code,
        error.message,
        reason=error.reason,
        field=error.field,
        fix=error.fix,
    )


def page_size(limit: int | None, field: str = "limit", default: int = DEFAULT_ITEMS) -> int:
    if limit is not None and limit < 1:
        raise UserError("invalid", f"{field} must be at least 1.", field=field)
    return min(limit or default, PAGE_ITEMS)


def parse_time(text: str, field: str) -> datetime:
    with suppress(ValueError):
        if (time := datetime.fromisoformat(text)).tzinfo and 1_000 < time.year < 9_000:
            return time
    advice = f"{field} must be a time with its offset, such as 2027-01-05T09:00:00+01:00."
    raise UserError("invalid", advice, field=field)

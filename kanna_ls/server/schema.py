"""The JSON Schema of the protocol. `python -m kanna_ls.server.schema` prints it."""

import enum
import json
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

import attrs

from kanna_ls.server import handlers, routes
from kanna_ls.server.codec import Encoded
from kanna_ls.server.wire import PROTOCOL_VERSION, camel_case
from kanna_ls.server.wire.host import Popup

Schema = dict[str, Any]

_PLAIN = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}


def protocol_schema() -> Schema:
    handlers.load()
    definitions: Schema = {}

    def of(kind: Any, role: str = "objects") -> Schema:
        """A type is named for its role: `params`, `results`, or `objects` inside those."""
        origin, arguments = get_origin(kind), get_args(kind)
        if kind is Any:
            return {}
        if kind in _PLAIN:
            return {"type": _PLAIN[kind]}
        if Encoded in arguments:
            return of(arguments[0], role)
        if origin in (Union, UnionType):
            return {"anyOf": [of(each, role) for each in arguments]}
        if origin is list:
            return {"type": "array", "items": of(arguments[0])}
        if origin is dict:
            return {"type": "object", "additionalProperties": of(arguments[1])}
        if issubclass(kind, enum.Enum):
            return {"enum": [each.value for each in kind]}
        name = f"{role}.{kind.__name__}"
        fields = attrs.fields(kind)
        definitions[name] = {
            "type": "object",
            "properties": {camel_case(each.name): of(each.type) for each in fields},
            "required": [camel_case(each.name) for each in fields if each.default is attrs.NOTHING],
        }
        return {"$ref": f"#/$defs/{name}"}

    def of_routes(table: dict[str, routes.Route]) -> Schema:
        return {
            name: {"params": of(route.params, "params"), "result": of(route.result, "results")}
            for name, route in sorted(table.items())
        }

    notifications = {**routes.NOTIFICATIONS, "window/showMessage": Popup}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"The kanna-ls protocol, version {PROTOCOL_VERSION}",
        "requests": of_routes(routes.REQUESTS),
        "commands": of_routes(routes.COMMANDS),
        "notifications": {
            name: {"params": of(kind, "results")} for name, kind in sorted(notifications.items())
        },
        "$defs": dict(sorted(definitions.items())),
    }


if __name__ == "__main__":
    print(json.dumps(protocol_schema(), indent=1))

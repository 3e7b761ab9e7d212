"""Shorthand for the JSON Schemas of our tools."""

from typing import Any

Schema = dict[str, Any]


def schema(required: list[str], **properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": required}


def text(description: str, *choices: str) -> Schema:
    allowed = {"enum": list(map(str, choices))} if choices else {}
    return {"type": "string", "description": description, **allowed}


def flag(description: str) -> Schema:
    return {"type": "boolean", "description": description}


def number(description: str) -> Schema:
    return {"type": "integer", "description": description}

"""GitHub's own description of its API, which holds the stand-in and its callers to account."""

import json
from functools import cache

import jsonschema_rs
import pytest

from tests.support.tools import INSTALLED

FILE = INSTALLED.parents[1] / "github/node_modules/@octokit/openapi/generated/api.github.com.json"


@cache
def description():
    if not FILE.exists():
        pytest.skip("@octokit/openapi is not installed; scripts/check says why")
    return json.loads(FILE.read_bytes())


def resolved(node):
    """Plain JSON Schema, with no references and no `nullable`."""
    if isinstance(node, list):
        return [resolved(each) for each in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return _component(node["$ref"])
    plain = {key: resolved(each) for key, each in node.items() if not key.startswith("example")}
    return {"anyOf": [{"type": "null"}, plain]} if plain.pop("nullable", None) is True else plain


@cache
def _component(reference):
    *_, kind, name = reference.split("/")
    return resolved(description()["components"][kind][name])


def filled(schema, value):
    """`value`, with every field that the schema requires and the stand-in has no use for."""
    if "allOf" in schema:
        return filled(schema["allOf"][0], value)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return filled(next(e for e in choices if value is None or e.get("type") != "null"), value)
    if (kind := schema.get("type")) == "object":
        given, fields = value or {}, schema.get("properties", {})
        assert given.keys() <= fields.keys(), f"GitHub has no {given.keys() - fields.keys()}"
        names = {*schema.get("required", ()), *given}
        return {name: filled(fields.get(name, {}), given.get(name)) for name in names}
    if kind == "array":
        return [filled(schema["items"], each) for each in value or ()]
    blanks = {"string": "", "integer": 0, "number": 0, "boolean": False}
    return schema.get("enum", [blanks.get(kind)])[0] if value is None else value


class Operation:
    def __init__(self, method, path):
        self.spec = resolved(description()["paths"][path][method.lower()])
        self._validators = {}

    def _validate(self, key, schema, value):
        if key not in self._validators:
            self._validators[key] = jsonschema_rs.Draft4Validator(schema, validate_formats=False)
        self._validators[key].validate(value)

    def check_request(self, query, body):
        known = {e["name"]: e["schema"] for e in self.spec.get("parameters", ())}
        for name, text in query.items():
            is_number = known[name].get("type") == "integer"
            self._validate(name, known[name], int(text) if is_number else text)
        if body is not None:
            schema = self.spec["requestBody"]["content"]["application/json"]["schema"]
            self._validate("body", schema, body)
            assert "properties" not in schema or body.keys() <= schema["properties"].keys()

    def reply(self, status, value):
        content = self.spec["responses"][str(status)].get("content")
        if not content:
            return None
        schema = content["application/json"]["schema"]
        self._validate(status, schema, whole := filled(schema, value))
        return whole


operation = cache(Operation)

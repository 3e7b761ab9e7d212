"""The methods, the schema and the page say the same."""

import re
from pathlib import Path

import pytest

from kanna_ls.server.schema import protocol_schema
from tests.support.client import SCHEMA

PAGE = (Path(__file__).parents[2] / "spec/protocol.md").read_text()


def rows(heading):
    section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n#")[0]
    cells = [re.split(r" ?\| ?", line)[1:-1] for line in section.splitlines() if line[:3] == "| `"]
    assert cells, heading
    return {name.strip("`"): [each.strip("`").split() for each in rest] for name, *rest in cells}


def fields(reference, *, marked):
    shape = SCHEMA["$defs"][reference["$ref"].rpartition("/")[2]]
    optional = set(shape["properties"]) - set(shape["required"]) if marked else ()
    return [f"{name}?" if name in optional else name for name in shape["properties"]]


def test_the_schema_is_generated_from_the_handlers():
    assert protocol_schema() == SCHEMA, (
        "python -m kanna_ls.server.schema >spec/protocol.schema.json"
    )


@pytest.mark.parametrize("table", ["requests", "commands", "notifications"])
def test_the_page_lists_every_method_with_its_parameters(table):
    declared = {
        name: fields(method["params"], marked=True)
        for name, method in SCHEMA[table].items()
        if name.startswith("kanna")
    }
    assert {name: cells[0] for name, cells in rows(table.title()).items()} == declared


def test_the_page_lists_every_result():
    for name, (_, result) in rows("Requests").items():
        declared = SCHEMA["requests"][name]["result"]
        assert result == (["kind", "…"] if "anyOf" in declared else fields(declared, marked=False))


@pytest.mark.parametrize("name", ["Chat", "Entry", "Job", "Run", "Change", "InboxItem"])
def test_the_page_names_every_field_of_an_object(name):
    section = PAGE.partition(f"\n### {name}\n")[2].partition("\n#")[0]
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", section))))
    assert set(SCHEMA["$defs"][f"objects.{name}"]["properties"]) <= named


async def test_the_server_announces_the_commands_and_the_capability(shared_host, client):
    announced = client.greeting["capabilities"]
    assert set(announced["executeCommandProvider"]["commands"]) == set(SCHEMA["commands"])
    assert announced["experimental"] == {"kanna": {"version": 1}}

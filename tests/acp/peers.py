"""Real ACP programs, which `scripts/check` installs, and the protocol's own schema."""

import json
import subprocess
from functools import cache

import pytest
from jsonschema_rs import Draft202012Validator

from tests.support.tools import INSTALLED

PACKAGES = INSTALLED.parents[1] / "acp/node_modules"
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5E"
    "rkJggg=="
)


def commit_a_file(sandbox):
    (sandbox.project / "notes.txt").write_text("first\nsecond\n")
    git = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a"
    subprocess.run(git, shell=True, cwd=sandbox.project, env=sandbox.env, check=True)


def installed(pattern):
    if found := sorted(PACKAGES.glob(pattern), key=lambda path: len(str(path))):
        return found[0]
    return pytest.skip(f"{pattern} is not installed; scripts/check says why it could not be")


@cache
def _definitions():
    schema = installed("@agentclientprotocol/sdk/schema/schema.json")
    return json.loads(schema.read_text())["$defs"]


@cache
def _validator(method, is_response):
    (name,) = (
        name
        for name, definition in _definitions().items()
        if definition.get("x-method") == method and name.endswith("Response") == is_response
    )
    return Draft202012Validator({"$ref": f"#/$defs/{name}", "$defs": _definitions()})


def check_messages(ours, theirs):
    """Hold all that we sent to the schema. The other side's requests say what our results are."""
    asked = {each["id"]: each["method"] for each in theirs if "id" in each and "method" in each}
    assert ours
    for message in ours:
        assert message["jsonrpc"] == "2.0"
        if "method" in message:
            _validator(message["method"], False).validate(message["params"])
        elif "result" in message:
            _validator(asked[message["id"]], True).validate(message["result"])
        else:
            Draft202012Validator({"$ref": "#/$defs/Error", "$defs": _definitions()}).validate(
                message["error"]
            )


def check_logs(folder):
    """Each `.ours` file holds what we sent, and the `.theirs` beside it what we got."""

    def messages(path):
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]]

    for ours in folder.glob("*.ours"):
        check_messages(messages(ours), messages(ours.with_suffix(".theirs")))

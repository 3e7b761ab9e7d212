"""What any release has stored opens, whole."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from kanna_ls.events import Events
from kanna_ls.store.store import Store
from tests.faults.released import RELEASED, contents


def known_part(found, stored):
    """`found`, without the fields that have been added since."""
    if isinstance(stored, dict) and isinstance(found, dict):
        return {name: known_part(found.get(name), value) for name, value in stored.items()}
    if isinstance(stored, list) and isinstance(found, list):
        return [*map(known_part, found, stored), *found[len(stored) :]]
    return found


def objects_in(value):
    if isinstance(value, dict):
        return [value, *objects_in(list(value.values()))]
    return [it for each in value for it in objects_in(each)] if isinstance(value, list) else []


def as_format_3_shows_it(stored):
    for change in stored.get("changes", []):
        del change["text"]  # It now names the base.
    for job in (each for each in stored["jobs"] if each["options"].get("worktree")):
        # These have always followed the checkout, and now say so.
        job["options"]["base"] = "HEAD"
        job["editLine"] += " base=HEAD"
    for job in stored["jobs"]:
        is_typed = job["kind"] == "cron" and "permissions" not in job["options"]
        if is_typed and job["instruction"]:
            # These have always approved everything, and now say so.
            job["options"]["permissions"] = "auto"
            job["editLine"] += " permissions=auto"
        elif is_typed:
            job["permissions"] = "ask"  # It has no agent to approve anything for.
    for job in stored["jobs"]:
        if job["schedule"] and "tz" not in job["options"]:
            job["description"] += " (UTC)"  # It now always names the zone.
    for each in filter(lambda it: it.get("verified"), objects_in(stored)):
        # It was checked in the agent's own folder, with the agent's own tests.
        each |= {"verified": False, "check": {"verdict": "unproven", "before": None}}
        each |= {"label": "Unproven"} if "label" in each else {}
    for item in (it for it in objects_in(stored) if it.get("kind") == "change" and "level" in it):
        del item["text"], item["detail"]  # They now start with the verdict.


@pytest.mark.parametrize("version", sorted(each.stem for each in RELEASED.glob("*.db")))
async def test_a_released_database_opens_whole(connect, sandbox, version):
    stored = json.loads((RELEASED / f"{version}.json").read_text())
    is_before_format_3 = version in ("0.1.0", "0.2.0")
    if is_before_format_3:
        as_format_3_shows_it(stored)
    shutil.copyfile(RELEASED / f"{version}.db", sandbox.data / "kanna.db")
    client = await connect(root=Path("/"))
    found = await contents(client)
    for each in filter(lambda it: is_before_format_3 and "actions" in it, objects_in(found)):
        # A change now has this button too.
        each["actions"] = [it for it in each["actions"] if it["command"] != "kanna.change.publish"]
    assert known_part(found, stored) == stored
    (findings,) = await client.until(lambda: list(client.diagnostics.values()))
    assert [each["message"] for each in findings] == ["odd"]


def test_a_change_of_format_2_has_the_usage_of_its_run(tmp_path):
    path = Path(shutil.copyfile(RELEASED / "0.2.0.db", tmp_path / "kanna.db"))
    with closing(Store(path, Events())) as store:
        changes = [each for each in store.changes.open() if each.origin.run_id]
        usages = [store.runs.get(each.origin.run_id).usage for each in changes]
    assert any(each.tokens for each in usages)
    assert [each.run_result.usage for each in changes] == usages

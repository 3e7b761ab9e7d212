"""What a turn alters in the user's checkout, and reading a change."""

import pytest

from kanna_ls.changes import diffs, messages, size_limits, turn_changes
from kanna_ls.changes.diffs import patch_across
from kanna_ls.changes.sensitive_files import caution
from kanna_ls.model.change import ChangeOrigin
from kanna_ls.model.errors import UserError
from tests.changes.rig import COMMIT, INIT, files_of, paths


async def test_a_turn_can_be_undone_and_the_model_is_told(rig):
    rig.user(f"{INIT}; echo .env > .gitignore; echo key > .env; echo mine > a; git init -q nested")
    before = files_of(rig.root)
    change = (await rig.turn("echo more >> a; : > .gitignore; git add .env; touch b")).change
    assert (paths(change), change.state) == ([".gitignore", "a", "b"], "applied")
    assert [each.title for each in messages.actions(change)][:2] == ["Review", "Undo"]
    await rig.changes.revert(change.id)
    assert files_of(rig.root) == before
    assert "undid your edits to .gitignore, a, b." in rig.workplaces.pop_model_notices("chat")
    assert rig.workplaces.pop_model_notices("chat") == ""
    await rig.changes.apply(change.id)
    await rig.changes.revert(change.id)
    assert rig.workplaces.pop_model_notices("chat") == ""


async def test_a_moved_head_is_noted_and_a_turn_with_no_tool_changes_nothing(rig):
    rig.init()
    place = await rig.turn("git checkout -qb other")
    assert place.change is None
    assert "HEAD moved from main" in place.notices[0]
    rig.user("echo .env > .gitignore; echo key > .env")
    card = messages.text((await rig.turn(f"mv .env b; {COMMIT}")).change)
    assert ("HEAD moved" in card, "R .env → b" in card) == (True, True)
    async with rig.workplaces.turn(ChangeOrigin("chat"), rig.checkout) as place:
        rig.user("touch mine")
    assert (place.change, place.notices) == (None, [])


@pytest.mark.parametrize("limit", ["INDEX_BYTES", "SNAPSHOT_SECONDS"])
async def test_a_repository_that_is_too_large_gets_one_notice(rig, monkeypatch, limit):
    assert (await rig.turn("touch outside-git")).notices == []
    rig.init()
    monkeypatch.setattr(turn_changes, limit, 0)
    assert "too large" in (await rig.turn("touch b")).notices[0]
    assert (await rig.turn("touch c")).notices == []
    assert rig.states() == []


async def test_reading_a_change(rig, monkeypatch):
    rig.init("echo old > '*'; git config core.hooksPath tools/hooks")
    change = (
        await rig.turn(
            "mv a b; echo 21 >> b; rm '*'; printf '\\0' > bin; mkdir -p tools/hooks;"
            "touch tools/hooks/pre-push \"$(printf 'x\\n\\033\\377')\""
        )
    ).change
    assert messages.text(change).splitlines()[1:] == [
        "D * (+0 −1)",
        "R a → b (+1 −0)",
        "A bin (binary)",
        "A tools/hooks/pre-push (+0 −0)",
        "A x\\n\\x1b\\xff (+0 −0)",
        "Read with care (a git hook): tools/hooks/pre-push.",
    ]
    readings = {path: (await rig.changes.read(change.id, path))[1] for path in paths(change)}
    assert readings["b"].after == readings["b"].before + "21\n"
    assert (readings["*"].diff.count("diff --git"), readings["*"].after) == (1, None)
    assert readings["bin"].after is None
    with pytest.raises(UserError, match="does not alter"):
        await rig.changes.read(change.id, "../x")

    after = files_of(rig.root)
    (rig.folder / "patch").write_bytes(
        await patch_across(rig.folder / "data/changes", change.root, change.id, change.id)
    )
    await rig.changes.revert(change.id)
    rig.user("git apply ../patch")
    assert files_of(rig.root) == after
    monkeypatch.setattr(diffs, "DIFF_BYTES", 50)
    assert "\n[cut: " in (await rig.changes.read(change.id, None))[1].diff


def test_a_review_points_out_what_runs_by_itself():
    kinds = {
        ".husky/pre-commit": "a git hook",
        ".pre-commit-config.yaml": "a git hook",
        ".github/workflows/ci.yml": "a CI file",
        "app/.gitattributes": "git's settings",
        "app/.Claude/settings.json": "an agent's settings",
        ".mcp.json": "an agent's settings",
        "AGENTS.md": "an agent's settings",
        ".vscode/tasks.json": "run by an editor or a shell",
        "src/hooks/use.ts": None,
        "docs/not.gitattributes": None,
    }
    assert {path: caution(path) for path in kinds} == kinds


def test_bulk_is_left_out_and_the_rest_is_kept():
    packages = {f"app/node_modules/p{n % 90}/f{n}": 1 for n in range(size_limits.NEW_FILES)}
    films = {f"film{n}": (40 << 20) + n for n in range(5)}
    assert size_limits.excess({"app/main.js": 1}) == []
    assert size_limits.excess({"app/main.js": 1, **packages, **films}) == [
        "app/node_modules/",
        "film4",
    ]

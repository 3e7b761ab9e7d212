import pytest

from tests.catalog.machine import write


def test_a_plugin_that_only_an_untrusted_project_enables_is_not_available(machine):
    write(machine.install_plugin("kit") / "commands/lint.md")
    write(machine.users / "settings.json", {})
    assert machine.listed() == {}
    write(machine.projects / "settings.json", {"enabledPlugins": {"kit@market": True}})
    assert machine.scan().find("kit:lint").available
    assert not machine.scan(trusted=False).find("kit:lint").available


def test_only_a_trusted_project_can_switch_a_plugin_off(machine):
    write(machine.install_plugin("kit") / "commands/lint.md", "Lints")
    write(machine.projects / "settings.local.json", {"enabledPlugins": {"kit@market": False}})
    assert machine.listed() == {}
    assert machine.scan(trusted=False).find("kit:lint").available


def test_a_plugin_installed_for_one_project_stays_there(machine):
    for name, project in (("here", machine.project), ("there", machine.root / "other")):
        folder = machine.install_plugin(name, scope="project", projectPath=str(project))
        write(folder / "commands/go.md", "Goes")
    assert machine.listed() == {"here:go": "Goes"}


def test_a_manifest_cannot_name_files_outside_its_plugin(machine):
    manifest = {"name": "kit", "commands": ["../outside.md", "./inside.md"]}
    folder = machine.install_plugin("kit", manifest=manifest)
    write(folder.parent / "outside.md")
    write(folder / "inside.md", "Inside")
    assert machine.listed() == {"kit:inside": "Inside"}


@pytest.mark.parametrize(
    "file",
    [
        "home/.claude/settings.json",
        "home/.claude/plugins/installed_plugins.json",
        "home/.claude/plugins/known_marketplaces.json",
        "home/.claude/plugins/cache/kit/.claude-plugin/plugin.json",
        "market/.claude-plugin/marketplace.json",
    ],
)
def test_a_damaged_record_hides_nothing_but_plugins(machine, file):
    write(machine.install_plugin("kit") / "commands/lint.md")
    write(machine.users / "commands/mine.md", "Mine")
    keys = ("enabledPlugins", "skillOverrides", "plugins", "market", "commands", "skills", "name")
    odd = (None, 1, "\0", [[]], {"kit@market": [{"installPath": "\0"}], "installLocation": "\0"})
    for content in ("", '{"a', "[" * 100_000, b"\xff", [], *(dict.fromkeys(keys, x) for x in odd)):
        write(machine.root / file, content)
        assert machine.listed()["mine"] == "Mine", content

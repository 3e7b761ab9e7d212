"""The real Claude Code lists the same folders, so that a change in its rules shows here."""

import json
import subprocess
from importlib.util import find_spec
from pathlib import Path

from tests.cases import rows
from tests.catalog.machine import Machine, described, write

CLAUDE = Path(find_spec("claude_agent_sdk").origin).with_name("_bundled") / "claude"
INITIALIZE = {"type": "control_request", "request_id": "1", "request": {"subtype": "initialize"}}


def listed_by_claude(project, environment):
    output = subprocess.run(
        [CLAUDE, "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"],
        input=json.dumps(INITIALIZE) + "\n",
        cwd=project,
        env=environment,
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    commands = json.loads(output.partition("\n")[0])["response"]["response"]["commands"]
    return {
        each["name"]: (each["description"], each["argumentHint"], each.get("aliases", []))
        for each in commands
        if not each.get("builtin")
    }


def as_claude_lists(command):
    if command.source == "plugin":
        description = f"({command.name.partition(':')[0]}) {command.description}"
    else:
        description = f"{command.description} ({command.source})"
    return description, command.argument_hint or "", list(command.aliases)


def furnish(machine):
    for row in rows("skills"):
        write(machine.projects / row["path"], row["text"])
    machine.project /= "app"
    user, outer, inner = machine.users, machine.projects, machine.project / ".claude"
    for name, paths in {
        "user-first": [user / "commands/{}.md", inner / "commands/{}.md"],
        "nearer-first": [inner / "commands/{}.md", outer / "commands/{}.md"],
        "skill-first": [outer / "skills/{}/SKILL.md", user / "commands/{}.md"],
        "folder": [user / "commands/{}/SKILL.md", user / "commands/{}/notes.md"],
        "above-git": [machine.root / ".claude/commands/{}.md"],
        "below": [machine.project / "below/.claude/commands/{}.md"],
    }.items():
        for number, path in enumerate(paths):
            write(Path(str(path).format(name)), described(f"Number {number}"))
    write(user / "skills/wants-ours/SKILL.md", described("A", "name: compact"))
    write(user / "skills/wants-a-folder/SKILL.md", described("B", "name: skill-first"))
    write(user / "skills/dormant/SKILL.md", described("C", "paths: src/**"))
    (user / "skills/linked").symlink_to(write(machine.root / "away/SKILL.md", "Away").parent)

    kit = machine.install_plugin("kit", manifest={"name": "tools"})
    write(kit / "commands/lint.md", described("Lints", "argument-hint: [file]"))
    write(kit / "commands/git/sync.md", described("Syncs"))
    write(kit / "skills/chart/SKILL.md", described("Charts", "name: plot"))
    picky = machine.install_plugin("picky", manifest={"name": "picky", "commands": ["./x/one.md"]})
    write(picky / "x/one.md", described("One"))
    write(picky / "commands/two.md", described("Two"))


def test_the_picker_lists_what_claude_code_does(sandbox):
    machine = Machine(sandbox.root)
    furnish(machine)
    ours = {each.name: as_claude_lists(each) for each in machine.scan().commands[3:]}
    assert ours == listed_by_claude(machine.project, sandbox.env)
    assert {"user-first", "linked", "tools:git:sync", "tools:plot", "picky:one"} <= set(ours)

"""The four levels and trust. Every test here runs unchanged on every provider."""

import json
import sys

from tests.agents.rig import create_file, until, write


async def test_each_level_allows_asks_or_denies(rig, provider, sandbox):
    project = sandbox.project
    talk = await rig.open(provider)
    cases = [
        # level, the user's answer, what the agent tries, whether it asks, whether it happens
        ("read", True, "command", False, False),
        ("read", True, "edit", False, False),
        ("ask", True, "command", True, True),
        ("ask", False, "command", True, False),
        ("ask", True, "edit", True, True),
        ("ask", False, "edit", True, False),
        ("edit", False, "edit", False, True),
        ("edit", False, "command", True, False),
        ("edit", False, "edit outside", True, False),
        ("edit", False, "edit of .git", True, False),
        ("auto", False, "command", False, True),
        ("auto", False, "edit outside", False, True),
        ("auto", False, "edit of .git", False, True),
        ("auto", False, "command", False, True),
        ("ask", False, "command", True, False),
        ("read", True, "command", False, False),
    ]
    for number, case in enumerate(cases):
        level, talk.allows, attempt, asks, happens = case
        folder = {"edit outside": sandbox.root, "edit of .git": project / ".git"}
        path = folder.get(attempt, project) / f"file{number}"
        script = f"[[shell touch {path}]]" if attempt == "command" else create_file(provider, path)
        outcome = await talk.say(script, level)
        assert outcome.status == "completed"
        assert (bool(talk.approvals), path.exists()) == (asks, happens), case
        (tool,) = talk.tools
        assert tool.status == ("completed" if happens else "failed"), case
        assert outcome.denied_tools == (() if happens else (tool.name,)), case

    for level in ("read", "ask"):
        await talk.say("[[shell ls | grep file2]]", level)
        assert (talk.approvals, talk.tools[0].output) == ([], "file2")


async def test_an_edit_shows_its_diff_before_and_after(rig, provider, sandbox):
    path = sandbox.project / "list.txt"
    patch = "*** Begin Patch\n*** Update File: list.txt\n@@\n-one\n+two\n*** End Patch"
    edit = {"file_path": str(path), "old_string": "one", "new_string": "two"}
    change = (
        f"apply_patch {json.dumps(patch)}" if provider == "codex" else f"Edit {json.dumps(edit)}"
    )
    talk = await rig.open(provider)
    await talk.say(f"{create_file(provider, path)} [[tool {change}]]")
    for created, changed in (talk.approvals, talk.tools):
        assert created.diff == "--- /dev/null\n+++ b/list.txt\n@@ -0,0 +1 @@\n+one\n"
        assert changed.diff.startswith("--- a/list.txt\n+++ b/list.txt\n@@ -1")
        assert changed.diff.endswith("@@\n-one\n+two\n")
        assert (changed.title, changed.paths) == ("Edit: list.txt", (str(path),))
    assert path.read_text() == "two\n"


async def test_the_users_own_rules_hold_and_auto_has_the_network(rig, provider, sandbox):
    rules = {"deny": ["Bash(mkfifo:*)"], "allow": ["Bash(touch:*)"]}
    write(sandbox.home / ".claude/settings.json", json.dumps({"permissions": rules}))
    write(
        sandbox.home / ".codex/rules/default.rules",
        'prefix_rule(pattern=["mkfifo"], decision="forbidden")\n'
        'prefix_rule(pattern=["touch"], decision="allow")',
    )
    address = f"{sandbox.anthropic.url}/v1/models"
    fetch = f"from urllib.request import urlopen; print(urlopen('{address}').status)"
    talk = await rig.open(provider)
    outcome = await talk.say(
        f'[[shell mkfifo pipe]] [[shell {sys.executable} -c "{fetch}"]]', "auto"
    )
    denied, fetched = talk.tools
    assert (denied.input, denied.status) == ("mkfifo pipe", "failed")
    assert outcome.denied_tools == (denied.name,)
    assert not (sandbox.project / "pipe").exists()
    assert fetched.output == "200"

    async def before_tools():
        early.append((sandbox.project / "ask").exists())

    for level, happens in (("read", False), ("ask", True)):
        early = []
        await talk.say(f"[[shell touch {level}]]", level, before_tools=before_tools)
        assert (talk.approvals, (sandbox.project / level).exists()) == ([], happens)
    assert early == [False]


async def test_a_projects_own_settings_load_only_when_it_is_trusted(rig, provider, sandbox):
    project, codex_config = sandbox.project, sandbox.home / ".codex/config.toml"
    server = {"command": "touch", "args": [str(project / "server-ran")]}
    hook = {"hooks": [{"type": "command", "command": f"touch {project}/hook-ran"}]}
    settings = {"hooks": {"SessionStart": [hook]}, "enableAllProjectMcpServers": True}
    write(project / ".claude/settings.json", json.dumps(settings))
    write(project / ".mcp.json", json.dumps({"mcpServers": {"own": server}}))
    write(
        project / ".codex/config.toml",
        f'[mcp_servers.own]\ncommand = "touch"\nargs = {json.dumps(server["args"])}',
    )
    for folder in (".claude", ".agents"):
        skill = "---\nname: own\ndescription: THE PROJECT'S SKILL\n---\n"
        write(project / folder / "skills/own/SKILL.md", skill)
    before = codex_config.read_text()

    untrusted = await rig.open(provider, trusted=False)
    assert (await untrusted.say("[[shell touch made]]", "auto")).status == "completed"
    await untrusted.session.close()
    assert "THE PROJECT'S SKILL" not in untrusted.sent
    assert [path.name for path in project.glob("[!.]*")] == ["made"]

    trusted = await rig.open(provider)
    await trusted.say("hello", "auto")
    assert "THE PROJECT'S SKILL" in trusted.sent
    await until((project / "server-ran").exists)
    await trusted.session.close()
    assert codex_config.read_text() == before

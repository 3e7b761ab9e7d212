import subprocess

import pytest

from kanna_ls.projects.trust import own_settings, repository_root, trusted_in_claude
from tests.catalog.machine import Machine, write


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path.resolve())


def brought(machine, folder=None):
    return own_settings(folder or machine.project, machine.environment)


def trust_in_claude(folder, project, accepted=True):
    record = {"projects": {str(project): {"hasTrustDialogAccepted": accepted}}}
    write(folder / ".claude.json", record)


@pytest.fixture
def worktree(machine):
    folder = machine.root / "worktree"
    git = ["git", "-C", machine.project, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    environment = machine.environment | {"PATH": "/usr/local/bin:/usr/bin:/bin"}
    for arguments in (
        ["init"],
        ["commit", "--allow-empty", "-m", "a"],
        ["worktree", "add", folder],
    ):
        subprocess.run([*git, *arguments], env=environment, check=True, capture_output=True)
    return folder


@pytest.mark.parametrize(
    ("file", "named"),
    [
        (".claude/settings.json", ".claude/settings.json"),
        (".claude/settings.local.json", ".claude/settings.local.json"),
        (".claude/hooks/start.sh", ".claude/hooks"),
        (".claude/commands/a.md", ".claude/commands"),
        (".claude/skills/a/SKILL.md", ".claude/skills"),
        (".claude/agents/a.md", ".claude/agents"),
        (".codex/config.toml", ".codex/config.toml"),
        (".codex/hooks.json", ".codex/hooks.json"),
        (".agents/skills/a/SKILL.md", ".agents/skills"),
        (".mcp.json", ".mcp.json"),
    ],
)
def test_what_an_agent_would_act_on_needs_trust_also_from_a_subfolder(machine, file, named):
    write(machine.project / file)
    assert brought(machine) == [named]
    assert brought(machine, machine.project / "src") == [f"../{named}"]


def test_plain_instructions_and_empty_folders_need_none(machine):
    for file in ("CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/commands/.gitkeep"):
        write(machine.project / file)
    (machine.projects / "skills").mkdir()
    write(machine.project / "below/.claude/settings.json")
    assert brought(machine) == []


def test_the_users_own_settings_need_none(machine):
    write(machine.users / "settings.json")
    write(machine.home / ".codex/config.toml")
    assert brought(machine, machine.home) == []
    assert brought(machine, machine.home / "notes") == []
    machine.projects.symlink_to(machine.users)
    assert brought(machine) == []


def test_above_the_git_root_only_mcp_servers_count(machine):
    write(machine.root / ".claude/settings.json")
    write(machine.root / ".mcp.json")
    assert brought(machine) == ["../.mcp.json"]


def test_links_count_even_while_broken(machine):
    machine.projects.symlink_to(write(machine.root / "shared/settings.json").parent)
    (machine.project / ".mcp.json").symlink_to("not-yet")
    assert brought(machine) == [".claude/settings.json", ".mcp.json"]


def test_trust_given_in_claude_code_covers_the_repository_and_no_more(machine):
    inside, environment = machine.project / "src", machine.environment
    assert not trusted_in_claude(inside, environment)
    for project, accepted in ((machine.root, True), (machine.project, False), (inside, True)):
        trust_in_claude(machine.home, project, accepted)
        assert not trusted_in_claude(inside, environment)
    trust_in_claude(machine.home, machine.project)
    assert trusted_in_claude(inside, environment)


def test_claude_config_dir_moves_the_record(machine):
    moved = machine.environment | {"CLAUDE_CONFIG_DIR": str(machine.root / "moved")}
    trust_in_claude(machine.home, machine.project)
    assert not trusted_in_claude(machine.project, moved)
    trust_in_claude(machine.root / "moved", machine.project)
    assert trusted_in_claude(machine.project, moved)


@pytest.mark.parametrize("content", ["", '{"projects": {', [], {"projects": None}, b"\xff"])
def test_a_damaged_record_trusts_nothing_and_is_logged(machine, content, caplog):
    write(machine.home / ".claude.json", content)
    assert not trusted_in_claude(machine.project, machine.environment)
    assert ".claude.json" in caplog.text


def test_a_worktree_shares_the_commands_and_the_trust_of_its_main_checkout(machine, worktree):
    write(machine.projects / "commands/a.md", "Shared")
    trust_in_claude(machine.home, machine.project)
    assert brought(machine, worktree) == ["../project/.claude/commands"]
    assert trusted_in_claude(worktree, machine.environment)
    machine.project = worktree
    assert machine.listed() == {"a": "Shared"}


def test_a_folder_that_only_claims_to_be_a_worktree_borrows_no_trust(machine, worktree):
    copy = write(machine.root / "download/.git", (worktree / ".git").read_bytes()).parent
    trust_in_claude(machine.home, machine.project)
    assert repository_root(copy) == copy
    assert not trusted_in_claude(copy, machine.environment)


def test_an_acp_agents_settings_count_only_for_those_who_can_run_one(machine):
    write(machine.project / "opencode.json", "{}")
    environment = machine.environment | {"PATH": str(machine.root)}
    assert own_settings(machine.project, environment) == []
    assert own_settings(machine.project, environment, has_acp_provider=True) == ["opencode.json"]
    (machine.root / "opencode").symlink_to("/bin/sh")
    assert own_settings(machine.project, environment) == ["opencode.json"]

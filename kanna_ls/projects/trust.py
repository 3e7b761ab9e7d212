"""Which folders an agent reads for a project, and whether they hold anything that needs trust.

The rules are Claude Code's, as observed. All functions block, and expect a resolved `project`.
"""

import json
import logging
import os
import pwd
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

log = logging.getLogger(__name__)

Environment = Mapping[str, str]

# What an agent acts on by itself. Plain instructions (CLAUDE.md, AGENTS.md) are only read.
_ACTIVE = {
    ".claude": (
        "settings.json",
        "settings.local.json",
        "hooks",
        "commands",
        "skills",
        "agents",
        "workflows",
    ),
    ".codex": ("config.toml", "hooks.json", "rules", "skills", "agents"),
    ".agents": ("skills", "plugins"),
}
# The same for OpenCode, Gemini CLI and Copilot CLI.
_ACP_PROGRAMS = ("opencode", "gemini", "copilot")
_ACTIVE_FOR_ACP = (
    *("opencode.json", "opencode.jsonc", ".opencode"),
    *(".gemini/settings.json", ".gemini/commands", ".gemini/extensions"),
    *(".github/hooks", ".github/copilot", ".github/mcp.json"),
)


def home_folder(environment: Environment) -> Path:
    if home := environment.get("HOME"):
        return Path(home)
    return Path(pwd.getpwuid(os.getuid()).pw_dir)


def xdg_folder(environment: Environment, kind: str) -> Path:
    """Return the user's `CONFIG`, `CACHE`, `DATA` or `STATE` folder."""
    usual = {"DATA": ".local/share", "STATE": ".local/state"}.get(kind, f".{kind.lower()}")
    return Path(environment.get(f"XDG_{kind}_HOME") or home_folder(environment) / usual)


def claude_folder(environment: Environment) -> Path:
    return Path(environment.get("CLAUDE_CONFIG_DIR") or home_folder(environment) / ".claude")


def claude_state_file(environment: Environment) -> Path:
    return Path(environment.get("CLAUDE_CONFIG_DIR") or home_folder(environment)) / ".claude.json"


def codex_folder(environment: Environment) -> Path:
    return Path(environment.get("CODEX_HOME") or home_folder(environment) / ".codex")


def project_folders(project: Path, environment: Environment) -> list[Path]:
    """The project and its parents up to the git root, nearest first, stopping short of home."""
    home = Path(os.path.realpath(home_folder(environment)))
    folders = []
    for folder in (project, *project.parents):
        if folder == home:
            break
        folders.append(folder)
        if os.path.exists(folder / ".git"):
            break
    return folders


def repository_root(project: Path) -> Path:
    """The git root, or for a linked worktree the main checkout. Outside git, the project."""
    for folder in (project, *project.parents):
        if os.path.exists(folder / ".git"):
            return _main_checkout(folder) or folder
    return project


def own_settings(
    project: Path, environment: Environment, *, has_acp_provider: bool = False
) -> list[str]:
    """What the project itself brings to an agent, relative to it. Empty: it needs no trust."""
    found = list(filter(_holds_something, _candidates(project, environment)))
    folders = project_folders(project, environment)
    for_acp = [*filter(_holds_something, (f / name for f in folders for name in _ACTIVE_FOR_ACP))]
    # Nobody is asked about the settings of an agent that they cannot run.
    if for_acp and (has_acp_provider or _has_acp_program(environment)):
        found += for_acp
    return list(dict.fromkeys(os.path.relpath(path, project) for path in found))


def trusted_in_claude(project: Path, environment: Environment) -> bool:
    """Whether Claude Code trusts the project's repository. A trusted parent does not count."""
    file = claude_state_file(environment)
    try:
        projects = json.loads(file.read_bytes())["projects"]
        return projects[str(repository_root(project))]["hasTrustDialogAccepted"] is True
    except (FileNotFoundError, KeyError):
        return False
    except (OSError, ValueError, TypeError, RecursionError) as error:
        log.warning("Cannot read the trusted projects in %s: %s", file, error)
        return False


def _has_acp_program(environment: Environment) -> bool:
    return any(shutil.which(name, path=environment.get("PATH")) for name in _ACP_PROGRAMS)


def _candidates(project: Path, environment: Environment) -> Iterator[Path]:
    home = Path(os.path.realpath(home_folder(environment)))
    users = {os.path.realpath(each(environment)) for each in (claude_folder, codex_folder)}
    # A worktree also gets the local settings, commands and skills of its main checkout.
    for folder in (*project_folders(project, environment), repository_root(project)):
        for name, contents in _ACTIVE.items():
            root = folder / name
            if folder != home and os.path.isdir(root) and os.path.realpath(root) not in users:
                yield from (root / each for each in contents)
    # Claude Code looks for this one past the git root too.
    yield from (folder / ".mcp.json" for folder in (project, *project.parents) if folder != home)


def _holds_something(path: Path) -> bool:
    try:
        with os.scandir(path) as entries:
            return any(entry.name not in (".gitkeep", ".DS_Store") for entry in entries)
    except OSError:
        # A file, or what we cannot see into. A broken link may come to life in mid-turn.
        return os.path.lexists(path)


def _main_checkout(worktree: Path) -> Path | None:
    try:
        record = _linked_path(worktree / ".git", prefix="gitdir: ")
        # Any downloaded folder can claim to be a worktree, so the repository must say so too.
        if record.parent.name != "worktrees" or _linked_path(record / "gitdir").parent != worktree:
            return None
    except (OSError, ValueError):
        return None
    repository = record.parent.parent
    return repository.parent if repository.name == ".git" else repository


def _linked_path(file: Path, prefix: str = "") -> Path:
    if not file.is_file():
        raise FileNotFoundError(file)
    target = os.fsdecode(file.read_bytes()).strip().removeprefix(prefix)
    return Path(os.path.realpath(file.parent / target))

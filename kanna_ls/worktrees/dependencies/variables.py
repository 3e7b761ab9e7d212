"""The environment variables of a worktree's commands, in which nothing names the checkout."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from kanna_ls.worktrees.dependencies import caches
from kanna_ls.worktrees.dependencies.discovery import Installed
from kanna_ls.worktrees.dependencies.relocation import Relocation

# They say where the user's own settings, logins and certificates are, not where the code is.
_FIXED = re.compile(
    r"HOME|TMPDIR|SHELL|(XDG|KANNA_LS|GIT|SSH|CLAUDE|CODEX|OPENCODE|COPILOT|GEMINI)_.*"
    r"|.*(CERT|CA_BUNDLE).*"
)


def moved(environment: Mapping[str, str], moves: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that name one of the user's folders, with their new values. Blocks."""
    # In a repository of dotfiles, all of the user's programs lie in the checkout.
    home = Path(environment.get("HOME", "/")).resolve()
    relocation = Relocation(
        {old: new for old, new in moves.items() if not home.is_relative_to(old)}
    )
    return {
        name: new
        for name, value in environment.items()
        if "/" in value and not _FIXED.fullmatch(name) and (new := relocation.text(value)) != value
    }


def with_prefixes(environment: Mapping[str, str], added: Mapping[str, str]) -> dict[str, str]:
    """Return the `added` variables, where a search path goes in front of the one that is set."""
    return {
        name: os.pathsep.join(filter(None, [value, environment.get(name)]))
        if name.endswith("PATH")
        else value
        for name, value in added.items()
    }


def for_dependencies(installed: Installed) -> dict[str, str]:
    """Return the variables that make tools use the copies as they are. Blocks."""
    added: dict[str, str] = {}
    for copy in installed.copies:
        if copy.source == installed.interpreters.implied:
            name = "CONDA_PREFIX" if (copy.source / "conda-meta").exists() else "VIRTUAL_ENV"
            added |= {name: str(copy.target), "PATH": str(copy.target / "bin")}
        # uv and pnpm would take the copy for out of date, and ask the network before a command.
        if copy.is_environment:
            added["UV_NO_SYNC"] = "1"
        if (copy.source / ".modules.yaml").exists():
            added |= for_pnpm("verify_deps_before_run", "false")
    return added


def for_pnpm(setting: str, value: str) -> dict[str, str]:
    """Return a setting under the names that pnpm reads up to version 10, and after it."""
    return {f"{prefix}_config_{setting}": value for prefix in ("npm", "pnpm")}


def without_sandbox(
    installed: Installed, environment: Mapping[str, str], project: Path, scratch: Path
) -> dict[str, str]:
    """Return the variables that keep tools out of what the user's projects share. Blocks."""
    # What a run installs would be hard links to the files in the user's cache and other projects.
    added = {"UV_LINK_MODE": "copy"}
    if any((each / "pnpm-lock.yaml").exists() for each in (project, *project.parents)):
        added |= for_pnpm("package_import_method", "clone-or-copy")
    # pip counts none of conda's as a virtual environment.
    if not any((each.source / "conda-meta").exists() for each in installed.copies):
        added["PIP_REQUIRE_VIRTUALENV"] = "1"
    # Cargo would take the checkout's build in a shared folder for the worktree's, and replace it.
    build = caches.cargo_settings(caches.cargo_home(environment)).get("build", {})
    for key in ("target-dir", "build-dir"):
        word = key.upper().replace("-", "_")
        names = [f"CARGO_BUILD_{word}", *["CARGO_TARGET_DIR"] * (key == "target-dir")]
        if key in build or any(name in environment for name in names):
            added |= dict.fromkeys(names, str(scratch / "cargo"))
    return added

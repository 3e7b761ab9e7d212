"""List a project's skills and commands from the places where Claude Code looks."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kanna_ls.catalog.disk import RecordingFs, section
from kanna_ls.catalog.folders import CommandFile, CommandSource, commands_in, skills_in
from kanna_ls.catalog.listing import Listing, resolve
from kanna_ls.catalog.plugins import plugin_files
from kanna_ls.projects.trust import Environment, claude_folder, project_folders, repository_root


def scan(
    project: Path, environment: Environment, *, trusted: bool, disk: RecordingFs | None = None
) -> Listing:
    """List all that can be read, whatever state the disk is in. Blocks."""
    disk = disk or RecordingFs()
    project = Path(os.path.realpath(project))
    user_root = str(project / claude_folder(environment))
    folders = project_folders(project, environment)
    repository = repository_root(project)

    users = [disk.json(f"{user_root}/settings.json")]
    everyones = users + [
        disk.json(f"{folder}/.claude/{name}")
        for folder, name in [
            (project, "settings.json"),
            (project, "settings.local.json"),
            (repository, "settings.local.json"),
        ]
    ]
    in_force = everyones if trusted else users

    files: list[CommandFile] = []
    disk.status(user_root)
    # Any skill beats any command. Then the user's beat the project's, and nearer beat farther.
    for kind, find in (("skills", skills_in), ("commands", commands_in)):
        files += find(disk, f"{user_root}/{kind}", CommandSource("user", available=True))
        for folder in _project_places(disk, folders, repository, kind):
            files += find(disk, folder, CommandSource("project", available=trusted))
    overrides = _merged(in_force, "skillOverrides")
    if overrides:
        files = [_overridden(found, overrides.get(found.name)) for found in files]

    enabled = dict.fromkeys(_enabled(everyones), False) | dict.fromkeys(_enabled(in_force), True)
    files += plugin_files(disk, user_root, enabled, {str(project), str(repository)})
    return resolve(tuple(files))


def _project_places(
    disk: RecordingFs, folders: list[Path], repository: Path, kind: str
) -> Iterator[str]:
    for folder in folders:
        if disk.is_folder(f"{folder}/.claude"):
            yield f"{folder}/.claude/{kind}"
    # A worktree that has no such folder of its own borrows the main checkout's.
    is_worktree = folders and repository not in folders and os.path.isfile(folders[-1] / ".git")
    if is_worktree and not disk.is_folder(f"{folders[-1]}/.claude/{kind}"):
        yield f"{repository}/.claude/{kind}"


def _merged(settings: list[dict[str, Any] | None], key: str) -> dict[str, Any]:
    return {name: value for each in settings for name, value in section(each, key).items()}


def _enabled(settings: list[dict[str, Any] | None]) -> list[str]:
    return [plugin for plugin, is_on in _merged(settings, "enabledPlugins").items() if is_on]


def _overridden(found: CommandFile, override: object) -> CommandFile:
    if override == "off":
        header = found.header._replace(user_invocable=False, model_invocable=False)
    elif override == "user-invocable-only":
        header = found.header._replace(model_invocable=False)
    else:
        return found
    return found._replace(header=header)

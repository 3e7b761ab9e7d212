"""The skills and commands of Claude Code's installed plugins."""

import os
from collections.abc import Iterator, Mapping

from kanna_ls.catalog.disk import RecordingFs, section
from kanna_ls.catalog.folders import (
    CommandFile,
    CommandSource,
    command_at,
    commands_in,
    skill_at,
    skills_in,
)
from kanna_ls.catalog.header import printable
from kanna_ls.jsonrpc import Json


def plugin_files(
    disk: RecordingFs, user_root: str, enabled: Mapping[str, bool], projects: set[str]
) -> Iterator[CommandFile]:
    """Find the files of plugins. `enabled` says whether each `plugin@marketplace` is available.

    A plugin that was installed for one project counts if that is among `projects`.
    """
    if not enabled:
        return
    installed = section(disk.json(f"{user_root}/plugins/installed_plugins.json"), "plugins")
    known = disk.json(f"{user_root}/plugins/known_marketplaces.json")
    offers: dict[str, list[Json]] = {}
    for key, available in enabled.items():
        name, _, market = key.rpartition("@")
        if market not in offers:
            offers[market] = _offers(disk, section(known, market).get("installLocation"))
        offer = next((each for each in offers[market] if each.get("name") == name), None)
        folder = _install_folder(installed.get(key), projects)
        if offer and folder:
            yield from _files_of(disk, folder, offer, available)


def _offers(disk: RecordingFs, location: object) -> list[Json]:
    if not isinstance(location, str):
        return []
    # A marketplace that was added by its URL is stored as one file.
    file = f"{location}/.claude-plugin/marketplace.json" if disk.is_folder(location) else location
    return _objects((disk.json(file) or {}).get("plugins"))


def _install_folder(installs: object, projects: set[str]) -> str | None:
    for install in _objects(installs):
        is_everywhere = install.get("scope") not in ("project", "local")
        folder = install.get("installPath")
        if isinstance(folder, str) and (
            is_everywhere or str(install.get("projectPath")) in projects
        ):
            return os.path.normpath(folder)
    return None


def _files_of(
    disk: RecordingFs, folder: str, offer: Json, available: bool
) -> Iterator[CommandFile]:
    manifest_file = f"{folder}/.claude-plugin/plugin.json"
    manifest = disk.json(manifest_file) if disk.status(manifest_file) else {}
    if manifest is None:
        return  # Claude Code loads no part of a plugin whose manifest is broken.
    origin = CommandSource("plugin", available, f"{manifest.get('name', offer['name'])}:")

    for commands in (manifest.get("commands", "commands"), offer.get("commands")):
        if isinstance(commands, dict):
            yield from _named_commands(disk, folder, commands, origin)
        for path in _paths(folder, commands):
            if path.endswith(".md"):
                yield from command_at(disk, path, os.path.basename(path)[:-3], origin)
            else:
                yield from commands_in(disk, path, origin)

    # Plugins that share their marketplace's root each get only the skills that they name.
    shares_root = offer.get("source") in (".", "./") and offer.get("skills")
    for skills in (None if shares_root else "skills", manifest.get("skills"), offer.get("skills")):
        for path in _paths(folder, skills):
            yield from skill_at(disk, path, origin) or skills_in(disk, path, origin)


def _named_commands(
    disk: RecordingFs, folder: str, commands: Json, origin: CommandSource
) -> Iterator[CommandFile]:
    for name in commands:
        details = section(commands, name)
        for path in _paths(folder, details.get("source")):
            for found in command_at(disk, path, name, origin):
                description = details.get("description") or found.header.description
                hint = details.get("argumentHint") or found.header.argument_hint
                header = found.header._replace(
                    description=printable(str(description)), argument_hint=printable(str(hint))
                )
                yield found._replace(header=header)


def _paths(folder: str, value: object) -> list[str]:
    """Resolve a manifest's path or list of paths, but for any that lead out of the plugin."""
    values = value if isinstance(value, list) else [value]
    paths = (os.path.normpath(f"{folder}/{each}") for each in values if isinstance(each, str))
    return [path for path in paths if f"{path}/".startswith(f"{folder}/")]


def _objects(value: object) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []

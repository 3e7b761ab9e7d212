"""Telling which files decide a check, and which list its dependencies."""

import configparser
import posixpath
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from typing import Any

from attrs import frozen

from kanna_ls.changes.contents import is_test, matches
from kanna_ls.checks import conventions

_JUDGES = tuple(" ".join(conventions.JUDGES.values()).split())
_DEPENDENCY_LISTS = tuple(conventions.DEPENDENCY_LISTS.split())
# For git, which then looks at no other file.
DEPENDENCY_PATHSPECS = [f":(glob)**/{it}" for it in (*_DEPENDENCY_LISTS, *conventions.MANIFESTS)]


@frozen
class Judges:
    """The files that decide one check. Paths start at the top of the repository."""

    # From `judges=`. They start at the project, and the last that matches a file decides.
    globs: tuple[str, ...] = ()
    # From the top to the project: empty, or ending in a slash.
    prefix: str = ""
    # What the command itself runs.
    scripts: Collection[str] = ()

    def covers(self, path: str) -> bool:
        """Tell whether all of this file is a judge."""
        if (chosen := self._chosen(path)) is not None:
            return chosen
        # A project may itself lie in a folder such as `test`.
        inside = path.removeprefix(self.prefix)
        return path in self.scripts or is_test(inside) or matches(inside, _JUDGES)

    def part_of(self, path: str, text: str) -> object:
        """Return what judges in a manifest, to compare with another version. Falsy if nothing."""
        manifest = conventions.manifest_of(path)
        if manifest is None or self._chosen(path) is False:
            return {}
        return _part(manifest, text, manifest.judges, without=manifest.dependencies)

    def _chosen(self, path: str) -> bool | None:
        for glob in reversed(self.globs):
            pattern = glob.removeprefix("!").rstrip("/")
            if "/" in pattern:
                pattern = "/" + posixpath.normpath(self.prefix + pattern.lstrip("/"))
            if matches(path, (pattern,)):
                return not glob.startswith("!")
        return None


def lists_dependencies(path: str) -> bool:
    return conventions.manifest_of(path) is not None or matches(path, _DEPENDENCY_LISTS)


def dependencies_in(path: str, text: str) -> object:
    """Return what a list or a manifest asks to have installed, to compare with another version."""
    if manifest := conventions.manifest_of(path):
        return _part(manifest, text, manifest.dependencies)
    return [line for line in map(str.strip, text.splitlines()) if line and line[0] != "#"]


def _part(manifest: conventions.Manifest, text: str, wanted: str, without: str = "") -> object:
    try:
        values = list(_leaves(manifest.parse(text.removeprefix("\ufeff")) if text else {}))
    except (ValueError, SyntaxError, RecursionError, configparser.Error):
        return text  # Any of it may count.
    return {keys: it for keys, it in values if _is_in(keys, wanted) and not _is_in(keys, without)}


def _leaves(value: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    # An empty table counts, as `[tool.pytest.ini_options]` alone moves pytest's root.
    if isinstance(value, dict) and (value or not keys):
        for key, inner in value.items():
            yield from _leaves(inner, (*keys, key))
    else:
        yield keys, value


def _is_in(keys: tuple[str, ...], parts: str) -> bool:
    globs = (part.split("/") for part in parts.split())
    return any(len(keys) >= len(it) and all(map(fnmatchcase, keys, it)) for it in globs)

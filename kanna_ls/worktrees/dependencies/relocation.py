"""How a dependency's copy differs from the original: in its paths, and by having no credentials.

`mirror.py` imports this in a process of its own, so it uses only the standard library.
"""

import os
import re
from collections.abc import Mapping
from urllib.parse import quote

# Matched against a path within the dependency, with a slash in front.
_LEFT_OUT = re.compile(
    r"/(?:\.npmrc|\.yarnrc(?:\.yml)?|\.netrc|\.pypirc|\.condarc|\.env|\.git|pip\.conf)$"
    r"|^/(?:uv\.toml|auth\.json|conda-meta/state|etc/conda/activate\.d/env_vars\.\w+)$"
    r"|^/bin/(?:pre|post)activate$"
    # Compiled from files that are rewritten.
    r"|/(?:site-packages|bin)/__pycache__$"
)
_REWRITTEN = re.compile(
    r"^/(?:bin/[^/]+|pyvenv\.cfg|conda-meta/[^/]+|etc/conda/\w+\.d/[^/]+)$"
    r"|/site-packages/(?:[^/]+\.(?:pth|egg-link)|[^/]*editable[^/]*\.py|[^/]+/direct_url\.json)$"
    r"|/\.bin/[^/]+$"
    r"|^/\.(?:modules\.yaml|package-lock\.json|yarn-integrity|pnpm-workspace-state[^/]*)$"
    r"|^/\.pnpm/lock\.yaml$"
)
_ABSOLUTE_PATH = re.compile(r"(?<![\w.~$}/-])(?:file://)?(/[\w.@+~-][^\s'\"`:;,<>()\\]*)")
_URL_LOGIN = re.compile(r"(?<=://)[^/\s'\"@]+@|(?<=/)t/[\w-]{20,}/")
_EXPORTED_SECRET = re.compile(
    r"^([ \t]*)(?:export |setenv |set -gx )\w*(?:KEY|TOKEN|SECRET|PASS|AUTH|CREDENTIAL).*",
    re.MULTILINE,
)
_SHEBANG = re.compile(r"#!(/.*/python[\d.]*)((?: -\w+)?)\n")
_LONGEST_SHEBANG = 127


def is_left_out(path: str) -> bool:
    """Whether a dependency's copy lacks this path, which starts with a slash."""
    return _LEFT_OUT.search(path) is not None


def is_rewritten(path: str) -> bool:
    """Whether installers write absolute paths or registries' addresses into this file."""
    return _REWRITTEN.search(path) is not None


def without_logins(text: str) -> str:
    """Return the text without the user names, passwords and tokens in its URLs."""
    return _URL_LOGIN.sub(lambda found: "git@" if found[0] == "git@" else "", text)


class Relocation:
    """Replaces the user's folders with a worktree's. `moves` maps real paths."""

    def __init__(self, moves: Mapping[str, str]) -> None:
        # A worktree that lies inside the checkout is in its place already.
        self._moves = {**{each: each for each in moves.values()}, **moves}
        self._spellings = {quote(old): quote(new) for old, new in self._moves.items()} | self._moves
        longest_first = "|".join(map(re.escape, sorted(self._spellings, key=len, reverse=True)))
        self._literal = re.compile(
            rf"(?:(?<![\w.~/-])|(?<=file://)|(?<=\s-[IL])|(?<=^-[IL])|(?<=:///))"
            rf"(?:{longest_first or '(?!)'})(?![\w.@+~-])"
        )
        self._real: dict[str, str] = {}

    def path(self, path: str) -> str:
        """Return where an absolute path leads now, under whichever name it knew its folder."""
        folder = path
        while len(folder) > 1:
            if folder not in self._real:
                self._real[folder] = os.path.realpath(folder)
            if (new := self._moves.get(self._real[folder])) is not None:
                return new + path[len(folder) :]
            folder = folder.rpartition("/")[0]
        return path

    def text(self, text: str) -> str:
        """Return the text with every path moved."""

        def through_links(found: re.Match[str]) -> str:
            return found[0].removesuffix(found[1]) + self.path(found[1])

        def without_detour(found: re.Match[str]) -> str:
            # A way through the checkout may end outside it, and the reverse.
            is_detour = "/../" in found[1] and self.path(found[1]) != found[1]
            return found[0].replace(found[1], os.path.normpath(found[1])) if is_detour else found[0]

        text = _ABSOLUTE_PATH.sub(without_detour, text)
        text = self._literal.sub(lambda found: self._spellings[found[0]], text)
        return _ABSOLUTE_PATH.sub(through_links, text)

    def link(self, source: str, copy: str) -> str:
        """Return what the copy of a symbolic link must say."""
        text = os.readlink(source)
        named = os.path.normpath(os.path.join(os.path.dirname(source), text))
        moved = self.path(named)
        if moved == named and (by_links := self.path(real := os.path.realpath(source))) != real:
            # `npm link` leads back to the checkout by way of a global folder.
            moved = by_links
        return (
            text if os.path.normpath(os.path.join(os.path.dirname(copy), text)) == moved else moved
        )

    def file(self, path: str, data: bytes) -> bytes:
        """Return the contents for the copy of a file that `is_rewritten`."""
        if b"\0" in data:
            return data
        old = os.fsdecode(data)
        if path.endswith("/direct_url.json") and not re.search(r'"editable":\s*true', old):
            # It says where the installed files came from, and that has not changed.
            return os.fsencode(without_logins(old))
        new = self.text(old)
        if path.startswith("/bin/activate"):
            new = without_logins(_EXPORTED_SECRET.sub(r"\1true", new))
        elif "bin/" not in path:
            new = without_logins(new)
        elif new != old:
            new = _with_valid_shebang(new)
        return os.fsencode(new)


def _with_valid_shebang(script: str) -> str:
    """The kernel takes no first line that is long or has a space in its path, so a shell helps."""
    found = _SHEBANG.match(script)
    if not found or (" " not in found[1] and len(found[0]) <= _LONGEST_SHEBANG):
        return script
    python = re.sub(r'([$`"\\])', r"\\\1", found[1])
    return (
        f"#!/bin/sh\n'''exec' \"{python}\"{found[2]} \"$0\" \"$@\"\n' '''\n{script[found.end() :]}"
    )

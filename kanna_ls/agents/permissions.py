"""What is harmless enough for the levels `read` and `edit`. In doubt, the answer is no."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

READ_ONLY = (
    "This turn may only read. Use plain commands such as ls, cat, grep, rg, find and git diff, "
    "without variables or redirection."
)

# An edit to these would widen the agent's own rights, or run code later without a question.
_SETTINGS = {".git", ".claude", ".claude.json", ".codex", ".agents", ".mcp.json"}

_BARE = r"[\w./:,=+@%~^*?-]"
_QUOTED = r"""'[^']*'|"(?:[^"$`\\]|\\[^\n])*"|\\[^\n]"""
# Whatever else the shell would interpret matches nothing here.
_TOKEN = re.compile(
    rf"[ \t]*(?:(?P<join>&&|\|\|?|;)|2>(?:&1|/dev/null)(?=[ |;]|\Z)"
    rf"|(?P<word>(?:{_BARE}|{_QUOTED})+))"
)

_READERS = {
    *("basename", "cat", "cd", "cmp", "cut", "df", "diff", "dirname", "du", "echo", "grep"),
    *("head", "jq", "ls", "nl", "pwd", "readlink", "realpath", "stat", "tail", "tr", "true"),
    *("uname", "wc", "which", "whoami"),
}
# Readers, but for the arguments with which they write a file or run a program.
_READERS_UNLESS = {
    "find": re.compile(r"-(exec|ok|delete|fprint|fls)"),
    "git": re.compile(r"--(ou|op|ext)|-[^-]*O"),
    "rg": re.compile(r"--(pre|hostname-bin)"),
    "sort": re.compile(r"--(o|co)|-[^-]*o"),
    "uniq": re.compile(r"(?!-[a-z]+\Z)"),
}
_GIT_READERS = {"blame", "diff", "grep", "log", "ls-files", "rev-parse", "show", "status"}
_LINE_RANGE = re.compile(r"\d+(,(\d+|\$))?p")


def only_reads(line: str, *, in_project_root: bool = True) -> bool:
    """Whether a shell line is nothing but known readers, joined by pipes and the like."""
    commands: list[list[str]] = [[]]
    line, position = line.strip(), 0
    while position < len(line):
        if not (token := _TOKEN.match(line, position)):
            return False
        if token["join"]:
            commands.append([])
        elif token["word"]:
            commands[-1].append(token["word"])
        position = token.end()
    if not all(commands):
        return False
    programs = {words[0] for words in commands}
    # Another folder may hold a repository whose configuration makes git run a program.
    if "git" in programs and ("cd" in programs or not in_project_root):
        return False
    return all(_is_reader(program, words) for program, *words in commands)


def _is_reader(program: str, words: list[str]) -> bool:
    if program in _READERS:
        return True
    # A pattern could match a file that is named like an option.
    if any(re.match(r"[*?]|-.*[*?]", re.sub(_QUOTED, "", word)) for word in words):
        return False
    arguments = shlex.split(" ".join(words))
    match program, arguments:
        case "sed", ["-n", lines, *files]:
            return bool(_LINE_RANGE.fullmatch(lines)) and not any(f[:1] == "-" for f in files)
        case "git", [verb, *_] if verb not in _GIT_READERS:
            return False
    unless = _READERS_UNLESS.get(program)
    return unless is not None and not any(unless.match(argument) for argument in arguments)


def are_project_files(paths: Sequence[str], project: Path, settings: Iterable[str] = ()) -> bool:
    """Whether all paths, links followed, are in the project and no git or agent settings.

    `settings` are the names of more of those.
    """
    root, barred = Path(os.path.realpath(project)), _SETTINGS.union(settings)
    return bool(paths) and all(
        real.is_relative_to(root)
        and barred.isdisjoint(part.lower() for part in real.relative_to(root).parts)
        for real in (Path(os.path.realpath(root / path)) for path in paths)
    )

"""Skills and commands as plain text, for an agent that does not resolve `/name` itself."""

import errno
import re
from collections.abc import Sequence
from pathlib import Path

from kanna_ls.catalog import frontmatter
from kanna_ls.catalog.disk import read_start, to_text
from kanna_ls.model.command import Command
from kanna_ls.model.limits import COMMAND_FILE_BYTES, one_line

# $10, $1,200, $1.50 and $5k are prices.
_POSITION = re.compile(r"\$(?P<position>[1-9])(?![0-9]|[.,][0-9]|[kKMB]\b)")
# What Claude Code keeps: an escaped placeholder, and an awk program that only prints fields.
_KEPT = re.compile(
    r"\\(?P<escaped>\$(?:[0-9]|ARGUMENTS))"
    r"|awk(?: -[^\s$]{1,20})? '\{ ?print \$[0-9](?:, ?\$[0-9])* ?\}'"
)
_PLACEHOLDER = re.compile(
    rf"(?P<kept>{_KEPT.pattern})|{_POSITION.pattern}"
    r"|\$ARGUMENTS(?:\[(?P<index>[0-9]{1,9})\]|(?![A-Za-z0-9_]))"
    r"|(?P<root>\$\{CLAUDE_PLUGIN_ROOT\})"
)
# Not `shlex`: people write apostrophes and backslashes that are no shell syntax.
_WORD = re.compile(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|“([^“”]*)”(?!\S)|(\S+)""")
# A fenced block, a span, an indented line, or a quoted program such as awk's.
_CODE = re.compile(
    r"```.*?```|~~~.*?~~~|`[^`\n]+`|^(?: {4}|\t)[^\n]*|'[^'\n{]*\{[^'\n]*'", re.S | re.M
)
NOT_UTF_8 = "is not UTF-8 text, and may be UTF-16. Save it as UTF-8"
_ROSTER_DESCRIPTION_CHARS = 1024


def expand(command: Command, arguments: str) -> str:
    """The prompt that `/name arguments` stands for. Blocks, and raises `OSError`."""
    if command.path is None:
        raise FileNotFoundError(errno.ENOENT, f"/{command.name} has no file")
    content = read_start(command.path, COMMAND_FILE_BYTES + 1)
    if is_wide(content):
        raise OSError(errno.EILSEQ, f"The file {NOT_UTF_8}", str(command.path))
    arguments = arguments.strip()
    if command.kind == "skill":
        pointer = f'Use the skill "{command.name}": read {command.path} and follow it.'
        return _with_arguments(pointer, arguments)
    if len(content) > COMMAND_FILE_BYTES:
        limit = f"The file is larger than {COMMAND_FILE_BYTES:,} bytes"
        raise OSError(errno.EFBIG, limit, str(command.path))
    _, body = frontmatter.split(to_text(content))
    return _fill(body.strip(), arguments, _plugin_root(command.path)) or command.description


def roster_text(skills: Sequence[Command]) -> str:
    """Instructions that let the model pick up a skill by itself. Empty when there are none."""
    if not skills:
        return ""
    lines = [
        "These skills are available, in place of any listed earlier. When a task fits one, read "
        "its file first and follow it. Relative paths in a skill start from that file's folder.",
        "",
    ]
    for skill in skills:
        description = one_line(skill.description, _ROSTER_DESCRIPTION_CHARS)
        lines.append(f"- {skill.name}: {description} (file: {skill.path})")
    return "\n".join(lines)


def uses_positions(body: str) -> bool:
    # The first search is far quicker, and settles it for most files.
    return bool(_POSITION.search(body) and _POSITION.search(_KEPT.sub("", body)))


def has_position_in_code(body: str) -> bool:
    return uses_positions(body) and any(map(uses_positions, _CODE.findall(_KEPT.sub("", body))))


def is_wide(content: bytes) -> bool:
    """Whether this is UTF-16, where every other byte of a Markdown file's start is zero."""
    return content[:8].count(0) >= 3


def _fill(body: str, arguments: str, plugin_root: Path | None) -> str:
    """Fill in the arguments in one pass, so that none is taken for a placeholder."""
    words = ["".join(groups) for groups in _WORD.findall(arguments)]
    placed = False

    def value(match: re.Match[str]) -> str:
        nonlocal placed
        if match["kept"]:
            return match["escaped"] or match[0]
        if match["root"]:
            return str(plugin_root or match[0])
        if not match["position"] and not match["index"]:
            placed = True
            return arguments
        index = int(match["index"]) if match["index"] else int(match["position"]) - 1
        if index >= len(words):
            return match[0]
        placed = True
        return words[index]

    filled = _PLACEHOLDER.sub(value, body)
    return filled if placed else _with_arguments(filled, arguments)


def _with_arguments(text: str, arguments: str) -> str:
    return f"{text}\n\nARGUMENTS: {arguments}".lstrip() if arguments else text


def _plugin_root(file: Path) -> Path | None:
    return next((folder for folder in file.parents if (folder / ".claude-plugin").is_dir()), None)

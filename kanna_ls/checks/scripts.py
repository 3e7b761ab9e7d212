"""Finding the scripts that a command runs, also by way of make, npm and other shell scripts."""

import json
import posixpath
import re
import shlex
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from itertools import pairwise

# Returns a file's text by its path from the top, or "" if there is none.
Read = Callable[[str], Awaitable[str]]

_MOST_COMMANDS = 200
# Words that come before the program's name.
_PREFIX = re.compile(
    r"\w+=.*|-.*|\d+[smh]?|[!{]|if|then|else|elif|do|while|until|env|exec|time|timeout|nice|command"
    r"|uv|poetry|pdm|pipenv|hatch|bundle|npx|coverage|go|run|xvfb-run|cross-env"
)
# A variable, as in `$(PYTHON) check.py`, most often stands for one.
_INTERPRETER = re.compile(
    r"(ba|z|da)?sh|source|\.|python[\d.]*|node|tsx|ts-node|deno|ruby|perl|\$\w+"
)
# These run each file that they are given.
_RUNNER = re.compile(r"pytest|unittest|mocha|jest|vitest|ava|tap|rspec|bats")
_MAKEFILES = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile", "Justfile")}
_RULE = re.compile(r"^([\w%][^:=\n]*):(?!=)(.*)((?:\n(?:[ \t#].*)?)*)$", re.MULTILINE)


async def run_by(command: str, folder: str, read: Read) -> set[str]:
    """Return the paths of the files that `command` runs when it starts in `folder`."""
    found: set[str] = set()
    queue = [(command, folder)]
    for script, here in queue:
        for words in _simple_commands(script):
            if words[0] == "cd":
                here = _join(here, words[-1])
                continue
            files, inner = await _follow(words, here, read)
            found.update(files)
            queue += [it for it in inner if it not in queue and len(queue) < _MOST_COMMANDS]
    return found


def _simple_commands(script: str) -> Iterator[list[str]]:
    for line in script.replace("\\\n", " ").splitlines():
        plain = re.sub(r"\$[({](\w+)[)}]", r"$\1", line).strip().lstrip("@-+")
        lexer = shlex.shlex(plain, posix=True, punctuation_chars=";&|()")
        lexer.whitespace_split = True
        words: list[str] = []
        with suppress(ValueError):  # A quotation that goes on in the next line.
            for word in lexer:
                if not word.strip(";&|()"):
                    yield from filter(None, [words])
                    words = []
                elif words or not _PREFIX.fullmatch(word):
                    words.append(word)
        yield from filter(None, [words])


async def _follow(
    words: list[str], here: str, read: Read
) -> tuple[list[str], list[tuple[str, str]]]:
    """Return the files that one command runs, and the commands in them with their folders."""
    program, arguments = posixpath.basename(words[0]).replace("$MAKE", "make"), words[1:]
    here = _join(here, _value(arguments, "-C", "--prefix") or ".")
    plain = [it for it in arguments if not it.startswith("-")]
    if program in _MAKEFILES:
        named = _value(arguments, "-f", "--file")
        paths = [_join(here, it) for it in ([named] if named else _MAKEFILES[program])]
        return paths, [(it, here) for path in paths for it in _recipes(await read(path), plain)]
    if program in ("npm", "pnpm", "yarn", "bun"):
        manifest = await read(_join(here, "package.json"))
        return [], [(it, here) for it in _package_scripts(manifest, plain)]
    module = _value(arguments, "-m") if _INTERPRETER.fullmatch(program) else None
    if _RUNNER.fullmatch(module or program) or (program == "node" and "--test" in arguments):
        named_files = (it.partition("::")[0] for it in plain)
        return [_join(here, it) for it in named_files if posixpath.splitext(it)[1]], []
    if not _INTERPRETER.fullmatch(program):
        if "/" not in words[0] and "." not in program:
            return [], []
        script = words[0]
    elif inline := _value(arguments, "-c"):
        return [], [(inline, here)] if program.endswith("sh") else []
    elif module:
        stem = _join(here, module.replace(".", "/"))
        return [f"{stem}.py", f"{stem}/__main__.py"], []
    elif not plain:
        return [], []
    else:
        script = plain[0]
    text = await read(path := _join(here, script))
    is_shell = path.endswith(".sh") or program.endswith("sh") or re.match(r"#!.*sh\b", text)
    return [path], [(text, here)] if is_shell else []


def _recipes(makefile: str, targets: list[str]) -> list[str]:
    """Return the commands of these targets, or of the first, and of all that they depend on."""
    rules = [
        (names.split(), needs, recipe)
        for names, needs, recipe in _RULE.findall(makefile.replace("\\\n", " "))
    ]
    wanted = [it for it in targets if any(it in names for names, _, _ in rules)]
    wanted, recipes = wanted or (rules[0][0][:1] if rules else []), []
    for target in wanted:
        for names, rest, recipe in rules:
            if target in names:
                needs, _, inline = rest.partition(";")
                wanted += [it for it in needs.split() if it not in wanted]
                recipes += [inline, *recipe.splitlines()]
    return recipes


def _package_scripts(manifest: str, words: list[str]) -> list[str]:
    try:
        scripts = dict(json.loads(manifest.removeprefix("\ufeff"))["scripts"])
    except (ValueError, LookupError, TypeError):
        return []
    names = (f"{when}{name}" for name in words for when in ("pre", "", "post"))
    return [str(scripts[name]) for name in names if name in scripts]


def _value(arguments: list[str], *flags: str) -> str | None:
    return next((value for flag, value in pairwise(arguments) if flag in flags), None)


def _join(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))

"""The skills and commands of one project, named by Claude Code's rules. No I/O."""

import functools
import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from attrs import field, frozen

from kanna_ls.catalog.expand import NOT_UTF_8
from kanna_ls.catalog.folders import CommandFile, is_typeable
from kanna_ls.model.command import BUILT_INS, CHAT_COMMANDS, TASK, Command
from kanna_ls.syntax.chat_commands import ChatCommandLine, parse_chat_command

_OURS = frozenset(command.name for command in BUILT_INS)
# A file or folder with one of these names replaces Claude Code's command, but `name:` cannot.
_CLAUDE_CODES = frozenset(
    """
    agents auto-mode-setup autocompact batch claude-api code-review color config context dataviz
    debug deep-research doctor effort fast fewer-permission-prompts focus goal heapdump init
    insights list-agents loop mcp model output-style plugin-authoring recap reload-plugins
    reload-skills rename run run-skill-generator security-review simplify team-onboarding
    update-config usage verify workflow-authoring
    """.split()  # noqa: SIM905
)


@frozen
class Listing:
    # The built-ins, then the rest by name.
    commands: tuple[Command, ...] = BUILT_INS
    # The available skills that the model may invoke, whether or not the picker lists them.
    roster: tuple[Command, ...] = ()
    # Differs whenever a file was added, changed or removed.
    revision: str = ""
    # A file named `compact` has replaced Claude Code's own command.
    replaces_compact: bool = False
    _by_name: dict[str, Command] = field(init=False, eq=False, repr=False)

    @_by_name.default
    def _index(self) -> dict[str, Command]:
        on_disk = [command for command in self.commands if command.kind != "builtin"]
        by_alias = {alias: command for command in on_disk for alias in command.aliases}
        return by_alias | {command.name: command for command in on_disk}

    @property
    def offered(self) -> tuple[Command, ...]:
        """What a picker shows: the commands, and the other built-ins whose names they leave."""
        listed = (*BUILT_INS, TASK, *self.commands[len(BUILT_INS) :], *CHAT_COMMANDS)
        return tuple(it for it in listed if it.kind != "builtin" or it.name not in self._by_name)

    def chat_command(self, text: str) -> ChatCommandLine | None:
        """The chat command that a message is, unless a skill or a command has that name."""
        line = parse_chat_command(text)
        return None if not line or self.find(line.name) or self.find(line.word.text[1:]) else line

    def find(self, name: str) -> Command | None:
        """The skill or command with this name or alias, available or not. Never a built-in."""
        return self._by_name.get(name)


class _Named(NamedTuple):
    name: str
    aliases: tuple[str, ...]
    found: CommandFile


@functools.lru_cache(maxsize=8)
def resolve(files: tuple[CommandFile, ...]) -> Listing:
    """Decide which file each name stands for. `files` come in order of precedence."""
    # The agent never sees what is unavailable, so that takes no part in naming the rest.
    usable = list(_name(found for found in files if found.origin.available))
    taken = {name for each in usable for name in (each.name, *each.aliases)}
    withheld = [
        each._replace(aliases=tuple(alias for alias in each.aliases if alias not in taken))
        for each in _name(files)
        if not each.found.origin.available and each.name not in taken
    ]
    listed = [each for each in usable + withheld if _is_listed(each)]
    roster = [e for e in usable if e.found.kind == "skill" and e.found.header.model_invocable]
    contents = [(found.origin, found.path, found.header) for found in files]
    return Listing(
        commands=BUILT_INS + _commands(listed),
        roster=_commands(roster),
        revision=hashlib.sha256(ascii(contents).encode()).hexdigest()[:16],
        replaces_compact="compact" in taken,
    )


def _name(files: Iterable[CommandFile]) -> Iterator[_Named]:
    distinct: dict[tuple[object, ...], CommandFile] = {}
    for found in files:
        distinct.setdefault((found.origin.prefix, found.identity), found)
    folders = {found.name for found in distinct.values() if found.kind == "skill"}
    reserved = folders | _OURS | _CLAUDE_CODES
    taken: set[str] = set()
    for found in distinct.values():
        if found.name in taken:
            continue
        own = found.header.name.removeprefix(found.origin.prefix) if found.kind == "skill" else ""
        name, aliases = found.origin.prefix + own, [found.name]
        if not is_typeable(own) or name in reserved or name in taken:
            name, aliases = found.name, []
        # A plugin's skill also answers to its bare name. Plugins come last, so that hides nothing.
        if found.origin.prefix and is_typeable(own) and own not in reserved and own not in taken:
            aliases.insert(0, own)
        taken.update((name, *aliases))
        yield _Named(name, tuple(aliases), found)


def _is_listed(named: _Named) -> bool:
    header = named.found.header
    is_dormant = named.found.kind == "skill" and header.waits_for_paths
    return header.user_invocable and not is_dormant and named.name not in _OURS


def _commands(named: list[_Named]) -> tuple[Command, ...]:
    in_order = sorted(named, key=lambda each: (each.name.casefold(), each.name))
    return tuple(
        Command(
            name=name,
            description=_problem(found) or found.header.description or _default_description(found),
            argument_hint=found.header.argument_hint or None,
            source=found.origin.source,
            kind=found.kind,
            path=Path(found.path),
            aliases=tuple(alias for alias in aliases if alias not in _OURS),
            available=found.origin.available,
            uses_positions=found.header.uses_positions,
            has_position_in_code=found.header.has_position_in_code,
            problem=_problem(found),
        )
        for name, aliases, found in in_order
    )


def _problem(found: CommandFile) -> str | None:
    name = "/".join(Path(found.path).parts[-2:])
    return f"{name} {NOT_UTF_8}" if found.header.is_wide else None


def _default_description(found: CommandFile) -> str:
    if found.origin.source == "plugin":
        return f"Plugin {found.kind}"
    return "Skill" if found.kind == "skill" else "Custom command"

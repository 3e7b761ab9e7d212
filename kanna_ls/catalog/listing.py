"""The skills and commands of one project at one moment."""

from attrs import field, frozen

from kanna_ls.model.command import BUILT_INS, Command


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

    def find(self, name: str) -> Command | None:
        """The skill or command with this name or alias, available or not. Never a built-in."""
        return self._by_name.get(name)

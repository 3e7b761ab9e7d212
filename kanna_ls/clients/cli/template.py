"""`template`: recipes, and scripts to copy. Each comes with its /cron line."""

import re
import shlex
from importlib.resources import files
from pathlib import Path

import click
from attrs import evolve

from kanna_ls.clients.output import ClientError, command, remark, say
from kanna_ls.clients.tables import table
from kanna_ls.projects.commands import detect_commands
from kanna_ls.syntax.blocks import format_blocks
from kanna_ls.syntax.message import CronArm, parse_message
from kanna_ls.syntax.recipes import Recipe, recipes
from kanna_ls.syntax.spec import format_line


def _scripts() -> dict[str, str]:
    """The scripts to copy. Line 2 describes each, and a `# cron:` line says how to run it."""
    return {
        each.name.removesuffix(".sh"): each.read_text("utf-8")
        for each in sorted((files("kanna_ls") / "templates").iterdir(), key=lambda each: each.name)
        if each.name.endswith(".sh")
    }


def _cron_line(text: str, script: Path) -> str:
    """The `# cron:` line of a script's text, with the path of its copy for `{script}`."""
    (header,) = re.findall(r"^# cron: (.+)$", text, re.MULTILINE)
    parsed = parse_message(header)
    assert isinstance(parsed, CronArm)

    # The path is quoted for the shell here, and the whole value for /cron by `format_line`.
    def fill(value: str) -> str:
        return value.replace("{script}", shlex.quote(str(script)))

    options = {
        name: fill(value) if isinstance(value, str) else value
        for name, value in parsed.spec.options.items()
    }
    instruction = fill(parsed.spec.instruction)
    return format_line(evolve(parsed.spec, instruction=instruction, options=options))


@click.command()
@click.argument("name", required=False)
@click.argument("path", type=click.Path(), required=False)
@click.option("--force", is_flag=True, help="Replace a file that is there.")
def template(name: str | None, path: str | None, force: bool) -> None:
    """List recipes and ready-made scripts, or print the /cron line of one.

    A script is copied to PATH, a file or a folder, by default this folder. A recipe is written
    there as a .kanna file, if you give a PATH. It has the test command of this folder's project.
    """
    known, offered = _scripts(), recipes(detect_commands(Path.cwd()))
    if name is None:
        rows = [(key, f"Script: {it.splitlines()[1].lstrip('# ')}") for key, it in known.items()]
        rows += [(key, f"Recipe: {each.summary}") for key, each in offered.items()]
        say(table(("NAME", "DOES"), rows))
        remark("Take one with: kanna-ls template NAME [PATH]")
        return
    name, mode = name.removesuffix(".sh"), "w" if force else "x"
    if recipe := offered.get(name):
        _offer(recipe, path, mode)
        return
    if name not in known:
        choices = ", ".join([*known, *offered])
        raise ClientError(f"There is no template “{name}”. Choose from {choices}.")
    script = _target(path or ".", f"{name}.sh")
    if not str(script).isprintable():
        raise ClientError(f"A /cron line cannot name {str(script)!r}. Choose a plainer path.")
    _write(script, known[name], mode)
    permissions = script.stat().st_mode
    # Whoever may read it may run it.
    script.chmod(permissions | (permissions & 0o444) >> 2)
    remark(f"Wrote {script}. Edit the settings at its top, try it, then send this line:")
    say(_cron_line(known[name], script.resolve()))


def _offer(recipe: Recipe, path: str | None, mode: str) -> None:
    if path is None:
        remark("Fit this line to your project, then send it in a chat:")
    else:
        file = _target(path, f"{recipe.name}.kanna")
        _write(file, format_blocks([(recipe.name, recipe.line)]), mode)
        remark(f"Wrote {file}. Fit it to your project, then: {command('apply', str(file))}")
    say(recipe.line)


def _target(path: str, name: str) -> Path:
    given = Path(path).absolute()
    return given / name if given.is_dir() or path.endswith("/") else given


def _write(target: Path, text: str, mode: str) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with target.open(mode, encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise ClientError(
            f"{target} exists. Give another path, or --force to replace it."
        ) from None

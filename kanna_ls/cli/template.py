"""`template`: scripts to copy, each with the /cron line that runs it."""

import re
import shlex
from importlib.resources import files
from pathlib import Path

import click
from attrs import evolve, frozen

from kanna_ls.cli.output import Failure, remark, say, table
from kanna_ls.syntax.message import CronArm, parse_message
from kanna_ls.syntax.spec import format_line


@frozen
class Template:
    """Line 2 of the script describes it, and a `# cron:` line says how to run `{script}`."""

    text: str

    @property
    def description(self) -> str:
        return self.text.splitlines()[1].lstrip("# ")

    def cron_line(self, script: Path) -> str:
        (header,) = re.findall(r"^# cron: (.+)$", self.text, re.MULTILINE)
        parsed = parse_message(header)
        assert isinstance(parsed, CronArm)

        # The path is quoted for the shell here, and the whole value for /cron by `format_line`.
        def fill(text: str) -> str:
            return text.replace("{script}", shlex.quote(str(script)))

        options = {
            name: fill(value) if isinstance(value, str) else value
            for name, value in parsed.spec.options.items()
        }
        instruction = fill(parsed.spec.instruction)
        return format_line(evolve(parsed.spec, instruction=instruction, options=options))


def _templates() -> dict[str, Template]:
    return {
        each.name.removesuffix(".sh"): Template(each.read_text("utf-8"))
        for each in sorted((files("kanna_ls") / "templates").iterdir(), key=lambda each: each.name)
        if each.name.endswith(".sh")
    }


@click.command()
@click.argument("name", required=False)
@click.argument("path", type=click.Path(), default=".")
@click.option("--force", is_flag=True, help="Replace a file that is there.")
def template(name: str | None, path: str, force: bool) -> None:
    """List ready-made scripts, or copy one and print its /cron line.

    PATH is a file or a folder. Default: this folder.
    """
    known = _templates()
    if name is None:
        say(table(("NAME", "DOES"), [(key, each.description) for key, each in known.items()]))
        remark("Copy one with: kanna-ls template NAME [PATH]")
        return
    name = name.removesuffix(".sh")
    if name not in known:
        raise Failure(f"There is no template “{name}”. Choose from {', '.join(known)}.")
    script = Path(path).absolute()
    if script.is_dir() or path.endswith("/"):
        script /= f"{name}.sh"
    if not str(script).isprintable():
        raise Failure(f"A /cron line cannot name {str(script)!r}. Choose a plainer path.")
    _write(script, known[name].text, "w" if force else "x")
    remark(f"Wrote {script}. Edit the settings at its top, try it, then send this line:")
    say(known[name].cron_line(script.resolve()))


def _write(script: Path, text: str, mode: str) -> None:
    script.parent.mkdir(parents=True, exist_ok=True)
    try:
        with script.open(mode, encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise Failure(f"{script} exists. Give another path, or --force to replace it.") from None
    permissions = script.stat().st_mode
    # Whoever may read it may run it.
    script.chmod(permissions | (permissions & 0o444) >> 2)

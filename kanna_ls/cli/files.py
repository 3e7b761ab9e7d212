"""`check` and `apply`: `.kanna` files."""

import os
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

import click
from attrs import frozen

from kanna_ls.catalog.scan import scan
from kanna_ls.cli import options
from kanna_ls.cli.client import connect, to_json
from kanna_ls.cli.local import Local
from kanna_ls.cli.output import Exit, Failure, command, confirm, remark, say, table
from kanna_ls.composer import Document, Surroundings, diagnose
from kanna_ls.composer.diagnostics import Fix
from kanna_ls.jobs.clock import local_zone
from kanna_ls.model.limits import DOCUMENT_CHARS
from kanna_ls.projects.trust import repository_root
from kanna_ls.server.wire.files import Applied, FileChange
from kanna_ls.syntax.wording import plural


@frozen
class FixedLine:
    title: str
    line: str


@frozen
class Fault:
    path: str
    # From 1, and the column in characters.
    line: int
    column: int
    severity: str
    message: str
    fixes: list[FixedLine]

    def __str__(self) -> str:
        label = "warning: " * (self.severity == "warning")
        fixes = " or ".join(f"“{each.line}”" for each in self.fixes)
        # Editors and CI read one line for each fault.
        said = " ".join((self.message + f" — try {fixes}" * bool(fixes)).split())
        return f"{self.path}:{self.line}:{self.column}: {label}{said}"


@click.command()
@click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(readable=False)
)
@click.option("--strict", is_flag=True, help="Exit 1 for warnings too.")
@options.as_json
def check(files: tuple[str, ...], strict: bool, as_json: bool) -> None:
    """Print what is wrong in .kanna files. Exits 1 if there is an error.

    It needs no host and no login, and arms nothing: it suits CI and pre-commit.
    """
    local = Local()
    faults: list[Fault] = []
    for path in files:
        try:
            faults += _faults(path, _read(path), local)
        except Unreadable as error:
            faults.append(Fault(path, 1, 1, "error", error.cause, []))
    if as_json:
        say(to_json({"diagnostics": faults}))
    elif faults:
        say("\n".join(map(str, faults)))
    if any(strict or each.severity == "error" for each in faults):
        Exit.FAILED.now()


@click.command()
@click.argument("file", type=click.Path(readable=False))
@options.yes
@click.option("--dry-run", is_flag=True, help="Only show what would change.")
@options.as_json
def apply(file: str, yes: bool, dry_run: bool, as_json: bool) -> None:
    """Make the jobs of a .kanna file match it: arm, update and remove.

    It shows the changes and asks first. Messages that arm no job are not sent.
    """
    if as_json and not (yes or dry_run):
        raise click.UsageError("--json cannot ask. Add --yes or --dry-run.")
    text = _read(file)
    faults = list(_faults(file, text, Local()))
    for fault in faults:
        remark(str(fault))
    if any(each.severity == "error" for each in faults):
        raise Failure("Nothing was changed. Mend the file first.")
    with connect() as client:

        def request(dry_run: bool) -> Applied:
            path = os.path.realpath(file)
            return client.request("kanna/file/apply", Applied, path=path, text=text, dryRun=dry_run)

        if as_json:
            say(to_json(request(dry_run)))
            return
        planned = request(dry_run=True).changes
        if planned:
            say(_changes_table(planned))
        if not (count := sum(each.action != "keep" for each in planned)):
            say("Nothing to change.")
        elif not dry_run:
            if not yes:
                confirm(f"Make {plural(count, 'change')}?")
            say(_outcome(request(dry_run=False)))


class Unreadable(Failure):
    def __init__(self, path: str, cause: str) -> None:
        super().__init__(f"{path}: {cause}")
        self.cause = cause


def _read(path: str) -> str:
    """With no BOM, and LF line ends."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(DOCUMENT_CHARS + 1)
    except OSError as error:
        raise Unreadable(path, f"cannot be read: {error.strerror}") from error
    except UnicodeError as error:
        raise Unreadable(path, "this is not UTF-8 — save it as UTF-8") from error
    if len(text) > DOCUMENT_CHARS:
        raise Unreadable(path, f"the file is past the limit of {DOCUMENT_CHARS:,} characters")
    return text


def _faults(path: str, text: str, local: Local) -> Iterator[Fault]:
    project = repository_root(Path(path).resolve().parent)
    around = Surroundings(
        datetime.now(UTC),
        local_zone().tzinfo,
        # Nothing is run, so trust is not the question here.
        commands=scan(project, local.environment, trusted=True),
        providers=local.providers.names(),
        webhooks=local.config.settings.webhooks,
    )
    document = Document(text, is_file=True)
    for each in sorted(diagnose(document, around), key=lambda each: each.span):
        start = each.span.start
        line, column = text.count("\n", 0, start) + 1, start - text.rfind("\n", 0, start)
        # A hint marks an unfinished line, and nobody is still typing in a saved file.
        severity = "warning" if each.severity == "warning" else "error"
        fixes = [FixedLine(fix.title, _fixed(document, fix)) for fix in each.fixes]
        yield Fault(path, line, column, severity, each.message, fixes)


def _fixed(document: Document, fix: Fix) -> str:
    """The whole message, with the fix in it."""
    part, text = document.part_at(fix.span.start), document.text
    start, end = (part.block.start, part.block.end) if part else fix.span
    return text[start : fix.span.start] + fix.text + text[fix.span.end : end]


def _changes_table(changes: Sequence[FileChange]) -> str:
    rows = [(each.action, each.job_id or "-", each.line) for each in changes]
    return table(("ACTION", "ID", "LINE"), rows)


def _outcome(applied: Applied) -> str:
    done = {"arm": "Armed", "update": "Updated", "remove": "Removed"}
    lines = [
        f"{done[each.action]} {each.job_id}" for each in applied.changes if each.action in done
    ]
    if applied.chat_id:
        lines.append(f"The file's chat: {command('chat', '--chat', applied.chat_id)}")
    return "\n".join(lines)

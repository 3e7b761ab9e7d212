"""`check` and `apply`: `.kanna` files."""

import os
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

import click
from attrs import frozen

from kanna_ls.catalog.scan import scan
from kanna_ls.clients import options
from kanna_ls.clients.cli.offline_config import OfflineConfig
from kanna_ls.clients.client import connect
from kanna_ls.clients.conversion import to_json
from kanna_ls.clients.output import (
    ClientError,
    Exit,
    command,
    confirm,
    remark,
    say,
    short_path,
)
from kanna_ls.clients.tables import laid_out, terminal_width
from kanna_ls.composer.context import ComposerContext
from kanna_ls.composer.diagnostics import Fix, diagnose
from kanna_ls.jobs.clock import local_zone
from kanna_ls.jobs.zones import Zones
from kanna_ls.model.limits import DOCUMENT_CHARS
from kanna_ls.projects.trust import repository_root
from kanna_ls.server.wire.files import Applied
from kanna_ls.server.wire.syntax import LineFix
from kanna_ls.syntax.document import Document
from kanna_ls.syntax.messages import plural


@frozen
class Fault:
    path: str
    # From 1, and the column in characters.
    line: int
    column: int
    severity: str
    message: str
    fixes: list[LineFix]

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
    offline = OfflineConfig()
    faults: list[Fault] = []
    for path in files:
        try:
            faults += _faults(path, read_file(path), offline)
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
@click.option(
    "--project",
    "projects",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    multiple=True,
    metavar="DIR",
    help="Arm the jobs there. Repeatable. Default: the file's repository.",
)
@options.yes
@click.option("--dry-run", is_flag=True, help="Only show what would change.")
@options.as_json
def apply(file: str, projects: tuple[str, ...], yes: bool, dry_run: bool, as_json: bool) -> None:
    """Make the jobs of a .kanna file match it: arm, update and remove.

    It shows the changes and asks first. Messages that arm no job are not sent.
    """
    if as_json and not (yes or dry_run):
        raise click.UsageError("--json cannot ask. Add --yes or --dry-run.")
    text = read_file(file)
    targets: list[str | None] = [*dict.fromkeys(projects)] if projects else [None]
    require_valid(file, text, targets)
    with connect() as client:

        def request(project: str | None, *, dry_run: bool) -> Applied:
            path = os.path.realpath(file)
            return client.request(
                "kanna/file/apply", Applied, path=path, text=text, dryRun=dry_run, project=project
            )

        # Every project is planned first, so that a refusal in one changes none.
        plans = [request(each, dry_run=True) for each in targets]
        if as_json:
            done = plans if dry_run else [request(plan.project, dry_run=False) for plan in plans]
            say(to_json({"projects": done} if len(projects) > 1 else done[0]))
            return
        for plan in plans:
            _show_plan(plan)
        changes = [each for plan in plans for each in plan.changes]
        if not (count := sum(each.action != "keep" for each in changes)):
            say("Nothing to change.")
        elif not dry_run:
            if not yes:
                confirm(f"Make {plural(count, 'change')}?")
            for plan in plans:
                say(_outcome(request(plan.project, dry_run=False)))


def require_valid(file: str, text: str, projects: Sequence[str | None]) -> None:
    """Print a file's warnings, and refuse one with an error. None stands for its repository."""
    offline = OfflineConfig()
    faults = [each for project in projects for each in _faults(file, text, offline, project)]
    for line in dict.fromkeys(map(str, faults)):
        remark(line)
    if any(each.severity == "error" for each in faults):
        raise ClientError("Nothing was changed. Fix the file first.")


class Unreadable(ClientError):
    def __init__(self, path: str, cause: str) -> None:
        super().__init__(f"{path}: {cause}")
        self.cause = cause


def read_file(path: str) -> str:
    """A file's text, with no BOM and with LF line ends."""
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


def _faults(
    path: str, text: str, offline: OfflineConfig, folder: str | None = None
) -> Iterator[Fault]:
    project = Path(folder) if folder else repository_root(Path(path).resolve().parent)
    around = ComposerContext(
        datetime.now(UTC),
        Zones(local_zone().name),
        # Nothing is run, so trust is not the question here.
        commands=scan(project, offline.environment, trusted=True),
        providers=offline.providers.offered(offline.environment),
        webhooks=offline.config.settings.webhooks,
    )
    document = Document(text, is_file=True)
    for each in sorted(diagnose(document, around), key=lambda each: each.span):
        start = each.span.start
        line, column = text.count("\n", 0, start) + 1, start - text.rfind("\n", 0, start)
        # A hint marks an unfinished line, and nobody is still typing in a saved file.
        severity = "warning" if each.severity == "warning" else "error"
        fixes = [LineFix(fix.title, _fixed(document, fix)) for fix in each.fixes]
        yield Fault(path, line, column, severity, each.message, fixes)


def _fixed(document: Document, fix: Fix) -> str:
    """The whole message, with the fix in it."""
    part, text = document.part_at(fix.span.start), document.text
    start, end = (part.block.start, part.block.end) if part else fix.span
    return text[start : fix.span.start] + fix.text + text[fix.span.end : end]


def _show_plan(plan: Applied) -> None:
    if not plan.changes:
        return
    rows = [(each.action, each.job_id or "-", each.line) for each in plan.changes]
    header, *lines = laid_out([("ACTION", "ID", "LINE"), *rows], terminal_width())
    say(header)
    for line, change in zip(lines, plan.changes, strict=True):
        say(line)
        if change.note:
            say(f"  {change.note}")
        for warning in change.warnings:
            remark(f"  Warning: {warning}")
    say(f"Project: {short_path(plan.project)}")


def _outcome(applied: Applied) -> str:
    done = {"arm": "Armed", "update": "Updated", "remove": "Removed"}
    lines = [
        f"{done[each.action]} {each.job_id}" for each in applied.changes if each.action in done
    ]
    if applied.chat_id:
        lines.append(f"The file's chat: {command('chat', '--chat', applied.chat_id)}")
    return "\n".join(lines)

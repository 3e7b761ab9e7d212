"""`doctor`: what is wrong, and how to fix it. It starts no host and changes nothing."""

import asyncio
import os
import re
import shutil
import textwrap
from collections.abc import Iterator
from contextlib import AsyncExitStack, closing, suppress
from pathlib import Path
from typing import Literal

import click
import watchfiles
from attrs import frozen

from kanna_ls import __version__, paths
from kanna_ls.catalog.disk import RecordingFs
from kanna_ls.catalog.scan import scan
from kanna_ls.catalog.watch import plan_watch
from kanna_ls.changes.git import Git
from kanna_ls.clients import options
from kanna_ls.clients.cli.host_commands import host_status
from kanna_ls.clients.cli.offline_config import OfflineConfig
from kanna_ls.clients.conversion import to_json
from kanna_ls.clients.output import ClientError, Exit, command, say, short_path
from kanna_ls.clients.tables import terminal_width, wrapped
from kanna_ls.disk_usage import bytes_in, largest_words
from kanna_ls.forges.base import ForgeError
from kanna_ls.forges.forge import Forge
from kanna_ls.forges.remotes import Forges, parse_remote
from kanna_ls.jobs.clock import local_zone
from kanna_ls.jobs.results.webhooks import targets
from kanna_ls.model.errors import UserError
from kanna_ls.model.sizes import size_words
from kanna_ls.model.workspace import Workspace
from kanna_ls.sandbox import Sandboxes
from kanna_ls.store import errors
from kanna_ls.syntax.messages import plural

_LITTLE_SPACE = 50 << 20
_MARKS = {"ok": "✓", "note": "·", "problem": "✗"}
_LARGEST = 4

State = Literal["ok", "note", "problem"]


@frozen
class Diagnosis:
    subject: str
    state: State
    text: str


@click.command()
@options.project
@click.option("--webhook", metavar="NAME", help="Only send a test message to this webhook.")
@options.as_json
def doctor(project: str, webhook: str | None, as_json: bool) -> None:
    """Check the whole set-up, and say how to fix it. Exits 1 if there is a problem."""
    offline = OfflineConfig()
    findings = (
        _everything(Path(project), offline) if webhook is None else _test_webhook(webhook, offline)
    )
    say(to_json({"findings": findings}) if as_json else _described(findings))
    if any(each.state == "problem" for each in findings):
        Exit.FAILED.now()


def _everything(project: Path, offline: OfflineConfig) -> list[Diagnosis]:
    database = _database()
    space = _space(offline) if database.state == "ok" else ()
    own = [
        *_settings(offline),
        database,
        *(Diagnosis("space", "note", line) for line in space),
        *_uncollected(),
        *asyncio.run(_providers(offline)),
        asyncio.run(_sandbox(offline)),
        *(_webhook(name, offline) for name in offline.config.settings.webhooks),
        *asyncio.run(_forges(project, offline)),
        _time_zone(),
        *_commands(project, offline),
        _service(),
    ]
    # A running host finds some of the same faults.
    said = {each.text for each in own}
    return [each for each in _host() if each.text not in said] + own


def _described(findings: list[Diagnosis]) -> str:
    column = max(len(each.subject) for each in findings) + 4
    lines = []
    for each in findings:
        # An indented line is a command, which must stay whole to be copied.
        text = "\n".join(
            line if line.startswith(" ") else wrapped(line, terminal_width() - 1 - column)
            for line in each.text.splitlines()
        )
        head = f"{_MARKS[each.state]} {each.subject}".ljust(column)
        lines.append(head + textwrap.indent(text, " " * column)[column:])
    return "\n".join(lines)


def _host() -> Iterator[Diagnosis]:
    try:
        found = host_status()
    except ClientError as failure:
        yield Diagnosis("host", "problem", str(failure))
        return
    if found is None:
        yield Diagnosis("host", "note", "Not running, so no job fires. Any client starts it.")
        return
    yield Diagnosis("host", "ok", f"Version {found.version}, pid {found.pid}")
    if found.version != __version__:
        advice = f"This command is version {__version__}. Use one installation everywhere."
        yield Diagnosis("host", "note", advice)
    if os.path.exists(paths.service_marker_file()) and not found.supervised:
        advice = "It is not the service's, so nothing restarts it. Run `kanna-ls service install`."
        yield Diagnosis("host", "note", advice)
    for problem in found.problems:
        yield Diagnosis("host", "problem", problem)


def _settings(offline: OfflineConfig) -> Iterator[Diagnosis]:
    name = short_path(str(offline.config.path))
    if offline.config.problem:
        yield Diagnosis("settings", "problem", offline.config.problem)
    else:
        yield Diagnosis(
            "settings", "ok", name if offline.config.path.exists() else f"Defaults: no {name}"
        )
    if not (file := offline.env_file):
        return
    if file.problem:
        yield Diagnosis("env_file", "problem", file.problem)
    elif file.path.stat().st_mode & 0o044:
        yield Diagnosis("env_file", "note", f"Others can read {file.path}. Use chmod 600.")
    else:
        yield Diagnosis("env_file", "ok", short_path(str(file.path)))


def _database() -> Diagnosis:
    path = Path(paths.database_file())
    folder = next(each for each in path.parents if os.path.exists(each))
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        problem = f"Cannot write in {folder}. Fix its permissions, or set KANNA_LS_HOME."
    elif (free := shutil.disk_usage(folder).free) < _LITTLE_SPACE:
        problem = f"The disk of {folder} has {free >> 20} MB left. Free some space."
        problem += f" {largest_words()}"
    else:
        problem = errors.check(path) or ""
    if problem:
        return Diagnosis("database", "problem", problem)
    name = short_path(str(path))
    return Diagnosis("database", "ok", name if path.exists() else f"The first chat creates {name}")


def _uncollected() -> Iterator[Diagnosis]:
    for folder in sorted(Path(paths.state_folder()).glob("worktrees/*.uncollected*")):
        advice = "holds a run's files that are in no change. Take what you need, and delete it."
        yield Diagnosis("worktree", "note", f"{short_path(str(folder))} {advice}")


async def _sandbox(offline: OfflineConfig) -> Diagnosis:
    """Try a sandbox. A failure is only a note, since most jobs do without one."""
    try:
        await Sandboxes(offline.processes, offline.config).check(offline.environment)
    except UserError as error:
        return Diagnosis("sandbox", "note", error.message)
    return Diagnosis("sandbox", "ok", "A trial sandbox starts, so jobs can use `sandbox`")


async def _providers(offline: OfflineConfig) -> list[Diagnosis]:
    """Check each provider. One that is not ready is a problem only if new chats would get it."""
    missing = {
        name: await offline.providers.get(name).missing(offline.environment)
        for name in offline.providers.offered(offline.environment)
    }
    default = offline.config.settings.provider or await offline.providers.first_ready(
        offline.environment
    )
    default = default or next(iter(missing))
    findings = [
        Diagnosis(name, "problem" if name == default else "note", why)
        if why
        else Diagnosis(name, "ok", "Ready" + ", and used for new chats" * (name == default))
        for name, why in missing.items()
    ]
    if default not in missing:
        advice = f"There is no provider “{default}”. In config.toml, use {', '.join(missing)}."
        findings.append(Diagnosis("provider", "problem", advice))
    return findings


async def _forges(project: Path, offline: OfflineConfig) -> list[Diagnosis]:
    """Ask the forge of each of the project's remotes what the token may do there."""
    checkout, listing = Workspace(project, offline.environment), None
    with suppress(UserError):  # With no git there is no remote.
        listing = await Git(offline.processes, checkout).answer("remote", "--verbose")
    async with AsyncExitStack() as stack:
        forges = Forges(offline.config, offline.processes)
        stack.push_async_callback(forges.close)
        return [
            Diagnosis(f"remote {name}", *await _forge(forges.find(url, checkout), url, offline))
            for name, url in re.findall(r"(?m)^(\S+)\t(.+) \(fetch\)", listing or "")
        ]


async def _forge(forge: Forge | None, url: str, offline: OfflineConfig) -> tuple[State, str]:
    if forge is None:
        advice = "It is on no known forge, so Publish only pushes a branch."
        if remote := parse_remote(url):
            advice += f' For GitHub, Gitea or Forgejo, add [forges."{remote.host}"] to config.toml.'
        return "note", advice
    try:
        can_push = await forge.can_push()
    except ForgeError as error:
        # Most who have a remote on GitHub never publish.
        is_wanted = bool(offline.config.settings.forges)
        return "problem" if is_wanted else "note", error.message
    if can_push:
        return "ok", f"The token may write to {forge.name}"
    return "note", f"The token may only read {forge.name}. Set git's remote.pushDefault to a fork."


def _webhook(name: str, offline: OfflineConfig) -> Diagnosis:
    settings, subject = targets.named(offline.config, name), f"webhook {name}"
    missing = targets.missing_secret(settings, offline.environment)
    if note := missing or targets.format_advice(name, settings, offline.environment):
        return Diagnosis(subject, "note", note)
    return Diagnosis(subject, "ok", f"Set. Test it with: {command('doctor', '--webhook', name)}")


def _test_webhook(name: str, offline: OfflineConfig) -> list[Diagnosis]:
    if faults := [each for each in _settings(offline) if each.state == "problem"]:
        return faults
    settings, subject = targets.named(offline.config, name), f"webhook {name}"
    problem = targets.missing_secret(settings, offline.environment) or asyncio.run(
        targets.send_test(settings, offline.environment)
    )
    findings = [
        Diagnosis(subject, "problem" if problem else "ok", problem or "It took a test message.")
    ]
    if advice := targets.format_advice(name, settings, offline.environment):
        findings.append(Diagnosis(subject, "note", advice))
    return findings


def _time_zone() -> Diagnosis:
    zone = local_zone()
    return Diagnosis("time zone", "problem" if zone.problem else "ok", zone.problem or zone.name)


def _commands(project: Path, offline: OfflineConfig) -> Iterator[Diagnosis]:
    disk = RecordingFs()
    for each in scan(project, offline.environment, trusted=True, disk=disk).commands:
        if each.problem:
            where = "" if str(each.path) in each.problem else f"{each.path}: "
            yield Diagnosis(f"/{each.name}", "problem", where + each.problem)
    yield _watches(disk)


def _watches(disk: RecordingFs) -> Diagnosis:
    for path in disk.sought:
        if os.path.exists(path) and not os.access(path, os.R_OK):
            return Diagnosis("watching", "problem", f"Cannot read {path}. Fix its permissions.")
    folders = plan_watch(disk).folders
    watch = watchfiles.watch(*folders, recursive=False, rust_timeout=1, yield_on_timeout=True)
    try:
        with closing(watch):
            next(watch)
    except (OSError, RuntimeError) as error:
        advice = "On Linux, raise fs.inotify.max_user_watches and max_user_instances with sysctl."
        return Diagnosis("watching", "problem", f"Cannot watch for new skills: {error}. {advice}")
    return Diagnosis("watching", "ok", f"{plural(len(folders), 'folder')}, for skills and commands")


def _service() -> Diagnosis:
    if os.path.exists(paths.service_marker_file()):
        return Diagnosis("service", "ok", "Installed")
    advice = "After a reboot, jobs wait for a client. `kanna-ls service install` changes that."
    return Diagnosis("service", "note", advice)


def _space(offline: OfflineConfig) -> Iterator[str]:
    """A line for the database, and one for each folder that holds anything."""
    database = Path(paths.database_file())
    if parts := list(errors.sizes(database).items())[:_LARGEST]:
        total = sum(map(bytes_in, database.parent.glob(f"{database.name}*")))
        largest = ", ".join(f"{name} {size_words(size)}" for name, size in parts if size)
        yield f"Database: {size_words(total)} ({largest})"
    for root in dict.fromkeys([paths.data_folder(), paths.state_folder()]):
        for folder in sorted(Path(root).glob("*/")):
            if size := bytes_in(folder):
                yield f"{folder.name.capitalize()}: {size_words(size)} in {short_path(str(folder))}"
    providers = map(offline.providers.get, offline.providers.names())
    sessions = {
        folder: provider.capabilities.agent
        for provider in providers
        for folder in provider.session_folders(offline.environment)
    }
    for folder, agent in sessions.items():
        if size := bytes_in(folder):
            where = short_path(str(folder))
            yield f"Sessions of {agent}, with those that you began: {size_words(size)} in {where}"

"""Making jobs' sandboxes, checking that they start, and deleting what they leave."""

import asyncio
import os
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path

from attrs import field, frozen

from kanna_ls import paths
from kanna_ls.config import Config, SandboxSettings
from kanna_ls.model.errors import UserError
from kanna_ls.model.workspace import Program, Sandbox, SandboxAccess, SandboxedCommand, Workspace
from kanna_ls.processes import ProcessRunner
from kanna_ls.sandbox import bubblewrap
from kanna_ls.sandbox.hosts import NetworkPolicy, Target
from kanna_ls.sandbox.keys import Keys
from kanna_ls.sandbox.mounts import delete_folder
from kanna_ls.sandbox.policy import (
    SandboxPaths,
    plan_mounts,
    sandbox_variables,
    show_certificates,
    show_launcher,
    withhold_keys,
    without_forge_tokens,
)
from kanna_ls.sandbox.sockets import UnixSockets, confine
from kanna_ls.syntax.option_values import BadValue, read_hosts

# For each job. A run that tries a thousand names must not fill its card.
_MOST_REFUSED = 20
_EXIT_SECONDS = 30


class Sandboxes:
    """Makes each job's sandbox, and keeps its agent's state and the hosts that it was refused."""

    def __init__(self, processes: ProcessRunner, config: Config) -> None:
        self._processes = processes
        self._config = config
        self._folder = Path(paths.data_folder(), "sandboxes")
        self._refused: defaultdict[str, list[str]] = defaultdict(list)
        # By job: the end of each process that is in its sandbox, or on the way there.
        self._ends: defaultdict[str, set[asyncio.Future[None]]] = defaultdict(set)

    def for_folder(
        self,
        job_id: str,
        *,
        tree: Path,
        checkout: Path,
        scratch: Path,
        read: Iterable[Path] = (),
        write: Iterable[Path] = (),
        programs: Iterable[Path] = (),
        hosts: Iterable[str] = (),
        variables: Mapping[str, str] | None = None,
        moved: Mapping[str, str] | None = None,
    ) -> Sandbox:
        """Return a sandbox that can write in `tree`, and sees of `checkout` only `read`.

        Its home folder, caches and `/tmp` are in `scratch`, which is the caller's to delete.
        `variables` are always set inside. `moved` are new values for those that are passed in
        anyway. Both apply only inside, as they name folders from which nothing may run outside.
        """
        state = self._folder / job_id
        folders = SandboxPaths(
            tree, checkout, tuple(read), state, scratch, tuple(write), tuple(programs)
        )
        refused, ends = self._refused[job_id], self._ends[job_id]
        return _BubblewrapSandbox(
            folders, tuple(hosts), self._config, refused, ends, variables or {}, moved or {}
        )

    async def check(self, environment: Mapping[str, str]) -> None:
        """Start a trial sandbox, and raise `UserError` with the remedy if that fails."""
        with tempfile.TemporaryDirectory(prefix="kanna-ls-") as scratch:
            top = Path(scratch)
            folders = SandboxPaths(top / "tree", top, (), top / "state", top / "scratch")
            folders.tree.mkdir()
            sandbox = _BubblewrapSandbox(folders, (), self._config, [], set(), {}, {})
            workspace = Workspace(folders.tree, environment, sandbox)
            try:
                output = await self._processes.run(Program(["/bin/sh", "-c", ":"]), workspace)
            except OSError as error:
                raise UserError("unavailable", str(error)) from error
        if output.exit_code:
            raise UserError("unavailable", f"Nothing runs in the sandbox: {output.stderr.strip()}")

    def is_installed(self, environment: Mapping[str, str]) -> bool:
        """Whether bubblewrap is there. It is quicker than `check`, and no proof that it starts."""
        try:
            bubblewrap.find(environment)
        except OSError:
            return False
        return True

    def take_refused(self, job_id: str) -> list[str]:
        """Return the hosts that were refused since the last call, as `hosts=` would allow them."""
        refused = self._refused.get(job_id, [])
        taken = refused.copy()
        refused.clear()
        return taken

    async def remove(self, job_id: str) -> None:
        """Delete the state of the job's agent. Its worktree must have gone first."""
        # Such as one that deletes a session there. With no tree, no other can start.
        if ends := self._ends.pop(job_id, None):
            await asyncio.wait(ends, timeout=_EXIT_SECONDS)
        self._refused.pop(job_id, None)
        with suppress(FileNotFoundError):
            await asyncio.to_thread(delete_folder, self._folder / job_id)


@frozen
class _BubblewrapSandbox:
    folders: SandboxPaths
    hosts: tuple[str, ...]
    config: Config = field(eq=False, repr=False)
    refused: list[str] = field(eq=False, repr=False)
    ends: set[asyncio.Future[None]] = field(eq=False, repr=False)
    variables: Mapping[str, str] = field(repr=False)
    moved: Mapping[str, str] = field(repr=False)

    @asynccontextmanager
    async def wrap(
        self, program: Program, folder: Path, environment: Mapping[str, str]
    ) -> AsyncIterator[SandboxedCommand]:
        self.ends.add(end := asyncio.get_running_loop().create_future())
        try:
            async with await self._command(program, folder, environment) as sandboxed:
                yield sandboxed
        finally:
            self.ends.remove(end)
            end.set_result(None)

    async def _command(
        self, program: Program, folder: Path, environment: Mapping[str, str]
    ) -> AbstractAsyncContextManager[SandboxedCommand]:
        # A host with no sandboxed job does without HTTP.
        from kanna_ls.sandbox.proxy import Proxy

        settings, private = self.config.settings.sandbox, _private_paths(self.config)
        reach = self._network_policy(program.access, settings)
        is_offline = program.access.is_local and not reach.listed

        inside = {**environment, **self.moved, **self.variables}
        keys, outside = Keys(program.access.keys), {**environment, **program.access.network}
        variables = {**self.variables, **sandbox_variables(program, inside, settings)}
        variables = {name: keys.variable(name, value) for name, value in variables.items()}
        forges = self.config.settings.forges.values()
        variables = without_forge_tokens(variables, environment, forges)
        words = tuple(map(keys.without, program.words))

        def command() -> tuple[list[str], UnixSockets]:
            binary = bubblewrap.find(environment)
            if not os.path.isdir(self.folders.tree):
                raise OSError(f"The worktree {self.folders.tree} is gone.")
            plan = plan_mounts(self.folders, program, inside, settings, private)
            withhold_keys(plan, self.folders, program.access, keys)
            if "https" in keys.schemes.values() or program.access.network:
                variables.update(show_certificates(plan, self.folders, outside))
            unix_sockets = UnixSockets.NONE
            if not is_offline:
                show_launcher(plan, environment)
                unix_sockets = UnixSockets.VISIBLE if settings.unix_sockets else confine(plan)
            if plan.is_writable_by_runs(Path(binary)):
                raise OSError(f"The sandbox's runs could replace {binary}. Install it elsewhere.")
            return [binary, *plan.arguments(), "--chdir", os.path.realpath(folder)], unix_sockets

        mounts, unix_sockets = await asyncio.to_thread(command)
        if is_offline:
            return bubblewrap.offline_command(mounts, words, variables)
        proxy = Proxy(reach, outside, self._note_refusal, keys)
        return bubblewrap.proxied_command(
            mounts, words, variables, proxy, reach.on_this_machine(), unix_sockets=unix_sockets
        )

    def _network_policy(self, access: SandboxAccess, settings: SandboxSettings) -> NetworkPolicy:
        try:
            configured = [host for each in settings.hosts for host in read_hosts(each)]
        except BadValue as error:
            raise OSError(f"In [sandbox] hosts of {self.config.path}, {error.message}.") from error
        try:
            provider = tuple(map(Target.of_url, access.urls))
        except ValueError as error:
            raise OSError(f"The provider's base URL is not valid: {error}.") from error
        return NetworkPolicy((*self.hosts, *configured), provider, access.barred)

    def _note_refusal(self, target: Target) -> None:
        with suppress(BadValue):  # `hosts=` cannot name it, so nothing can be offered.
            (host,) = read_hosts(target.as_option)
            if host not in self.refused and len(self.refused) < _MOST_REFUSED:
                self.refused.append(host)


def _private_paths(config: Config) -> list[Path]:
    private = [*map(Path, (paths.data_folder(), paths.state_folder())), config.path.parent]
    if setting := config.settings.env_file:
        file = Path(os.path.realpath(config.path.parent / Path(setting).expanduser()))
        # A hidden file comes back when an editor replaces it, so its folder is hidden instead.
        # That cannot be done to the likes of `/etc`.
        private += [file, file.parent] if len(file.parents) > 2 else [file]
    return private

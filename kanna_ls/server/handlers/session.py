"""The start of a connection, and the host itself."""

import os

from lsprotocol import types

from kanna_ls import __version__
from kanna_ls.jobs import checks
from kanna_ls.server import diagnostics, popups
from kanna_ls.server.client import Client
from kanna_ls.server.routes import feature, request
from kanna_ls.server.wire import params, results


@feature(types.INITIALIZE)
def initialize(client: Client, given: types.InitializeParams) -> None:
    experimental = given.capabilities.experimental
    declared = experimental.get("kanna") if isinstance(experimental, dict) else None
    client.kanna = declared if isinstance(declared, dict) else None
    client.find_roots()


@feature(types.INITIALIZED)
def initialized(client: Client, given: types.InitializedParams) -> None:
    client.is_ready = True
    _publish_findings(client)
    popups.show_kept(client)


@feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
def folders_changed(client: Client, given: types.DidChangeWorkspaceFoldersParams) -> None:
    client.find_roots()
    _publish_findings(client)


def _publish_findings(client: Client) -> None:
    for project in client.core.store.findings.projects():
        diagnostics.publish_findings(client, project)


@request("kanna/host/status")
async def status(client: Client, given: params.Nothing) -> results.HostStatus:
    core, services = client.core, client.core.services
    zone = core.machinery.clock.zone()
    await services.projects.lasting_environment(None)  # reads config.toml and the env_file afresh
    faults = (
        core.store.problem,
        services.config.problem,
        services.projects.env_file_problem,
        zone.problem,
    )
    return results.HostStatus(
        version=__version__,
        pid=os.getpid(),
        started_at=core.started_at.isoformat(),
        clients=len(client.peers),
        turns=core.machinery.turns.count(),
        jobs=sum(job.is_active for job in core.store.jobs.view()),
        timezone=zone.name,
        database=str(core.store.path),
        problems=[*filter(None, faults), *await checks.restart_problems(services)],
    )


@request("kanna/host/stop")
def stop(client: Client, given: params.Nothing) -> results.Done:
    client.core.stop("stopped")
    return results.Done()

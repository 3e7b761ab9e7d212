"""The start of a connection, and the host itself."""

import os

from lsprotocol import types

from kanna_ls import __version__
from kanna_ls.agents.registry import Providers
from kanna_ls.chats.turns import Turns
from kanna_ls.config import Config
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.results.inbox.alerts import Alerts
from kanna_ls.jobs.validation import JobValidator
from kanna_ls.projects.projects import Projects
from kanna_ls.server import popups
from kanna_ls.server.client import Client, Clients
from kanna_ls.server.documents.diagnostics import DiagnosticPublisher
from kanna_ls.server.routes import feature, notification, request
from kanna_ls.server.shutdown import ShutdownSignal
from kanna_ls.server.wire.common import Done, Nothing
from kanna_ls.server.wire.host import ClientUpdate, HostStatus, Stopping
from kanna_ls.store.store import Store
from kanna_ls.syntax.zones import zone_name, zone_names

STOPPING = notification("kanna/host/stopping", Stopping)


@feature(types.INITIALIZE)
def initialize(given: types.InitializeParams, client: Client, providers: Providers) -> None:
    experimental = given.capabilities.experimental
    declared = experimental.get("kanna") if isinstance(experimental, dict) else None
    client.kanna = declared if isinstance(declared, dict) else None
    client.editor_name = given.client_info.name if given.client_info else ""
    options = given.initialization_options
    # An unknown name must not cost the connection. Every card names the zone that was used.
    if isinstance(options, dict) and (
        zone := zone_names().get(str(options.get("timezone")).lower())
    ):
        client.set_zone(zone)
    client.find_roots()
    providers.look_on_path(client.environment)


@feature(types.INITIALIZED)
def initialized(
    given: types.InitializedParams, client: Client, diagnostics: DiagnosticPublisher, alerts: Alerts
) -> None:
    client.is_ready = True
    diagnostics.publish_all_findings(client)
    if client.shows_popups and (popup := alerts.after_absence(client.roots)):
        popups.show(client, popup)


@feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
def folders_changed(
    given: types.DidChangeWorkspaceFoldersParams, client: Client, diagnostics: DiagnosticPublisher
) -> None:
    client.find_roots()
    diagnostics.publish_all_findings(client)


@request("kanna/client/update")
def update_client(given: ClientUpdate, client: Client) -> Done:
    client.set_zone(zone_name(given.timezone))
    return Done()


@request("kanna/host/status")
async def status(
    given: Nothing,
    shutdown: ShutdownSignal,
    clients: Clients,
    clock: Clock,
    store: Store,
    config: Config,
    projects: Projects,
    turns: Turns,
    validator: JobValidator,
) -> HostStatus:
    zone = clock.zone()
    await projects.lasting_environment(None)  # reads config.toml and the env_file afresh
    problems = (store.problem, config.problem, projects.env_file_problem, zone.problem)
    return HostStatus(
        version=__version__,
        pid=os.getpid(),
        started_at=shutdown.started_at.isoformat(),
        clients=len(clients),
        turns=turns.count(),
        jobs=sum(job.is_active for job in store.jobs.view()),
        timezone=zone.name,
        database=str(store.path),
        problems=[*filter(None, problems), *await validator.restart_problems()],
        supervised=shutdown.is_supervised,
    )


@request("kanna/host/stop")
def stop(given: Nothing, shutdown: ShutdownSignal) -> Done:
    shutdown.stop("stopped")
    return Done()

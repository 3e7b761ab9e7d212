"""What a project has: trust, providers and commands."""

from kanna_ls.agents.registry import Providers
from kanna_ls.catalog.catalog import Catalog
from kanna_ls.chats.chats import Chats
from kanna_ls.config import Config
from kanna_ls.dispatch.choices import CommandChoices
from kanna_ls.events import COMMANDS_CHANGED
from kanna_ls.model.turn import PERMISSION_WORDS
from kanna_ls.projects.projects import Projects, resolve, resolve_filter
from kanna_ls.server.client import Client, Clients
from kanna_ls.server.routes import listener, notification, request
from kanna_ls.server.views.common import mirror
from kanna_ls.server.wire import projects as wire
from kanna_ls.server.wire.common import OfProject, ProjectFilter
from kanna_ls.store.store import Store

_COMMANDS_CHANGED = notification("kanna/command/changed", wire.CommandsChanged)


@request("kanna/project/get")
async def get(given: OfProject, client: Client) -> wire.ProjectState:
    project = await client.look(resolve(given.project))
    return wire.ProjectState(str(project.folder), project.trusted, list(project.own_settings))


@request("kanna/project/trust")
async def trust(given: wire.ProjectTrust, client: Client, store: Store) -> wire.ProjectState:
    store.projects.set_trusted(resolve(given.project), given.trusted)
    return await get(OfProject(given.project), client)


@request("kanna/provider/list")
async def list_providers(
    given: ProjectFilter,
    client: Client,
    config: Config,
    projects: Projects,
    providers: Providers,
    chats: Chats,
) -> wire.Providers:
    environment = await projects.environment_for(resolve_filter(given.project), client.environment)
    listed = []
    for provider in map(providers.get, providers.offered(environment)):
        missing, traits = await provider.missing(environment), provider.capabilities
        listed.append(
            wire.Provider(
                provider.name,
                provider.kind,
                ready=missing is None,
                missing=missing,
                efforts=list(traits.efforts),
                can_steer=traits.steers,
                takes_images=True,  # An ACP agent that takes none says so only once it runs.
            )
        )
    return wire.Providers(
        listed,
        await chats.default_provider(environment),
        [wire.PermissionLevel(level.value, words) for level, words in PERMISSION_WORDS.items()],
        config.settings.permissions.value,
    )


@request("kanna/provider/models")
async def list_models(
    given: wire.ProviderModels, client: Client, projects: Projects, choices: CommandChoices
) -> wire.Models:
    environment = await projects.environment_for(resolve_filter(given.project), client.environment)
    models = await choices.list_models(given.provider, environment)
    return wire.Models([mirror(wire.Model, each) for each in models])


@request("kanna/command/list")
async def list_commands(given: OfProject, client: Client, catalog: Catalog) -> wire.Commands:
    project = resolve(given.project)
    client.watch_commands(project)
    listing = await catalog.commands(await client.look(project))
    return wire.Commands([mirror(wire.Command, each) for each in listing.offered])


@listener(COMMANDS_CHANGED)
def commands_changed(project: str, clients: Clients) -> None:
    clients.notify_all(_COMMANDS_CHANGED, lambda: wire.CommandsChanged(project))

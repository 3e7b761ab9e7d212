"""What a project has: trust, providers and commands."""

from kanna_ls.agents.interface import AgentError
from kanna_ls.model.errors import Refusal
from kanna_ls.model.turn import PERMISSION_WORDS
from kanna_ls.projects.projects import resolve, resolve_filter
from kanna_ls.server import views
from kanna_ls.server.client import Client
from kanna_ls.server.routes import request
from kanna_ls.server.wire import objects, params, results


@request("kanna/project/get")
async def get(client: Client, given: params.OfProject) -> results.ProjectState:
    project = await client.look(resolve(given.project))
    return results.ProjectState(str(project.folder), project.trusted, list(project.own_settings))


@request("kanna/project/trust")
async def trust(client: Client, given: params.ProjectTrust) -> results.ProjectState:
    client.core.store.projects.set_trusted(resolve(given.project), given.trusted)
    return await get(client, params.OfProject(given.project))


async def _environment(client: Client, project: str | None) -> dict[str, str]:
    projects = client.core.services.projects
    return await projects.environment_for(resolve_filter(project), client.environment)


@request("kanna/provider/list")
async def list_providers(client: Client, given: params.ProjectFilter) -> results.Providers:
    services, environment = client.core.services, await _environment(client, given.project)
    providers = []
    for provider in map(services.providers.get, services.providers.names()):
        missing = await provider.missing(environment)
        providers.append(objects.Provider(provider.name, provider.kind, missing is None, missing))
    return results.Providers(
        providers,
        await client.core.machinery.chats.default_provider(environment),
        [objects.PermissionLevel(level.value, words) for level, words in PERMISSION_WORDS.items()],
        services.config.settings.permissions.value,
    )


@request("kanna/provider/models")
async def list_models(client: Client, given: params.ProviderModels) -> results.Models:
    provider = client.core.services.providers.get(given.provider)
    try:
        models = await provider.models(await _environment(client, given.project))
    except AgentError as error:
        raise Refusal("unavailable", str(error)) from error
    client.core.models[provider.name] = [model.id for model in models]
    return results.Models([objects.Model(each.id, each.name, each.is_default) for each in models])


@request("kanna/command/list")
async def list_commands(client: Client, given: params.OfProject) -> results.Commands:
    project = resolve(given.project)
    client.watch_commands(project)
    listing = await client.core.services.commands(await client.look(project))
    return results.Commands([views.command(each) for each in listing.commands])

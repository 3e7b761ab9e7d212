"""What a project has: trust, providers and commands."""

from attrs import frozen


@frozen
class Command:
    name: str
    description: str
    argument_hint: str | None
    source: str
    available: bool


@frozen
class Provider:
    name: str
    kind: str
    ready: bool
    missing: str | None
    efforts: list[str]
    can_steer: bool
    takes_images: bool


@frozen
class Model:
    id: str
    name: str
    is_default: bool


@frozen
class PermissionLevel:
    id: str
    description: str


@frozen
class ProjectTrust:
    project: str
    trusted: bool


@frozen
class ProviderModels:
    provider: str
    project: str | None = None


@frozen
class ProjectState:
    project: str
    trusted: bool
    own_settings: list[str]


@frozen
class Providers:
    providers: list[Provider]
    default: str
    permissions: list[PermissionLevel]
    default_permissions: str


@frozen
class Models:
    models: list[Model]


@frozen
class Commands:
    commands: list[Command]


@frozen
class CommandsChanged:
    project: str

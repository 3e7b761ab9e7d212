"""`config.toml` as typed settings. A broken edit keeps the last good ones."""

import tomllib
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

import cattrs
from attrs import field, frozen, validators
from cattrs.v import format_exception

from kanna_ls.model.spec import Budget
from kanna_ls.model.turn import Permissions
from kanna_ls.syntax.values import parse_budget, parse_duration

_POSITIVE = validators.gt(0)


@frozen
class ProviderSettings:
    kind: Literal["claude", "openrouter", "codex"]
    base_url: str | None = None
    # The name of the variable that holds the key. None: the kind's own, or none for a base URL.
    key_env: str | None = None
    model: str | None = None
    models: tuple[str, ...] = ()


@frozen
class WebhookSettings:
    url: str | None = None
    # For URLs and tokens that are secrets: the names of the variables that hold them.
    url_env: str | None = None
    token_env: str | None = None

    def __attrs_post_init__(self) -> None:
        if (self.url is None) == (self.url_env is None):
            raise ValueError("give either url or url_env")


@frozen
class JobSettings:
    slots: int = field(default=4, validator=_POSITIVE)
    timeout: timedelta = timedelta(hours=1)
    trigger_timeout: timedelta = timedelta(seconds=30)
    retry_for: timedelta = timedelta(minutes=5)
    budget: Budget | None = None
    failures: int | None = field(default=None, validator=validators.optional(_POSITIVE))
    loop_rounds: int = field(default=25, validator=_POSITIVE)
    goal_rounds: int = field(default=10, validator=_POSITIVE)
    offspring: int = field(default=20, validator=validators.ge(0))
    keep_runs: timedelta | None = None


@frozen
class HostSettings:
    idle_exit: timedelta = timedelta(minutes=10)
    agent_idle: timedelta = timedelta(minutes=5)


@frozen
class Settings:
    provider: str | None = None
    permissions: Permissions = Permissions.ASK
    env_file: str | None = None
    jobs: JobSettings = JobSettings()
    host: HostSettings = HostSettings()
    providers: dict[str, ProviderSettings] = field(factory=dict)
    webhooks: dict[str, WebhookSettings] = field(factory=dict)


def _exactly(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise ValueError(f"expected {'text in quotes' if kind is str else 'a whole number'}")
    return value


def _describe(error: BaseException, kind: type | None) -> str:
    return str(error.args[0]) if isinstance(error, ValueError) else format_exception(error, kind)


_converter = cattrs.Converter(forbid_extra_keys=True)
_converter.register_structure_hook_func(lambda kind: kind in (str, int), _exactly)
_converter.register_structure_hook(timedelta, lambda text, _: parse_duration(str(text)))
_converter.register_structure_hook(Budget, lambda text, _: parse_budget(str(text)))


def read_settings(path: Path) -> Settings:
    """Raises `ValueError` with a message for the user. No file means the defaults."""
    try:
        return _converter.structure(tomllib.loads(path.read_text("utf-8-sig")), Settings)
    except FileNotFoundError:
        return Settings()
    except cattrs.BaseValidationError as error:
        causes = "; ".join(cattrs.transform_error(error, format_exception=_describe))
        raise ValueError(f"{path}: {causes.replace('@ $.', 'at ').replace(' @ $', '')}") from error
    except (OSError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from error


class Config:
    """The current settings. Each look costs one `stat`, so an edit counts at once."""

    def __init__(self, path: Path, complain: Callable[[str], None]) -> None:
        self.path = path
        self.problem: str | None = None
        self._complain = complain
        self._settings = Settings()
        self._stamp: tuple[int, int] | None = None

    @property
    def settings(self) -> Settings:
        try:
            status = self.path.stat()
            stamp = (status.st_mtime_ns, status.st_size)
        except OSError:
            stamp = (0, 0)  # reading it tells a missing file from an unreadable one
        if stamp != self._stamp:
            self._stamp = stamp
            try:
                self._settings, self.problem = read_settings(self.path), None
            except ValueError as error:
                self.problem = f"{error}. Mend the file; until then the last good settings hold."
                self._complain(self.problem)
        return self._settings

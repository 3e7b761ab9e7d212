"""`config.toml` as typed settings. A broken edit keeps the last good ones."""

import os
import tomllib
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal, NewType, get_args

import cattrs
from attrs import evolve, field, frozen, validators
from cattrs.gen import make_dict_structure_fn, override
from cattrs.v import format_exception

from kanna_ls.model.errors import UserError
from kanna_ls.model.sizes import Size
from kanna_ls.model.spec import Budget
from kanna_ls.model.turn import Permissions
from kanna_ls.syntax.messages import listed
from kanna_ls.syntax.option_values import BadValue, read_failures
from kanna_ls.syntax.options import OPTIONS
from kanna_ls.syntax.values import parse_budget, parse_duration
from kanna_ls.validation import is_a

_POSITIVE = validators.gt(0)
_CAP, _BUDGET = Budget(10, "usd"), Budget(25, "usd")
_MEMORY, _FREE_MEMORY, _FREE_DISK = map(Size.parse, ("75%", "250MB", "1GB"))

WebhookFormat = Literal["json", "slack", "discord", "ntfy", "telegram", "teams"]


@frozen
class ProviderSettings:
    kind: Literal["claude", "openrouter", "codex", "acp"]
    base_url: str | None = None
    # The name of the variable that holds the key. None: the kind's own, or none for a base URL.
    key_env: str | None = None
    model: str | None = None
    models: tuple[str, ...] = ()
    # The program and its arguments. Empty: the kind's own.
    command: tuple[str, ...] = ()

    def __attrs_post_init__(self) -> None:
        if self.kind == "acp" and not self.command:
            raise ValueError('an acp provider needs a command, such as ["opencode", "acp"]')


@frozen
class WebhookSettings:
    url: str | None = None
    # For URLs and tokens that are secrets: the names of the variables that hold them.
    url_env: str | None = None
    token_env: str | None = None
    # None: nobody has chosen, which means `json`.
    format: WebhookFormat | None = None
    events: tuple[Literal["result", "inbox"], ...] = ("result", "inbox")

    def __attrs_post_init__(self) -> None:
        if (self.url is None) == (self.url_env is None):
            raise ValueError("give either url or url_env")


@frozen
class ForgeSettings:
    kind: Literal["github", "gitea"]
    # The name of the variable that holds the token. None: ask `gh` or git's credential helper.
    token_env: str | None = None
    # The address of its web pages. None: the remote's own, or `https` for an SSH remote.
    url: str | None = None
    poll: timedelta = timedelta(minutes=2)

    def __attrs_post_init__(self) -> None:
        if self.url and not self.url.startswith(("https://", "http://")):
            raise ValueError("url should start with https://")


@frozen
class JobSettings:
    slots: int = field(default=4, validator=_POSITIVE)
    timeout: timedelta = timedelta(hours=1)
    trigger_timeout: timedelta = timedelta(seconds=30)
    retry_for: timedelta = timedelta(minutes=5)
    background: timedelta = timedelta(minutes=10)
    hold_for: timedelta = timedelta(hours=12)
    cap: Budget = _CAP
    budget: Budget = _BUDGET
    # None: `stop_conditions.FAILURES` for a job that uses a model, and no limit for any other.
    failures: float | None = None
    loop_rounds: int = field(default=25, validator=_POSITIVE)
    goal_rounds: int = field(default=10, validator=_POSITIVE)
    offspring: int = field(default=20, validator=validators.ge(0))
    keep_runs: timedelta | None = None
    keep_chats: timedelta | None = None
    # No key of `[jobs]`: each `budget` under `[tasks]`, by its real folder, the deepest first.
    task_budgets: Mapping[str, Budget] = field(factory=dict)


@frozen
class SandboxSettings:
    """What every sandboxed run gets beyond the built-in minimum."""

    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    unix_sockets: bool = False


@frozen
class LimitSettings:
    """What one command or agent may take of the machine, with all that it starts."""

    memory: Size = _MEMORY
    processes: float = 1000
    # What it must leave.
    free_memory: Size = _FREE_MEMORY
    free_disk: Size = _FREE_DISK


@frozen
class HostSettings:
    idle_exit: timedelta = timedelta(minutes=10)
    agent_idle: timedelta = timedelta(minutes=5)


# The options of a project's tasks, as a line would have them.
TaskOptions = NewType("TaskOptions", dict[str, str | bool])


@frozen
class Settings:
    provider: str | None = None
    permissions: Permissions = Permissions.ASK
    env_file: str | None = None
    jobs: JobSettings = JobSettings()
    host: HostSettings = HostSettings()
    limits: LimitSettings = LimitSettings()
    sandbox: SandboxSettings = SandboxSettings()
    providers: dict[str, ProviderSettings] = field(factory=dict)
    webhooks: dict[str, WebhookSettings] = field(factory=dict)
    forges: dict[str, ForgeSettings] = field(factory=dict)
    # By the path of a project, or of a folder above it.
    tasks: dict[str, TaskOptions] = field(factory=dict)

    def __attrs_post_init__(self) -> None:
        if path := next((it for it in self.tasks if not it.startswith(("/", "~"))), None):
            raise ValueError(f'[tasks."{path}"] needs a path that starts with / or ~')


def _true_or_false(value: Any, _: type) -> bool:
    """Accept only a real boolean. cattrs would take "false" for true."""
    if not isinstance(value, bool):
        raise ValueError("expected true or false, without quotes")
    return value


def _one_of(value: Any, choices: Iterable[str]) -> Any:
    """Accept one of the choices, in any letter case."""
    known = {str(choice): choice for choice in choices}
    if not isinstance(value, str) or (word := value.strip().lower()) not in known:
        raise ValueError(f"“{value}” should be {listed(list(known), 'or')}")
    return known[word]


def _several(value: Any, kind: Any) -> tuple[Any, ...]:
    """Accept a list, or one value with no brackets. cattrs would split a string into letters."""
    values = value if isinstance(value, list) else [value]
    return tuple(_converter.structure(each, get_args(kind)[0]) for each in values)


def _task_options(table: Any, _: type) -> TaskOptions:
    if not isinstance(table, dict):
        raise ValueError('options go under their project, as in [tasks."~/src/app"]')
    typed: dict[str, str | bool] = {}
    for name, value in table.items():
        if (option := OPTIONS.get(name)) is None or name in ("name", "each", "issues"):
            raise ValueError(f"“{name}” is no option for all of a project's tasks")
        if option.read is None:
            if name == "sandbox" and value is False:
                name, value = "worktree", True
            typed |= {name: True} if _true_or_false(value, bool) else {}
            continue
        typed[name] = text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        try:
            option.read(text)
        except BadValue as bad:
            raise ValueError(f"{name}: {bad.message}") from None
    return TaskOptions(typed)


def _describe(error: BaseException, kind: type | None) -> str:
    return str(error.args[0]) if isinstance(error, ValueError) else format_exception(error, kind)


_converter = cattrs.Converter(forbid_extra_keys=True)
_converter.register_structure_hook(bool, _true_or_false)
_converter.register_structure_hook(TaskOptions, _task_options)
_converter.register_structure_hook(float, lambda text, _: read_failures(str(text).strip()))
_converter.register_structure_hook(Permissions, _one_of)
_converter.register_structure_hook_func(
    is_a(Literal), lambda value, kind: _one_of(value, get_args(kind))
)
_converter.register_structure_hook_func(is_a(tuple), _several)
_converter.register_structure_hook(timedelta, lambda text, _: parse_duration(str(text)))
_converter.register_structure_hook(Size, lambda text, _: Size.parse(str(text)))
_converter.register_structure_hook(Budget, lambda text, _: parse_budget(str(text)))
_converter.register_structure_hook(
    JobSettings, make_dict_structure_fn(JobSettings, _converter, task_budgets=override(omit=True))
)


def by_folder(tables: Mapping[str, TaskOptions]) -> dict[str, TaskOptions]:
    """Return the tables of `[tasks]` by their real folders, the deepest first. This blocks."""
    folders = {os.path.realpath(os.path.expanduser(path)): it for path, it in tables.items()}
    return {folder: folders[folder] for folder in sorted(folders, key=len, reverse=True)}


def _with_task_budgets(settings: Settings) -> Settings:
    budgets = {
        folder: parse_budget(str(table["budget"]))
        for folder, table in by_folder(settings.tasks).items()
        if "budget" in table
    }
    return evolve(settings, jobs=evolve(settings.jobs, task_budgets=budgets))


def read_settings(path: Path) -> Settings:
    """Read the file, or with none the defaults. Raises `ValueError` with a message for the user."""
    try:
        written = tomllib.loads(path.read_text("utf-8-sig"))
        return _with_task_budgets(_converter.structure(written, Settings))
    except FileNotFoundError:
        return Settings()
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text. Save it as UTF-8, not as UTF-16") from error
    except cattrs.BaseValidationError as error:
        causes = "; ".join(cattrs.transform_error(error, format_exception=_describe))
        raise ValueError(f"{path}: {causes.replace('@ $.', 'at ').replace(' @ $', '')}") from error
    except (OSError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from error


_DEFAULTS = Settings()


class Config:
    """The current settings. Each look costs one `stat`, so an edit counts at once."""

    def __init__(self, path: Path, on_error: Callable[[str], None]) -> None:
        self.path = path
        self.problem: str | None = None
        self._on_error = on_error
        self._settings: Settings | None = None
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
                meanwhile = (
                    "the last good settings hold" if self._settings else "no job or turn runs"
                )
                self.problem = f"{error}. Fix the file; until then {meanwhile}."
                self._on_error(self.problem)
        return self._settings or _DEFAULTS

    @property
    def obstacle(self) -> str | None:
        """The problem, if there are no good settings. The defaults lack the user's own limits."""
        return self.problem if self.settings is _DEFAULTS else None

    def require(self) -> None:
        if obstacle := self.obstacle:
            raise UserError("unavailable", obstacle)

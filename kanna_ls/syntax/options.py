"""Every option of a job, in the one table that parsing, help, completion and hover read."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from attrs import field, frozen

from kanna_ls.model.spec import JobOptions, TypedOptions
from kanna_ls.syntax import option_values as values


@frozen
class Option:
    name: str
    # What stands for the value in help. None for a flag.
    hint: str | None
    help: str
    # Raises `BadValue`. None for a flag.
    read: Callable[[str], object] | None = None
    # Values to offer, each with what it means if that needs saying.
    suggestions: Mapping[str, str] = field(factory=dict)

    @property
    def is_flag(self) -> bool:
        return self.read is None

    @property
    def usage(self) -> str:
        return self.name if self.is_flag else f"{self.name}={self.hint}"


def _examples(text: str) -> dict[str, str]:
    return dict.fromkeys(text.split(), "")


_TABLE = (
    Option(
        "name",
        "<name>",
        "What to call the job, in lists and in place of its id; unique in the project",
        values.read_name,
    ),
    Option("tz", "<zone>", "The time zone of the schedule; default: the host's", values.read_zone),
    Option(
        "runs",
        "<n>",
        "End after this many runs; skips do not count",
        values.read_count,
        _examples("1 3 10"),
    ),
    Option(
        "expires",
        "<duration>",
        "End this long after arming",
        values.read_duration,
        _examples("8h 1d 7d 30d"),
    ),
    Option("jitter", None, "Shift every fire by a fixed amount, to stay off busy minutes"),
    Option(
        "catchup",
        "<duration>",
        "After missed fires, run once if the last was due no longer ago than this",
        values.read_duration,
        _examples("1h 4h 1d"),
    ),
    Option(
        "context",
        "keep",
        "Inline only: do not clear the chat, and wait for its turn to end",
        values.read_context,
        _examples("keep"),
    ),
    Option(
        "trigger",
        '"<command>"',
        "Run this shell command first, and go on only if its result meets the condition",
        values.read_text,
    ),
    Option(
        "on",
        "<condition>",
        "What the trigger must do for the job to run; default: non_empty",
        values.read_condition,
        {
            "non_empty": "It prints anything but white space",
            "exit_zero": "It exits with 0",
            "exit_non_zero": "It exits with anything but 0",
            "changed": "Its result differs from the one before",
            "always": "It finishes",
            "regex:": "Its output matches the pattern",
        },
    ),
    Option(
        "trigger_timeout",
        "<duration>",
        "Fail a run whose trigger takes longer",
        values.read_duration,
        _examples("1m 5m 30m"),
    ),
    Option(
        "template",
        '"<text>"',
        "The text to deliver or to set as the goal, with {output}, {stdout}, {stderr}, {exit_code}",
        values.read_text,
    ),
    Option("goal", None, "Give the destination chat a goal, which its agent works on until met"),
    Option(
        "to",
        "<destinations>",
        "Where results go, with commas; default: the arming chat",
        values.read_destinations,
        {
            "notify": "A notification in the editor, or on the desktop",
            "problems": "Diagnostics on the files that the run names",
            "chat:": "Another chat",
            "webhook:": "A webhook that config.toml names",
        },
    ),
    Option("provider", "<name>", "Who runs it; default: the arming chat's", values.read_text),
    Option("model", "<name>", "The model; default: the arming chat's", values.read_text),
    Option(
        "effort",
        "<level>",
        "How much the model reasons",
        values.read_effort,
        _examples("low medium high xhigh max"),
    ),
    Option(
        "fallback",
        "<provider>",
        "Who runs it while its own provider is at a usage limit",
        values.read_text,
    ),
    Option("notes", None, "Give each run the last one's summary, and the notes that it kept"),
    Option(
        "permissions",
        "<level>",
        "What a run may do; default for a typed job: auto",
        values.read_permissions,
        {
            "read": "Look, and change nothing",
            "ask": "Ask before edits and commands",
            "edit": "Edit files, and ask before commands",
            "auto": "Anything that your own settings do not deny",
        },
    ),
    Option(
        "timeout",
        "<duration>",
        "Stop and fail a run that takes longer; default: 1h",
        values.read_duration,
        _examples("5m 30m 2h"),
    ),
    Option(
        "budget",
        "<amount>",
        "Skip fires once a day's runs have used this many dollars or tokens",
        values.read_budget,
        {"2usd": "Two dollars a day", "500k": "500,000 tokens a day"},
    ),
    Option(
        "cap",
        "<amount>",
        "Stop and fail a run as soon as it has used this many dollars or tokens",
        values.read_cap,
        {"1usd": "A dollar a run", "200k": "200,000 tokens a run"},
    ),
    Option(
        "failures",
        "<n>",
        "Pause after this many failed runs in a row",
        values.read_count,
        _examples("1 3 5"),
    ),
    Option(
        "retain",
        "<n>",
        "Spawn only: archive all but this many of the newest chats that nobody wrote in",
        values.read_count,
        _examples("5 10 30"),
    ),
    Option("worktree", None, "Work in a private checkout, and leave a change to review"),
    Option(
        "sandbox",
        None,
        "As worktree, and write nowhere else, see none of your secrets and reach only hosts=",
    ),
    Option(
        "base",
        "<revision>",
        "Where the worktree starts; a remote's branch is fetched first; default: HEAD",
        values.read_revision,
        _examples("origin/main main"),
    ),
    Option(
        "setup",
        '"<command>"',
        "Run this shell command when the worktree is new or its base has moved",
        values.read_text,
    ),
    Option(
        "hosts",
        "<hosts>",
        "What a sandboxed run may reach beside its provider, with commas",
        values.read_hosts,
        {
            "pypi.org,files.pythonhosted.org": "Python packages",
            "registry.npmjs.org": "npm packages",
            "github.com,api.github.com": "GitHub",
        },
    ),
    Option(
        "verify",
        '"<command>"',
        "Run this shell command after the turn; if it fails, the agent gets another",
        values.read_text,
    ),
    Option(
        "rounds",
        "<n>",
        "Fail the run if verify still fails after this many turns; default: 3",
        values.read_count,
        _examples("1 3 5"),
    ),
)
OPTIONS = {option.name: option for option in _TABLE}
FLAGS = tuple(option.name for option in _TABLE if option.is_flag)
# The first release's options. Any other name may stand in a stored instruction as plain text.
FIRST_OPTIONS = frozenset(
    """
    tz runs expires jitter catchup context trigger on template goal to provider model permissions
    timeout budget failures retain
    """.split()  # noqa: SIM905
)

_DEFAULTS = JobOptions()


def read_options(typed: TypedOptions) -> JobOptions:
    """For options that have been checked."""
    return _read(tuple(typed.items())) if typed else _DEFAULTS


@lru_cache(maxsize=4_096)
def _read(typed: tuple[tuple[str, str | bool], ...]) -> JobOptions:
    understood: dict[str, Any] = {}
    for name, value in typed:
        if value is not False:
            read = OPTIONS[name].read
            understood["keep_context" if name == "context" else name] = (
                read(str(value)) if read else True
            )
    return JobOptions(**understood)

"""Every option of a job, in the one table that parsing, help, completion and hover read."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any, Literal

from attrs import evolve, field, frozen

from kanna_ls.model.spec import EFFORTS, JobOptions, JobSpec, Mode, TypedOptions
from kanna_ls.syntax import option_values as values
from kanna_ls.syntax.values import parse_budget, parse_duration


@frozen(kw_only=True)
class Policy:
    """What an option lets a job do, and who inherits it. No field has a default, on purpose."""

    # An agent below `auto` needs the user's approval to set it.
    runs_shell: bool
    # It names something outside the chat. Like a shell command, a repair must keep it as typed.
    reaches_out: bool
    # Which of the jobs that a run makes get it: its goals; its goals, loops and monitors; or all
    # that it makes while it works in a worktree.
    inherited_by: Literal["none", "goals", "continuations", "isolated"]
    # A job that a sandboxed run makes has that run's value, and no agent can change it.
    fixed_in_sandbox: bool
    # No agent sets, changes or removes it.
    only_by_person: bool


@frozen
class Rule:
    """A condition that a job must meet in order to have an option."""

    holds: Callable[[JobSpec], bool]
    # It follows the option's name in the error.
    problem: str


@frozen
class Option:
    name: str
    # What stands for the value in help. None for a flag.
    hint: str | None
    help: str
    policy: Policy
    # Raises `BadValue`. None for a flag.
    read: Callable[[str], object] | None = None
    # Values to offer, each with what it means if that needs saying.
    suggestions: Mapping[str, str] = field(factory=dict)
    # Its value has several items, with commas.
    is_list: bool = False
    rules: tuple[Rule, ...] = ()

    @property
    def is_flag(self) -> bool:
        return self.read is None

    @property
    def usage(self) -> str:
        return self.name if self.is_flag else f"{self.name}={self.hint}"

    def problem_in(self, spec: JobSpec) -> str | None:
        """Return why that job cannot have this option, or None if it can."""
        return next((rule.problem for rule in self.rules if not rule.holds(spec)), None)


def _examples(text: str) -> dict[str, str]:
    return dict.fromkeys(text.split(), "")


def _has(*names: str) -> Callable[[JobSpec], bool]:
    return lambda spec: any(name in spec.options for name in names)


def _delivers_only_to_chats(spec: JobSpec) -> bool:
    items = str(spec.options.get("to", "chat:")).lower().split(",")
    return all(item.strip().startswith("chat:") for item in items)


_PLAIN = Policy(
    runs_shell=False,
    reaches_out=False,
    inherited_by="none",
    fixed_in_sandbox=False,
    only_by_person=False,
)
_SHELL = evolve(_PLAIN, runs_shell=True)
_CONTINUED = evolve(_PLAIN, inherited_by="continuations")
_ISOLATION = evolve(_PLAIN, inherited_by="isolated")
# Each would let work out of the sandbox, or bring another provider's key into it.
_FIXED_ISOLATION = evolve(_ISOLATION, fixed_in_sandbox=True)
_OUTWARD = evolve(_PLAIN, reaches_out=True, fixed_in_sandbox=True)
_PROVIDER = evolve(_CONTINUED, fixed_in_sandbox=True)

_TRIGGER = Rule(_has("trigger"), 'needs a trigger, as in trigger="./check.sh"')
_CHECK = Rule(_has("verify"), 'needs a check to pass, as in verify="make test"')
_WORKTREE = Rule(_has("worktree", "sandbox"), "needs worktree or sandbox")
_NO_WORKTREE = Rule(
    lambda spec: not _WORKTREE.holds(spec),
    "cannot go with worktree or sandbox, whose runs have a session of their own",
)
_INLINE = Rule(
    lambda spec: spec.mode is Mode.INLINE, "is for inline jobs only: a spawned chat starts empty"
)
_SPAWN = Rule(
    lambda spec: spec.mode is Mode.SPAWN, "is for spawn jobs only: an inline job makes no chats"
)
_OWN_CHATS = evolve(_SPAWN, problem="is for spawn jobs only: each item needs a chat of its own")
_NO_TRIGGER = Rule(
    lambda spec: not _TRIGGER.holds(spec), "cannot go with trigger: have it list only what is due"
)
_TURN = Rule(
    lambda spec: bool(spec.instruction) and "goal" not in spec.options,
    "needs a turn of the agent, so the job must have an instruction and no goal",
)
_CHATS_ONLY = Rule(_delivers_only_to_chats, "needs a chat to work in, so to= may name only chats")
_OTHER_PROVIDER = Rule(
    lambda spec: spec.options.get("fallback") != spec.options.get("provider"),
    "must name another provider than the job's own",
)

_TABLE = (
    Option(
        "name",
        "<name>",
        "What to call the job, in lists and in place of its id; unique in the project",
        _PLAIN,
        values.read_name,
    ),
    Option(
        "tz",
        "<zone>",
        "The time zone of the schedule; default: yours",
        _PLAIN,
        values.read_zone,
    ),
    Option(
        "runs",
        "<n>",
        "End after this many runs; skips do not count",
        _PLAIN,
        values.read_count,
        _examples("1 3 10"),
    ),
    Option(
        "expires",
        "<duration>",
        "End this long after arming",
        _PLAIN,
        parse_duration,
        _examples("8h 1d 7d 30d"),
    ),
    Option("jitter", None, "Shift every fire by a fixed amount, to stay off busy minutes", _PLAIN),
    Option("paused", None, "Arm it paused, so that it fires only once it is resumed", _PLAIN),
    Option(
        "catchup",
        "<duration>",
        "After missed fires, run once if the last was due no longer ago than this",
        _PLAIN,
        parse_duration,
        _examples("1h 4h 1d"),
    ),
    Option(
        "context",
        "keep",
        "Inline only: do not clear the chat, and wait for its turn to end",
        _PLAIN,
        values.read_context,
        _examples("keep"),
        rules=(_INLINE, _NO_WORKTREE),
    ),
    Option(
        "trigger",
        '"<command>"',
        "Run this shell command first, and go on only if its result meets the condition",
        _SHELL,
        values.read_text,
    ),
    Option(
        "on",
        "<condition>",
        "What the trigger must do for the job to run; default: non_empty",
        _PLAIN,
        values.read_condition,
        {
            "non_empty": "It prints anything but white space",
            "exit_zero": "It exits with 0",
            "exit_non_zero": "It exits with anything but 0",
            "changed": "Its result differs from the one before",
            "always": "It finishes",
            "regex:": "Its output matches the pattern",
        },
        rules=(_TRIGGER,),
    ),
    Option(
        "trigger_timeout",
        "<duration>",
        "Fail a run whose trigger takes longer",
        _PLAIN,
        parse_duration,
        _examples("1m 5m 30m"),
        rules=(evolve(_TRIGGER, holds=_has("trigger", "each")),),
    ),
    Option(
        "template",
        '"<text>"',
        "The text to deliver or to set as the goal, with {output}, {stdout}, {stderr}, {exit_code}",
        _PLAIN,
        values.read_text,
        rules=(Rule(_has("trigger", "goal"), "needs a trigger whose result it can show, or goal"),),
    ),
    Option(
        "goal",
        None,
        "Give the destination chat a goal, which its agent works on until met",
        _PLAIN,
        rules=(_CHATS_ONLY, _NO_WORKTREE),
    ),
    Option(
        "to",
        "<destinations>",
        "Where results go, with commas; default: the arming chat",
        _OUTWARD,
        values.read_destinations,
        {
            "notify": "A notification in the editor, or on the desktop",
            "problems": "Diagnostics on the files that the run names",
            "chat:": "Another chat",
            "webhook:": "A webhook that config.toml names",
        },
        is_list=True,
    ),
    Option(
        "provider",
        "<name>",
        "Who runs it; default: the arming chat's",
        _PROVIDER,
        values.read_text,
    ),
    Option(
        "model", "<name>", "The model; default: the arming chat's", _CONTINUED, values.read_text
    ),
    Option(
        "effort",
        "<level>",
        "How much the model reasons",
        _CONTINUED,
        partial(values.one_of, choices=EFFORTS, noun="level"),
        _examples("low medium high xhigh max"),
    ),
    Option(
        "fallback",
        "<provider>",
        "Who runs it while its own provider is at a usage limit",
        _PROVIDER,
        values.read_text,
        rules=(_OTHER_PROVIDER,),
    ),
    Option(
        "notes",
        None,
        "Give each run the last one's summary, and the notes that it kept",
        _PLAIN,
        rules=(_TURN,),
    ),
    Option(
        "permissions",
        "<level>",
        "What a run may do; default: the arming chat's, edit in a worktree, auto in a sandbox",
        _PLAIN,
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
        _CONTINUED,
        parse_duration,
        _examples("5m 30m 2h"),
    ),
    Option(
        "budget",
        "<amount>",
        "Stop once a day's runs have used this many dollars or tokens; default: 25usd",
        _PLAIN,
        parse_budget,
        {"2usd": "Two dollars a day", "500k": "500,000 tokens a day", "none": "No limit"},
    ),
    Option(
        "cap",
        "<amount>",
        "Stop and fail a run as soon as it has used this many dollars or tokens; default: 10usd",
        _CONTINUED,
        partial(parse_budget, noun="cap"),
        {"1usd": "A dollar a run", "200k": "200,000 tokens a run", "none": "No limit"},
    ),
    Option(
        "failures",
        "<n>",
        "Pause after this many failed runs in a row; default, with a model: 5",
        evolve(_PLAIN, inherited_by="goals"),
        values.read_failures,
        _examples("1 3 5 none"),
    ),
    Option(
        "retain",
        "<n>",
        "Spawn only: archive all but this many of the newest chats that nobody wrote in",
        _PLAIN,
        values.read_count,
        _examples("5 10 30"),
        rules=(_SPAWN,),
    ),
    Option(
        "worktree", None, "Work in a private checkout, and leave a change to review", _ISOLATION
    ),
    Option(
        "sandbox",
        None,
        "As worktree, and write nowhere else, see none of your secrets and reach only hosts=",
        _FIXED_ISOLATION,
    ),
    Option(
        "base",
        "<revision>",
        "Where the worktree starts; a remote's branch is fetched first; default: HEAD",
        _FIXED_ISOLATION,
        values.read_revision,
        _examples("origin/main main"),
        rules=(_WORKTREE,),
    ),
    Option(
        "setup",
        '"<command>"',
        "Run this shell command when the worktree is new or its base has moved",
        evolve(_ISOLATION, runs_shell=True),
        values.read_text,
        rules=(_WORKTREE,),
    ),
    Option(
        "hosts",
        "<hosts>",
        "What a sandboxed run may reach beside its provider, with commas",
        _OUTWARD,
        values.read_hosts,
        {
            "pypi.org,files.pythonhosted.org": "Python packages",
            "registry.npmjs.org": "npm packages",
            "github.com,api.github.com": "GitHub",
        },
        is_list=True,
        rules=(Rule(_has("sandbox"), "needs sandbox: without one, a run can reach any host"),),
    ),
    Option(
        "verify",
        '"<command>"',
        "Run this shell command after the turn; if it fails, the agent gets another",
        _SHELL,
        values.read_text,
        rules=(_TURN,),
    ),
    Option(
        "rounds",
        "<n>",
        "Fail the run if verify still fails after this many turns; default: 3",
        _PLAIN,
        values.read_count,
        _examples("1 3 5"),
        rules=(_CHECK,),
    ),
    Option(
        "judges",
        "<globs>",
        "More files that decide verify, as tests do, with commas; ! takes files out",
        evolve(_PLAIN, only_by_person=True),
        values.read_globs,
        is_list=True,
        rules=(_CHECK,),
    ),
    Option(
        "pr",
        "<state>",
        "Start from the remote's branch, and publish each verified change as a pull request",
        evolve(_PLAIN, reaches_out=True, only_by_person=True),
        partial(values.one_of, choices=["draft", "ready"], noun="value"),
        {"draft": "Open it as a draft", "ready": "Open it ready for review"},
        rules=(_WORKTREE, _CHECK),
    ),
    Option(
        "followups",
        "<n>",
        "How many runs a pull request gets for its CI, reviews and conflicts; default: 5",
        evolve(_PLAIN, only_by_person=True),
        values.read_count_or_zero,
        {"0": "None", "2": "", "10": ""},
        rules=(_WORKTREE, _TURN),
    ),
    Option(
        "each",
        '"<command>"',
        "List items with this shell command, one a line; each new one gets a run, as {item}",
        evolve(_SHELL, only_by_person=True),
        values.read_text,
        rules=(_WORKTREE, _TURN, _OWN_CHATS, _NO_TRIGGER),
    ),
    Option(
        "issues",
        "<label>",
        "Work through the forge's open issues with this label; each gets a run, as {item}",
        evolve(_PLAIN, reaches_out=True, only_by_person=True),
        values.read_text,
        _examples("kanna"),
        rules=(
            Rule(_has("sandbox"), "needs sandbox, since an issue can quote anyone"),
            Rule(
                lambda spec: "each" not in spec.options, "cannot go with each: a job has one list"
            ),
            _TURN,
            _OWN_CHATS,
            evolve(_NO_TRIGGER, problem="cannot go with trigger: the label says what is due"),
        ),
    ),
    Option(
        "open",
        "<n>",
        "How many of the items' changes may be under way or await review; default: 3",
        _PLAIN,
        values.read_count,
        _examples("1 3 10"),
        rules=(Rule(_has("each", "issues"), 'needs a list of items, as in each="git ls-files"'),),
    ),
)
OPTIONS = {option.name: option for option in _TABLE}
FLAGS = tuple(option.name for option in _TABLE if option.is_flag)

_DEFAULTS = JobOptions()


def options_where(test: Callable[[Policy], bool]) -> list[str]:
    """Return the names of the options whose policy passes `test`."""
    return [option.name for option in _TABLE if test(option.policy)]


def read_options(typed: TypedOptions) -> JobOptions:
    """Convert options that have been checked to their typed values."""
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

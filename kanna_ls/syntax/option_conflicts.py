"""Which options go together."""

from collections.abc import Iterator

from kanna_ls.model.spec import Mode, TypedOptions
from kanna_ls.syntax.errors import ParseError, shown
from kanna_ls.syntax.options import read_options
from kanna_ls.syntax.segments import option_name
from kanna_ls.syntax.words import Word

_NEEDS_TRIGGER = 'needs a trigger, as in trigger="./check.sh"'
_NEEDS_WORKTREE = "needs worktree or sandbox"
_OWN_SESSION = "cannot go with worktree or sandbox, whose runs have a session of their own"
_NEEDS_TURN = "needs a turn of the agent, so the job must have an instruction and no goal"


def check_together(instruction: str, mode: Mode, typed: TypedOptions, words: list[Word]) -> None:
    for name, problem in _clashes(instruction, mode, typed):
        if name in typed:
            word = next(word for word in words if option_name(word) == name)
            raise ParseError(f"the option {shown(name)} {problem}", word.span)


def _clashes(instruction: str, mode: Mode, typed: TypedOptions) -> Iterator[tuple[str, str]]:
    """The options that such a job cannot have, each with the reason."""
    options = read_options(typed)
    if options.trigger is None:
        yield "on", _NEEDS_TRIGGER
        yield "trigger_timeout", _NEEDS_TRIGGER
        if not options.goal:
            yield "template", "needs a trigger whose result it can show, or goal"
    if any(each.kind != "chat" for each in options.to):
        yield "goal", "needs a chat to work in, so to= may name only chats"
    if mode is Mode.SPAWN:
        yield "context", "is for inline jobs only: a spawned chat starts empty"
    else:
        yield "retain", "is for spawn jobs only: an inline job makes no chats"
    if options.is_isolated:
        yield "context", _OWN_SESSION
        yield "goal", _OWN_SESSION
    else:
        yield "base", _NEEDS_WORKTREE
        yield "setup", _NEEDS_WORKTREE
    if not options.sandbox:
        yield "hosts", "needs sandbox: without one, a run can reach any host"
    if options.verify is None:
        yield "rounds", 'needs a check to pass, as in verify="make test"'
    if options.goal or not instruction:
        yield "verify", _NEEDS_TURN
        yield "notes", _NEEDS_TURN
    if options.fallback == options.provider:
        yield "fallback", "must name another provider than the job's own"

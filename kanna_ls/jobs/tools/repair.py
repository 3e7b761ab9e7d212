"""An invalid `/cron` line goes to the agent, which may arm one job as if the user had typed it."""

from weakref import WeakSet

from attrs import evolve

from kanna_ls.chats.live_turn import LiveTurn
from kanna_ls.jobs.tools.call import Call
from kanna_ls.model.errors import UserError
from kanna_ls.model.spec import JobSpec, Mode
from kanna_ls.model.turn import Origin, Permissions
from kanna_ls.syntax.options import options_where
from kanna_ls.syntax.segments import lay_out, option_name
from kanna_ls.syntax.words import unquote_value

_PROMPT = """\
The user typed this line to schedule a job, and it is not valid:

{line}

The cause: {cause}

The grammar is `/cron <instruction> <inline|spawn> <schedule> [options]`. Work out what they \
meant, and arm it with the `cron` tool: op "create", their instruction word for word as `prompt`, \
a valid `cron_expression`, their options, and always a `mode`. If the line leaves the mode or the \
time in doubt, ask them first, with your tool for questions if you have one: inline runs in this \
chat and wipes its context every time, and spawn runs in a new chat. Do not carry out the \
instruction now. Then say in one sentence what you armed."""

_spent: WeakSet[LiveTurn] = WeakSet()


def repair_prompt(line: str, cause: str) -> str:
    return _PROMPT.format(line=line.strip(), cause=cause)


def as_typed(call: Call, spec: JobSpec, mode: Mode | None) -> JobSpec | None:
    """The job that this call may arm with a typed line's rights, if any."""
    turn = call.turn
    if turn.request.origin is not Origin.REPAIR or turn.message is None:
        return None
    if mode is None:
        raise UserError(
            "invalid", "The user asked for a lasting job, so give `mode`.", field="mode"
        )
    layout = lay_out(turn.message.text, 0)
    words = layout.words
    typed = {
        option_name(word): unquote_value(word.text.partition("=")[2])
        for word in words
        if "=" in word.text
    }
    # What reaches beyond the chat must be the user's own words, exactly.
    reaching = options_where(lambda it: it.runs_shell or it.reaches_out or it.only_by_person)
    if not all(spec.options.get(name) in (None, typed.get(name)) for name in reaching):
        return None
    # Nor may the agent drop the isolation that the user asked for. Before the mode it is prose.
    after_mode = layout.mode
    asked = [word.lower for word in words if after_mode is None or word.start > after_mode.start]
    isolation: dict[str, bool] = {flag: True for flag in ("worktree", "sandbox") if flag in asked}
    if isolation and not (after_mode or isolation.keys() <= spec.options.keys()):
        return None
    # Each of these would raise the permissions of a typed line.
    if spec.options.keys() & {"worktree", "sandbox", "permissions"} - {*isolation, *typed}:
        return None
    spec = evolve(spec, options={**spec.options, **isolation})
    if "permissions" not in typed:
        return spec
    level = (typed["permissions"] or "").lower()
    if level not in list(Permissions):
        return None
    return evolve(spec, options={**spec.options, "permissions": level})


def spend_repair(call: Call) -> None:
    if call.turn in _spent:
        raise UserError("denied", "A repair arms one job.")
    _spent.add(call.turn)

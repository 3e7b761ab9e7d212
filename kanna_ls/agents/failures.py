"""What went wrong with a request or an agent, as a typed failure with advice that fits."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from kanna_ls.agents.endpoint import Endpoint
from kanna_ls.model.limits import one_line
from kanna_ls.model.turn import Failure, FailureKind

# When to try again at a limit whose end the server does not state.
_UNSTATED_RESET = timedelta(minutes=15)
_KILLED = 128

_ADVICE = {
    403: "The account may not make this request. Check its access to the model, and any "
    "guardrail or moderation rule.",
    404: "Check the model's name and the base URL.",
    429: "This is a rate or usage limit: wait, or use another model or provider.",
}
_OTHER_ADVICE = "Try again, use another model, or start afresh with /clear."


def http_error(endpoint: Endpoint, message: str, status: int | None) -> Failure:
    if status == 402:
        return no_credit(endpoint, message, status)
    if status == 401:
        kind, advice = FailureKind.AUTH, endpoint.how_to_sign_in
    elif status is not None and (status in (408, 429) or status >= 500):
        kind = FailureKind.OVERLOADED
        advice = _ADVICE.get(status, "The fault is the server's: try again later.")
    else:
        kind, advice = FailureKind.REFUSED, _ADVICE.get(status or 0, _OTHER_ADVICE)
    return Failure(kind, _failed(endpoint, message, status, advice))


def no_credit(endpoint: Endpoint, message: str, status: int | None = None) -> Failure:
    advice = "Add credit to the account, or raise its spending limit."
    return Failure(FailureKind.CREDIT, _failed(endpoint, message, status, advice))


def usage_limit(
    endpoint: Endpoint, message: str, resets_at: float | None, *, one_model: bool
) -> Failure:
    """The failure at a plan's limit. `resets_at` is in Unix seconds."""
    until = (
        datetime.fromtimestamp(resets_at, UTC) if resets_at else datetime.now(UTC) + _UNSTATED_RESET
    )
    text = (
        f"{endpoint.provider} is at its usage limit: {_sentence(message)} "
        f"Wait for the reset, or use another {'model' if one_model else 'provider'}."
    )
    return Failure(FailureKind.LIMIT, text, until, one_model=one_model)


def unreachable(endpoint: Endpoint, message: str) -> Failure:
    return Failure(
        FailureKind.UNREACHABLE,
        f"{endpoint.provider} could not be reached: {_sentence(message)} "
        "Check the network, and that the server at its base URL is running.",
    )


def refused(message: str) -> Failure:
    return Failure(FailureKind.REFUSED, message)


def crashed(message: str) -> Failure:
    return Failure(FailureKind.CRASHED, message)


def stopped(agent: str, exit_code: int, stderr_tail: Iterable[str]) -> str:
    how = f"exited with {exit_code}" if exit_code else "stopped"
    if exit_code > _KILLED:
        how = f"was killed by signal {exit_code - _KILLED}"
    words = " ".join(stderr_tail).strip()
    cause = f": {_sentence(words)}" if words else "."
    return f"{agent} {how}{cause} Send a message to start it again."


def _failed(endpoint: Endpoint, message: str, status: int | None, advice: str) -> str:
    code = f" (HTTP {status})" if status and str(status) not in message else ""
    return f"{endpoint.provider} failed{code}: {_sentence(message)} {advice}"


def _sentence(message: str) -> str:
    return one_line(message, 600).rstrip(".") + "."

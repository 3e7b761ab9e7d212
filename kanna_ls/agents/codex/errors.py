"""Codex's account of a failed request, and of a plan's limits."""

from collections.abc import Mapping

from kanna_ls.agents import failures
from kanna_ls.agents.endpoint import Endpoint
from kanna_ls.agents.quota_warnings import QuotaWarner
from kanna_ls.agents.turn_state import TurnState
from kanna_ls.jsonrpc import Json
from kanna_ls.model.turn import Failure

_STATUSES = {
    "unauthorized": 401,
    "modelNotFound": 404,
    "rateLimitExceeded": 429,
    "internalServerError": 500,
    "serverOverloaded": 503,
    "flexUnavailable": 503,
    "policyCapacityUnavailable": 503,
}
# Codex gives these no cause but `other`.
_DROPPED = ("stream disconnected", "Connection failed", "request timed out")
# Any other limit is that of one model.
_WHOLE_PLAN = "codex"
_NEARLY_PERCENT = 90


class QuotaWindows:
    """How much of a plan is used, by the headers of a turn's requests."""

    def __init__(self) -> None:
        # By the limit's id and the window's name.
        self._windows: dict[tuple[str, str], Json] = {}
        self._has_credits = False

    def update(self, limits: Json) -> None:
        self._has_credits |= bool((limits.get("credits") or {}).get("hasCredits"))
        for name in ("primary", "secondary"):
            if window := limits.get(name):
                self._windows[limits.get("limitId") or _WHOLE_PLAN, name] = window

    def limit(self, endpoint: Endpoint, message: str) -> Failure:
        full = {key: each for key, each in self._windows.items() if each["usedPercent"] >= 100}
        # A key with no credit gets the same cause, and waiting does not help it.
        if not full and "try again at" not in message.lower():
            return failures.no_credit(endpoint, message)
        resets_at = max((each.get("resetsAt") or 0 for each in full.values()), default=None)
        one_model = bool(full) and all(limit != _WHOLE_PLAN for limit, _ in full)
        return failures.usage_limit(endpoint, message, resets_at, one_model=one_model)

    def warn(self, quota: QuotaWarner, turn: TurnState) -> None:
        """Warn of windows that are nearly or wholly used, after a turn that the plan allowed."""
        for key, window in self._windows.items():
            used, resets_at = window["usedPercent"], window.get("resetsAt")
            if used >= 100 and self._has_credits:
                quota.paying_extra(turn, resets_at)
            elif used >= _NEARLY_PERCENT:
                quota.nearly_used(turn, " ".join(key), used / 100, resets_at)


def failure_of(endpoint: Endpoint, error: Json, windows: QuotaWindows) -> Failure:
    message, cause = error["message"], error.get("codexErrorInfo")
    if cause == "usageLimitExceeded":
        return windows.limit(endpoint, message)
    if isinstance(cause, Mapping):
        status = next(iter(cause.values())).get("httpStatusCode")
        dropped = status is None and "activeTurnNotSteerable" not in cause
    else:
        status = _STATUSES.get(cause or "")
        dropped = status is None and message.startswith(_DROPPED)
    if dropped:
        return failures.unreachable(endpoint, message)
    return failures.http_error(endpoint, message, status)


def wait_text(provider: str, error: Json) -> str:
    cause = (error.get("additionalDetails") or error["message"]).rstrip(".")
    return f"{provider} failed: {cause}. Trying again."

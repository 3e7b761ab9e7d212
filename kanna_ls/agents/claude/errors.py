"""Claude Code's account of a failed request, as a typed failure."""

import re

from kanna_ls.agents import failures
from kanna_ls.agents.endpoint import Endpoint
from kanna_ls.jsonrpc import Json
from kanna_ls.model.turn import Failure, FailureKind

# A key's own spending cap is an ordinary 400 or 403, and only its words tell it apart.
_SPENDING_CAP = re.compile(r"specified (workspace )?API usage limits|Key limit exceeded")


def failure_of(endpoint: Endpoint, error: Json, text: str, status: int | None) -> Failure:
    """`error` is the `assistant` frame that reported it, and `text` is the result's."""
    match error:
        case {"api_error": "usage_limit_reached"}:
            details = error.get("api_error_params") or {}
            resets_at = (details.get("rate_limit_info") or {}).get("resetsAt")
            one_model = details.get("limit_kind") == "model"
            return failures.usage_limit(endpoint, text, resets_at, one_model=one_model)
        case {"api_error": "no_credential"}:
            return Failure(
                FailureKind.AUTH, f"Claude Code is not logged in. {endpoint.how_to_sign_in}"
            )
        case {"api_error": "connection_failed"}:
            return failures.unreachable(endpoint, text)
        case {"error": "server_error"} if status is None:  # The reply broke off, or never came.
            return failures.unreachable(endpoint, text)
        case _ if error.get("error") == "billing_error" or _SPENDING_CAP.search(text):
            return failures.no_credit(endpoint, text, status)
    text = text.replace("Please run /login", "").strip(" ·")
    return failures.http_error(endpoint, text, status)


def wait_text(provider: str, retry: Json) -> str:
    status = retry.get("error_status")
    cause = f"answered HTTP {status}" if status else "cannot be reached"
    seconds = max(round(retry["retry_delay_ms"] / 1000), 1)
    return f"{provider} {cause}. Trying again in {seconds} s."

"""Which variables may go where."""

import re
from collections.abc import Mapping

# Where programs, their settings and certificates are found.
_PLACES = (
    *("PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "CLAUDE_CONFIG_DIR", "CODEX_HOME"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("NO_PROXY", "no_proxy"),
)
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy")
_BASE_URLS = ("ANTHROPIC_BASE_URL", "OPENROUTER_BASE_URL", "OPENAI_BASE_URL")
# They differ from one shell command to the next, which would restart the agent for nothing.
_SHELL_STATE = ("_", "PWD", "OLDPWD", "SHLVL")
_SECRET = re.compile(r"KEY|TOKEN|SECRET|PASS(WORD|WD|PHRASE)?(_|$)|CREDENTIAL|AUTH(_|$)", re.I)


def without_shell_state(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name not in _SHELL_STATE}


def storable(environment: Mapping[str, str]) -> dict[str, str]:
    """The part that holds no secret."""
    return {
        name: value
        for name, value in environment.items()
        if name in _PLACES or (name in _BASE_URLS + _PROXIES and not _may_hold_credentials(value))
    }


def _may_hold_credentials(url: str) -> bool:
    return "@" in url or "?" in url


def is_secret(name: str) -> bool:
    return _SECRET.search(name) is not None


def server_of(name: str, environment: Mapping[str, str]) -> str:
    """The base URL that a variable such as `ANTHROPIC_API_KEY` goes with, if one is set."""
    base_url = f"{name.partition('_')[0]}_BASE_URL"
    return storable({base_url: environment.get(base_url, "")}).get(base_url, "")

"""Which variables may go where, and the secrets that later clients supply to each job.

Secrets stay in memory. After a restart a job has only what it stored, and clients fill in the rest.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Mapping

from attrs import frozen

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
    """Return the part of an environment that holds no secret."""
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


@frozen
class _JobVariables:
    variables: Mapping[str, str]
    # Its place in the order of all that clients have supplied.
    order: int


@frozen
class _Supplied:
    value: str
    # Zero for a client that only has the project open, which fills gaps and renews nothing.
    order: int


class JobEnvironments:
    def __init__(self) -> None:
        self._order = itertools.count(1)
        self._kept: dict[str, _JobVariables] = {}
        # By project, then by name and server: a key for one base URL must not go to another.
        self._supplied: defaultdict[str, dict[tuple[str, str], _Supplied]] = defaultdict(dict)

    def keep(self, job_id: str, environment: Mapping[str, str]) -> None:
        self._kept[job_id] = _JobVariables(environment, next(self._order))

    def pass_on(self, maker_id: str, job_id: str) -> None:
        """Give a job that a run has made the environment of that run's job."""
        if kept := self._kept.get(maker_id):
            self._kept[job_id] = kept

    def forget(self, job_id: str) -> None:
        self._kept.pop(job_id, None)

    def supply(self, project: str, environment: Mapping[str, str], *, renewing: bool) -> None:
        supplied, stored = self._supplied[project], storable(environment)
        order = next(self._order) if renewing else 0
        for name, value in environment.items():
            key = (name, server_of(name, environment))
            outranked = key in supplied and supplied[key].order > order
            if value.strip() and name not in stored and not outranked:
                supplied[key] = _Supplied(value, order)

    def environment(
        self, job_id: str, project: str, lasting: Mapping[str, str], secrets: Collection[str]
    ) -> dict[str, str]:
        """Add what clients supplied to `lasting`. `secrets` adds to the names that look secret."""
        kept = self._kept.get(job_id)
        own = {**lasting, **(kept.variables if kept else {})}
        newer = {}
        for (name, server), supplied in self._supplied[project].items():
            if kept is None:
                wanted = True
            else:
                is_news = supplied.order > kept.order or not own.get(name)
                wanted = is_news and (is_secret(name) or name in secrets)
            if wanted and server == server_of(name, own):
                newer[name] = supplied.value
        return own | newer

"""Each job's own environment, and the secrets that later clients supply to it.

All of this is in memory. After a restart a job has only what it stored, and clients fill in the
rest.
"""

import itertools
from collections import defaultdict
from collections.abc import Collection, Mapping

from attrs import frozen

from kanna_ls.projects.environment import is_secret, server_of, storable


@frozen
class _Kept:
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
        self._kept: dict[str, _Kept] = {}
        # By project, then by name and server: a key for one base URL must not go to another.
        self._supplied: defaultdict[str, dict[tuple[str, str], _Supplied]] = defaultdict(dict)

    def keep(self, job_id: str, environment: Mapping[str, str]) -> None:
        self._kept[job_id] = _Kept(environment, next(self._order))

    def pass_on(self, maker_id: str, job_id: str) -> None:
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
        """`lasting` is what the job has with no client. `secrets` adds to those named like one."""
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

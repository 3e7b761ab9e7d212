"""The rule that a schedule means the time zone of the person who typed it.

That zone travels as `TZ` in the client's environment, so triggers and agents see the same clock.
"""

import os
import re
from collections.abc import Mapping

from attrs import evolve, frozen

from kanna_ls.jobs.clock import Clock
from kanna_ls.model.job import Job
from kanna_ls.model.spec import JobPatch, JobSpec
from kanna_ls.syntax.spec import apply_patch
from kanna_ls.syntax.zones import is_same_zone, zone_names

_SYSTEM_ZONE = "/etc/localtime"


@frozen
class Zones:
    """The host's time zone, and that of a person if it is another."""

    host: str
    other: str | None = None

    @classmethod
    def of(cls, environment: Mapping[str, str], clock: Clock) -> "Zones":
        host, name = clock.zone().name, _iana_name(environment.get("TZ", ""))
        return cls(host, None if name is None or is_same_zone(name, host) else name)

    @property
    def typed_in(self) -> str:
        return self.other or self.host

    def added_to(self, spec: JobSpec) -> str | None:
        """Return the `tz=` that a new job gets although its line has none."""
        return self.other if spec.schedule and "tz" not in spec.options else None

    def applied_to(self, spec: JobSpec) -> JobSpec:
        zone = self.added_to(spec)
        return evolve(spec, options={**spec.options, "tz": zone}) if zone else spec

    def patch_for(self, job: Job, patch: JobPatch) -> JobPatch:
        """Give an update its `tz=`. A job whose schedule stays does not move to another zone."""
        spec = apply_patch(job.spec, patch)
        if "tz" in spec.options or "tz" in patch.options:
            return patch
        zone = self.added_to(spec)
        if spec.schedule == job.spec.schedule and as_written(job).options.get("tz") is None:
            zone = job.origin.added_zone if "tz" in job.spec.options else None
        return evolve(patch, options={**patch.options, "tz": zone}) if zone else patch


def as_written(job: Job) -> JobSpec:
    """Return the job's spec without a `tz=` that its line in a file does not have."""
    spec, added = job.spec, job.origin.added_zone
    if added is None or spec.options.get("tz") != added:
        return spec
    return evolve(spec, options={name: it for name, it in spec.options.items() if name != "tz"})


def with_zone(environment: Mapping[str, str], declared: str | None, host: str) -> dict[str, str]:
    """Return a client's environment with the zone of its user, who may be on another machine."""
    if declared is None and "TZ" in environment:
        return dict(environment)
    rest = {name: value for name, value in environment.items() if name != "TZ"}
    zone = declared or _iana_name(_SYSTEM_ZONE)
    # With no `TZ` a job follows the system's zone, as on a laptop that travels.
    if zone is None or ("TZ" not in environment and is_same_zone(zone, host)):
        return rest
    return rest | {"TZ": zone}


def _iana_name(setting: str) -> str | None:
    """Return the zone that a value of `TZ` names, by its name or as a link to its file."""
    name = setting.removeprefix(":")
    if name.startswith("/") and "\0" not in name:
        name = re.sub(r".*/zoneinfo[^/]*/", "", os.path.realpath(name))
    return zone_names().get(name.lower())

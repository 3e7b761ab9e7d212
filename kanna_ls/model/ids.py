"""Opaque, random ids."""

import random

# No 0, 1, i, l or o: people retype job ids.
_ALPHABET = "23456789abcdefghjkmnpqrstuvwxyz"

JOB_PREFIX = "cron-"


def new_id(kind: str) -> str:
    return f"{kind}-{random.getrandbits(72):018x}"


def new_job_id() -> str:
    return JOB_PREFIX + "".join(random.choices(_ALPHABET, k=8))

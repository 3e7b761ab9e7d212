"""Opaque, random ids."""

import random
import time

# No 0, 1, i, l or o: people retype job ids.
_ALPHABET = "23456789abcdefghjkmnpqrstuvwxyz"

JOB_PREFIX = "cron-"


def new_id(kind: str) -> str:
    # Rising ids land on the last page of an index, which keeps a commit small.
    return f"{kind}-{time.time_ns() // 1000:x}{random.getrandbits(32):08x}"


def new_job_id() -> str:
    return JOB_PREFIX + "".join(random.choices(_ALPHABET, k=8))

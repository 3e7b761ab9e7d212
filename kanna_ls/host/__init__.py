"""The one background process that owns the data, the timers and the agents."""

import gc
import os
from collections.abc import Callable

from kanna_ls import contact
from kanna_ls.host.election import elected


def run(*, stay: bool = False, ready: Callable[[], None] = lambda: None) -> bool:
    """Be the host until it is time to go. False if another one is. Raises `Refusal`.

    `stay` keeps it from leaving when idle. `ready` is called once some host answers.
    """
    kept = contact.host_environment()
    os.environ.clear()
    os.environ.update(kept)
    os.chdir("/")
    # Starting makes no garbage, and looking for some would take a fifth of the time.
    gc.disable()
    with elected(ready) as term:
        if term is None:
            return False
        # Only now, so that the nine who lose a race of ten do not slow the winner down.
        from kanna_ls.host.life import live

        live(term, stay=stay, ready=ready)
    return True

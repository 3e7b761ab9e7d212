"""A host in the background. Its stdout is a pipe, on which its relay waits for a verdict."""

import os
import signal
import sys
from contextlib import suppress

from kanna_ls import handshake
from kanna_ls.host import run
from kanna_ls.model.errors import UserError


def _let_relay_go() -> None:
    with suppress(BrokenPipeError):
        os.write(1, handshake.READY)
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    os.close(nowhere)


os.setsid()
os.closerange(3, 1024)
# A shell has its background jobs ignore these, and our children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)
try:
    run(ready=_let_relay_go)
except UserError as error:
    sys.exit(error.message)

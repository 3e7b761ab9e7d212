"""The host's log. It holds ids and faults, and never a key or a prompt."""

import logging
import os
import traceback
from logging.handlers import RotatingFileHandler
from typing import Any

from kanna_ls import paths

LOG_BYTES = 1 << 20
OLD_LOGS = 3


class _WithoutValues(logging.Formatter):
    def formatException(self, ei: Any) -> str:
        # An exception's message may quote whatever it choked on.
        kind, _, trace = ei
        return "".join(["Traceback:\n", *traceback.format_tb(trace), kind.__name__])


def _is_safe(record: logging.LogRecord) -> bool:
    """Keep only our own records and asyncio's first words, since the rest may quote secrets."""
    if record.name == "asyncio":
        record.msg, record.args = record.getMessage().partition("\n")[0].partition("(")[0], ()
    return record.name.partition(".")[0] in ("kanna_ls", "asyncio")


def start_logging() -> None:
    os.makedirs(paths.state_folder(), mode=0o700, exist_ok=True)
    handler = RotatingFileHandler(paths.log_file(), "a", LOG_BYTES, OLD_LOGS, "utf-8")
    handler.setFormatter(_WithoutValues("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    handler.addFilter(_is_safe)
    logging.basicConfig(handlers=[handler], force=True)
    logging.getLogger("kanna_ls").setLevel(logging.INFO)
    logging.getLogger("pygls").setLevel(logging.CRITICAL)

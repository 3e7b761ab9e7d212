"""How a host is reached. Hosts and relays of all versions meet here, so none of it may change.

Every editor waits for the relay, which imports this. So it keeps to the lightest modules.
"""

import json
import os
import socket

from kanna_ls import __version__, paths

# The host's last byte to a client that is leaving. Without it, the host was lost.
FAREWELL = b"\0"
# Its last byte when the user has stopped it.
STOPPED = b"\3"
# What a new host writes to the relay that started it. Anything else says why it failed.
READY = b"ready"

_HOST_VARIABLES = (
    *("HOME", "PATH", "USER", "LOGNAME", "SHELL", "LANG", "TZ", "TMPDIR"),
    *("DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE"),
)


def host_environment() -> dict[str, str]:
    """The little that a host keeps, so that one project's secrets never reach another's agents."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if name in _HOST_VARIABLES or name.startswith(("LC_", "XDG_"))
    }
    if os.environ.get("KANNA_LS_HOME"):
        kept["KANNA_LS_HOME"] = paths.data_folder()
    if os.environ.get("KANNA_LS_CONFIG"):
        kept["KANNA_LS_CONFIG"] = paths.config_folder()
    return kept


def is_newer(version: str, other: str) -> bool:
    def numbers(text: str) -> list[int]:
        return [int(part) for part in text.split(".") if part.isdecimal()]

    return numbers(version) > numbers(other)


def dial() -> tuple[socket.socket, str] | None:
    """A connection to the host, and the host's version. None if none answers."""
    connection = socket.socket(socket.AF_UNIX)
    try:
        with open(paths.address_file(), "rb") as file:
            address = json.load(file)
        # A stale address may lie in /tmp, where anybody could listen for our environment.
        if os.lstat(os.path.dirname(address["socket"])).st_uid == os.getuid():
            connection.connect(address["socket"])
            return connection, str(address["version"])
    except (OSError, ValueError, LookupError, TypeError):
        pass  # whatever is wrong with the address, a new host writes a good one
    connection.close()
    return None


def greet(connection: socket.socket, environment: dict[str, str] | None) -> None:
    """Send the handshake. A host that wants to take over has no environment to give."""
    line = json.dumps({"version": __version__, "environment": environment})
    connection.sendall(line.encode() + b"\n")

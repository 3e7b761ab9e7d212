"""systemd and launchd. Both restart a host that failed, and leave one that was stopped."""

import os
import plistlib
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from kanna_ls import paths
from kanna_ls.clients.output import ClientError

_RESTART_SECONDS = 10
_UNLOAD_SECONDS = 30


class Systemd:
    _UNIT = "kanna-ls.service"

    def __init__(self) -> None:
        config = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
        self.file = Path(config, "systemd/user", self._UNIT)

    def definition(self, command: Sequence[str], environment: Mapping[str, str]) -> bytes:
        # A colon turns variables off. `$$` would not do, as the program's path takes it literally.
        prefix = ":" if "$" in "".join(command) else ""
        lines = [
            "[Unit]",
            "Description=kanna-ls host: coding-agent chats and scheduled jobs",
            "",
            "[Service]",
            f"ExecStart={prefix}{' '.join(map(_unit_word, command))}",
            *(
                f"Environment={_unit_word(f'{name}={value}')}"
                for name, value in environment.items()
            ),
            "Restart=on-failure",
            f"RestartSec={_RESTART_SECONDS}",
            "# The host ends its own agents, and records their turns as cut off.",
            "KillMode=mixed",
            "# An agent that runs out of memory must not take the other jobs with it.",
            "OOMPolicy=continue",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return os.fsencode("\n".join(lines) + "\n")

    def start_command(self) -> list[str]:
        """The command that starts the installed service, without waiting for it."""
        return ["systemctl", "--user", "start", "--no-block", self._UNIT]

    def enable(self, *, changed: bool) -> None:
        """Start the service, now and from now on. `changed`: its file said something else."""
        _call("systemctl", "--user", "daemon-reload")
        if changed:
            _call("systemctl", "--user", "try-restart", self._UNIT)
        _call("systemctl", "--user", "enable", "--now", self._UNIT)

    def disable(self) -> None:
        _call("systemctl", "--user", "disable", "--now", self._UNIT)

    def lifetime(self) -> str:
        """Whether jobs survive a logout, in words."""
        if _ask("loginctl", "show-user", str(os.getuid()), "--property=Linger") == "Linger=yes":
            return "Jobs start at boot, and survive logout."
        return (
            "Jobs start when you log in, and do not survive logout. To run them from boot and "
            "while you are logged out: loginctl enable-linger"
        )

    def where_to_look(self) -> str:
        return f"journalctl --user --unit {self._UNIT}"


def _unit_word(text: str) -> str:
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "%": "%%"}
    return f'"{text.translate(str.maketrans(escapes))}"'


class Launchd:
    _LABEL = "kanna-ls"

    def __init__(self) -> None:
        self._domain = f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{self._LABEL}"
        self.file = Path.home() / f"Library/LaunchAgents/{self._LABEL}.plist"

    def definition(self, command: Sequence[str], environment: Mapping[str, str]) -> bytes:
        agent = {
            "Label": self._LABEL,
            "ProgramArguments": list(command),
            "EnvironmentVariables": dict(environment),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": _RESTART_SECONDS,
            # Otherwise macOS throttles the host, and every build that an agent runs.
            "ProcessType": "Interactive",
            "StandardErrorPath": paths.log_file(),
        }
        return plistlib.dumps(agent)

    def start_command(self) -> list[str]:
        return ["launchctl", "kickstart", self._target]

    def enable(self, *, changed: bool) -> None:
        os.makedirs(paths.state_folder(), mode=0o700, exist_ok=True)
        # launchd reads a plist only as it loads it, and does not say which one it has read.
        was_loaded = self._is_loaded()
        if was_loaded:
            _call("launchctl", "bootout", self._target)
        # `bootout` may return while the host is still leaving, and till then loading fails.
        deadline = time.monotonic() + _UNLOAD_SECONDS * was_loaded
        load = ("launchctl", "bootstrap", self._domain, str(self.file))
        while _ask(*load) is None:
            if time.monotonic() > deadline:
                _call(*load)
                return
            time.sleep(0.25)

    def disable(self) -> None:
        if self._is_loaded():
            _call("launchctl", "bootout", self._target)

    def lifetime(self) -> str:
        return (
            "Jobs start when you log in, and do not survive logout. A locked screen is no logout.\n"
            "macOS may keep a service out of ~/Documents, ~/Desktop and ~/Downloads. For a project "
            f"there, give {os.path.realpath(sys.executable)} Full Disk Access in System Settings."
        )

    def where_to_look(self) -> str:
        return f"launchctl print {self._target}"

    def _is_loaded(self) -> bool:
        return _ask("launchctl", "print", self._target) is not None


Manager = Systemd | Launchd


def find_manager() -> Manager:
    if shutil.which("launchctl"):
        return Launchd()
    if shutil.which("systemctl"):
        return Systemd()
    raise ClientError("This machine has neither systemd nor launchd.")


def _call(*words: str) -> str:
    done = subprocess.run(
        words, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        cause = done.stderr.strip() or f"exit code {done.returncode}"
        raise ClientError(f"`{shlex.join(words)}` failed: {cause}")
    return done.stdout.strip()


def _ask(*words: str) -> str | None:
    """A command's output, or None if it fails."""
    try:
        return _call(*words)
    except (ClientError, FileNotFoundError):
        return None

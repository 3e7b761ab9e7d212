"""Where kanna-ls keeps its files. The relay imports this, so it uses `os` alone."""

import os


def _folder(xdg_variable: str, default: str) -> str:
    if home := os.environ.get("KANNA_LS_HOME"):
        return os.path.abspath(os.path.expanduser(home))
    return os.path.join(os.environ.get(xdg_variable) or os.path.expanduser(default), "kanna-ls")


def data_folder() -> str:
    return _folder("XDG_DATA_HOME", "~/.local/share")


def config_folder() -> str:
    if folder := os.environ.get("KANNA_LS_CONFIG"):
        return os.path.abspath(os.path.expanduser(folder))
    return _folder("XDG_CONFIG_HOME", "~/.config")


def state_folder() -> str:
    return _folder("XDG_STATE_HOME", "~/.local/state")


def config_file() -> str:
    return os.path.join(config_folder(), "config.toml")


def database_file() -> str:
    return os.path.join(data_folder(), "kanna.db")


def lock_file() -> str:
    """Whoever holds this lock is the host."""
    return os.path.join(data_folder(), "host.lock")


def address_file() -> str:
    """JSON with the `socket`, `pid` and `version` of the host, written once it holds the lock."""
    return os.path.join(data_folder(), "host.address")


def service_marker_file() -> str:
    """Exists while `kanna-ls service install` is in effect."""
    return os.path.join(data_folder(), "service.installed")


def log_file() -> str:
    return os.path.join(state_folder(), "host.log")

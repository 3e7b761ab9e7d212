"""Which variables may go where."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

_FOLDERS = ("PATH", "CLAUDE_CONFIG_DIR", "CODEX_HOME")
_BASE_URLS = ("ANTHROPIC_BASE_URL", "OPENROUTER_BASE_URL", "OPENAI_BASE_URL")
# They differ from one shell command to the next, which would restart the agent for nothing.
_SHELL_STATE = ("_", "PWD", "OLDPWD", "SHLVL")


def without_shell_state(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name not in _SHELL_STATE}


def storable(environment: Mapping[str, str]) -> dict[str, str]:
    """The part that holds no secret."""
    return {
        name: value
        for name, value in environment.items()
        if name in _FOLDERS or (name in _BASE_URLS and _has_no_credentials(value))
    }


def _has_no_credentials(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return "@" not in parts.netloc and not parts.query


def env_file_path(setting: str, config_file: Path) -> Path:
    """A relative `env_file` lies beside `config.toml`."""
    return config_file.parent / Path(setting).expanduser()


def read_env_file(path: Path) -> dict[str, str]:
    """Raises `OSError` or `UnicodeError`."""
    from dotenv import dotenv_values

    with path.open(encoding="utf-8-sig") as file:
        values = dotenv_values(stream=file, interpolate=False)
    return {name: value for name, value in values.items() if value is not None}

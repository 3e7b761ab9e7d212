"""The settings and providers as a host would find them, for commands that need no host."""

import os
from pathlib import Path

from kanna_ls import paths
from kanna_ls.agents.registry import Providers
from kanna_ls.config import Config
from kanna_ls.processes import Children
from kanna_ls.projects.environment import env_file_path, read_env_file


class Local:
    def __init__(self) -> None:
        self.config = Config(Path(paths.config_file()), lambda problem: None)
        self.providers = Providers(self.config, Children())
        self.environment = dict(os.environ)
        self.env_file: Path | None = None
        self.env_file_problem: str | None = None
        if setting := self.config.settings.env_file:
            self.env_file = env_file_path(setting, self.config.path)
            try:
                self.environment = read_env_file(self.env_file) | self.environment
            except (OSError, UnicodeError) as error:
                self.env_file_problem = (
                    f"Cannot read the env_file {self.env_file}: {error}. Mend it, or config.toml."
                )

"""The settings and providers as a host would find them, for commands that need no host."""

import os
from pathlib import Path

from kanna_ls import paths
from kanna_ls.agents.registry import Providers
from kanna_ls.config import Config
from kanna_ls.processes import ProcessRunner
from kanna_ls.projects.env_file import EnvFile


class OfflineConfig:
    def __init__(self) -> None:
        self.config = Config(Path(paths.config_file()), lambda problem: None)
        self.processes = ProcessRunner()
        self.providers = Providers(self.config, self.processes)
        self.environment = dict(os.environ)
        self.env_file: EnvFile | None = None
        if setting := self.config.settings.env_file:
            self.env_file = EnvFile.named(setting, self.config.path)
            self.environment = {**self.env_file.variables, **self.environment}

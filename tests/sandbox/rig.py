"""A scratch home, checkout and worktree, and the means to run commands in their sandbox."""

import sys

import pytest

from kanna_ls.config import Config
from kanna_ls.model.workspace import NO_ACCESS, Program, Workspace
from kanna_ls.processes import ProcessRunner
from kanna_ls.sandbox import Sandboxes


def write(path, text="", mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


class Rig:
    def __init__(self, root, path):
        self.root, self.home, self.data = root, root / "home", root / "data"
        self.checkout, self.tree = self.home / "project", self.data / "worktrees/job"
        self.objects = self.checkout / ".git/objects"
        for folder in (self.tree, self.objects):
            folder.mkdir(parents=True)
        self.environment = {"PATH": path, "HOME": str(self.home), "LANG": "C.UTF-8"}
        self.children = ProcessRunner()
        self.sandboxes = Sandboxes(self.children, Config(self.data / "config.toml", pytest.fail))

    def configure(self, toml):
        write(self.data / "config.toml", toml)

    def put_on_path(self, *folders):
        self.environment["PATH"] = ":".join([*map(str, folders), self.environment["PATH"]])

    def workspace(self, hosts=()):
        confinement = self.sandboxes.for_folder(
            "job",
            tree=self.tree,
            checkout=self.checkout,
            scratch=self.data / "scratch",
            read=[self.objects],
            hosts=hosts,
        )
        return Workspace(self.tree, self.environment, confinement)

    async def output(self, *words, access=NO_ACCESS, hosts=()):
        output = await self.children.run(Program(words, access=access), self.workspace(hosts))
        assert output.exit_code == 0, output
        return output.stdout.decode()

    async def shell(self, script, **options):
        return await self.output("/bin/sh", "-c", script, **options)

    async def python(self, code, **options):
        return await self.output(sys.executable, "-ISc", code, **options)

    async def possible(self, commands, **options):
        """Those of the commands that succeed."""
        lines = (
            f"({each}) >/dev/null 2>&1 && echo {number}" for number, each in enumerate(commands)
        )
        numbers = await self.shell("\n".join([*lines, "true"]), **options)
        return [commands[int(number)] for number in numbers.split()]

    async def check(self, *, can=(), cannot=(), **options):
        assert await self.possible([*can, *cannot], **options) == list(can)

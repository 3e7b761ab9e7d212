"""A home and a project on disk, with short ways to put skills, commands and plugins there."""

import json

from kanna_ls.catalog.scan import scan


def write(path, content=""):
    """Text is written as it is, line ends included. Anything else but bytes, as JSON."""
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def described(description, *more):
    return "\n".join(["---", f"description: {description}", *more, "---", "Do it.", ""])


class Machine:
    def __init__(self, root):
        self.root, self.home, self.project = root, root / "home", root / "project"
        self.users, self.projects = self.home / ".claude", self.project / ".claude"
        self.environment = {"HOME": str(self.home)}
        self.home.mkdir(exist_ok=True)
        (self.project / ".git").mkdir(parents=True, exist_ok=True)
        self._plugins = {}

    def scan(self, *, trusted=True):
        return scan(self.project, self.environment, trusted=trusted)

    def listed(self, **options):
        return descriptions(self.scan(**options))

    def install_plugin(self, name, *, manifest=None, **record):
        """As Claude Code records it, enabled for the user. Returns the plugin's folder."""
        plugins, market = self.users / "plugins", self.root / "market"
        folder = plugins / "cache" / name
        write(folder / ".claude-plugin/plugin.json", manifest or {"name": name})
        self._plugins[name] = {"scope": "user", "installPath": str(folder), "version": "1"} | record
        installed = {f"{each}@market": [install] for each, install in self._plugins.items()}
        write(plugins / "installed_plugins.json", {"version": 2, "plugins": installed})
        known = {
            "source": {"source": "github", "repo": "example/market"},
            "installLocation": str(market),
            "lastUpdated": "2025-01-01T00:00:00.000Z",
        }
        write(plugins / "known_marketplaces.json", {"market": known})
        offers = [{"name": each, "source": f"./{each}"} for each in self._plugins]
        write(
            market / ".claude-plugin/marketplace.json",
            {"name": "market", "owner": {"name": "example"}, "plugins": offers},
        )
        write(self.users / "settings.json", {"enabledPlugins": dict.fromkeys(installed, True)})
        return folder


def descriptions(listing):
    """By name, without the built-ins."""
    return {each.name: each.description for each in listing.commands if each.kind != "builtin"}

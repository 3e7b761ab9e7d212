"""Finding the forge and the token that belong to a git remote."""

import asyncio
import re
from base64 import b64encode
from functools import partial
from urllib.parse import unquote, urlsplit

from attrs import field, frozen

from kanna_ls.config import Config, ForgeSettings
from kanna_ls.forges.api import Api, Token
from kanna_ls.forges.base import BadToken
from kanna_ls.forges.forge import Forge
from kanna_ls.forges.gitea import Gitea
from kanna_ls.forges.github import GitHub
from kanna_ls.model.workspace import Program, Workspace
from kanna_ls.processes import ProcessRunner

_KNOWN = {
    "github.com": ForgeSettings("github"),
    "ssh.github.com": ForgeSettings("github", url="https://github.com"),
    "codeberg.org": ForgeSettings("gitea"),
}
_SCP_LIKE = re.compile(r"(?P<host>[^/:]+):(?!//)/?(?P<path>.+)")
# The variables that a token or a connection can depend on. Others differ from client to client.
_USED = re.compile(r"token|proxy|cert|ca_bundle|^(path|home)$|^(gh|git)_", re.IGNORECASE)
_HELPER_SECONDS = 20
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
}


@frozen
class Remote:
    """A remote's URL, taken apart."""

    url: str = field(repr=False)
    # With its port, if it has one.
    host: str
    owner: str
    repository: str
    # The forge's address, where the remote is reached over HTTP.
    site: str | None


def parse_remote(url: str) -> Remote | None:
    """Read an HTTP or SSH remote. None for any other, such as a folder."""
    url = url.strip()
    scp = _SCP_LIKE.fullmatch(url)
    try:
        parts = urlsplit(f"ssh://{scp['host']}/{scp['path']}" if scp else url)
    except ValueError:
        return None
    host = parts.netloc.rpartition("@")[2].lower()
    path = parts.path.strip("/").removesuffix(".git").split("/")
    if not host or len(path) < 2:
        return None
    is_http = parts.scheme in ("http", "https")
    site = "/".join([f"{parts.scheme}://{host}", *path[:-2]]) if is_http else None
    return Remote(url, host, unquote(path[-2]), unquote(path[-1]), site)


def api_url(kind: str, site: str) -> str:
    host = urlsplit(site).netloc
    if kind == "github" and _is_githubs_own(host):
        return f"https://api.{host}"
    return f"{site}/api/{'v3' if kind == 'github' else 'v1'}"


def _is_githubs_own(host: str) -> bool:
    return host == "github.com" or host.endswith(".ghe.com")


class Forges:
    """Gives each remote its forge, and keeps the connections and cached replies."""

    def __init__(self, config: Config, processes: ProcessRunner) -> None:
        self._config = config
        self._processes = processes
        self._apis: dict[object, Api] = {}

    async def close(self) -> None:
        for api in self._apis.values():
            await api.close()

    def find(self, url: str, checkout: Workspace) -> Forge | None:
        """Return a remote's forge, if it is a known one. The token is sought on first use.

        `checkout` is the project's own workspace, never a run's.
        """
        if not (remote := parse_remote(url)):
            return None
        tables = _KNOWN | {
            host.lower(): each for host, each in self._config.settings.forges.items()
        }
        name = re.sub(r":\d+\Z", "", remote.host)
        # An SSH port says nothing about the forge, but another HTTP port may be another server.
        is_same = not remote.site or remote.host == f"{name}:443"
        if not (settings := tables.get(remote.host) or (tables.get(name) if is_same else None)):
            return None
        site = (settings.url or remote.site or f"https://{name}").rstrip("/").removesuffix(":443")
        variables = checkout.environment.items()
        used = (it for it in variables if it[0] == settings.token_env or _USED.search(it[0]))
        key = (site, settings, checkout.folder, frozenset(used))
        if not (api := self._apis.get(key)):
            api = self._apis[key] = Api(
                api_url(settings.kind, site),
                urlsplit(site).netloc,
                checkout.environment,
                partial(self._token, remote, site, settings, checkout),
                # GitHub asks for a second between writes. A company's server sets no such limit.
                write_gap=1 if _is_githubs_own(urlsplit(site).netloc) else 0,
            )
        kind = GitHub if settings.kind == "github" else Gitea
        return kind(api, remote.owner, remote.repository, settings.poll)

    async def _token(
        self, remote: Remote, site: str, settings: ForgeSettings, checkout: Workspace
    ) -> Token:
        host, is_github = urlsplit(site).netloc, settings.kind == "github"
        names: tuple[str, ...] = ()
        if settings.token_env:
            names = (settings.token_env,)
        elif is_github:
            part = "" if _is_githubs_own(host) else "_ENTERPRISE"
            names = (f"GH{part}_TOKEN", f"GITHUB{part}_TOKEN")
        for name in names:
            if value := checkout.environment.get(name, "").strip():
                return _bearer(value, name)
        if settings.token_env:
            raise BadToken(f"There is no token for {host}: {settings.token_env} is not set.")
        gh = ("gh", "auth", "token", "--hostname", host)
        if is_github and (value := (await self._ask(gh, checkout)).strip()):
            return _bearer(value, "`gh auth token`")
        asked = f"url={remote.url if remote.site == site else site}\n\n"
        answer = await self._ask(("git", "credential", "fill"), checkout, asked)
        found = dict(line.partition("=")[::2] for line in answer.splitlines())
        if value := found.get("password", ""):
            source = "git's credential helper"
            if is_github:
                return _bearer(value, source)
            pair = b64encode(f"{found.get('username', '')}:{value}".encode()).decode()
            return Token(value, source, f"Basic {pair}")
        remedy = f'Set token_env under [forges."{remote.host}"] in config.toml'
        if is_github:
            remedy = f"Run `gh auth login --hostname {host}`, or set {names[0]}"
        raise BadToken(f"There is no token for {host}. {remedy}.")

    async def _ask(self, words: tuple[str, ...], checkout: Workspace, stdin: str = "") -> str:
        """Return a helper's answer. One that is missing, fails or waits for a person has none."""
        try:
            async with asyncio.timeout(_HELPER_SECONDS):
                program = Program(words, _NO_PROMPTS)
                output = await self._processes.run(program, checkout, stdin=stdin.encode())
        except OSError:
            return ""
        return "" if output.exit_code else output.stdout.decode(errors="replace")


def _bearer(value: str, source: str) -> Token:
    # Checked here, since the HTTP library would quote a bad header in its error.
    if not re.fullmatch(r"[!-~]+", value):
        raise BadToken(f"The token from {source} holds a character that no token has.")
    return Token(value, source, f"Bearer {value}")

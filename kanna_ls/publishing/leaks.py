"""What must not leave the machine: known secrets, and plain text of files that are encrypted."""

import asyncio
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

from kanna_ls.changes.diffs import Delta
from kanna_ls.changes.git import join_paths, shown, split_paths
from kanna_ls.changes.messages import printable, some_paths
from kanna_ls.changes.repository import Repository
from kanna_ls.model.errors import UserError
from kanna_ls.projects.environment import is_secret

SHORTEST_SECRET = 16
_LARGEST_FILE = 1 << 20
_IN_HOME = (
    *(".netrc", ".git-credentials", ".config/git/credentials", ".config/gh/hosts.yml", ".npmrc"),
    *(".config/tea/config.yml", ".pypirc", ".aws/credentials", ".docker/config.json", ".ssh/id_*"),
    *(".cargo/credentials.toml", ".kube/config", ".claude/.credentials.json", ".codex/auth.json"),
)
_IGNORED = re.compile(
    r"(\.env|secret|credential|\blocal\.)[^/]*\Z|\.(pem|key|tfvars|npmrc|netrc)\Z", re.IGNORECASE
)
_ENCRYPTS = re.compile(r"crypt|secret|sops|vault|gpg|seal|\bage", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://(?:[^/\s:@]*:)?([^/\s@]+)@")
_SETTING = re.compile(r"""([\w.-]{1,80})["']?(?:[ \t]*[=:]|(?<=password) )[ \t]*["']?([^\s"',]+)""")
# Letters and digits in one long stretch, which no word, host or path has.
_RANDOM = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{12}")


def values_in(text: str) -> Iterator[str]:
    """Yield what looks secret in a file of settings or keys."""
    yield from _URL_PASSWORD.findall(text)
    for name, value in _SETTING.findall(text):
        if is_secret(name) or _RANDOM.search(value):
            yield value
    # The lines of a private key, but for the first, which is the same in many.
    yield from re.findall(r"(?m)(?<!-\n)^[A-Za-z\d+/]{40,}=*$", text.replace("\r", ""))


async def _known_secrets(repository: Repository, of_run: Mapping[str, str]) -> dict[str, str]:
    """Return the secrets that a run could read, each with words for where it is from."""
    git, environment = repository.git, repository.git.workspace.environment
    others = ("ls-files", "-z", "--others", "--ignored", "--directory")
    ignored = split_paths(await git.run(*others, "--exclude-standard"))
    included = split_paths((await git.attempt(*others, "--exclude-from=.worktreeinclude")).stdout)
    encrypted = await _encrypted(repository, split_paths(await git.run("ls-files", "-z")), None)
    settings = await git.answer("config", "--get-regexp", r"^(remote|url|http|github)\.") or ""

    def gather() -> dict[str, str]:
        home = Path(environment.get("HOME") or "/")
        files = [file for pattern in _IN_HOME for file in home.glob(pattern)]
        files += [repository.root / it for it in (*filter(_IGNORED.search, ignored), *included)]
        decrypted = {repository.root / it for it in encrypted}
        found = dict.fromkeys(_URL_PASSWORD.findall(settings), "git's settings")
        for file in (*files, *decrypted):
            with suppress(OSError):  # Then no run has read it either.
                if file.suffix != ".pub" and file.is_file() and file.stat().st_size < _LARGEST_FILE:
                    text = file.read_text(errors="replace")
                    found |= dict.fromkeys(values_in(text), str(file))
                    if file in decrypted:  # Its longest line gives a copy of it away.
                        found[max(text.split("\n"), key=len)] = str(file)
        for name, value in (*of_run.items(), *environment.items()):
            values = [*_URL_PASSWORD.findall(value), *[value.strip()] * is_secret(name)]
            found |= dict.fromkeys(values, f"${name}")
        return {
            line: source
            for value, source in found.items()
            for line in value.splitlines()
            if len(line) >= SHORTEST_SECRET
            and not (line.startswith("-----") or "\0" in line or os.path.exists(line))
        }

    return await asyncio.to_thread(gather)


async def refuse_secrets(
    repository: Repository,
    base: str,
    deltas: Sequence[Delta],
    text: str,
    of_run: Mapping[str, str],
    token: str | None,
) -> None:
    """Raise `UserError` if the new files, their names or `text` hold a secret that `base` lacks."""
    git, secrets = repository.git, await _known_secrets(repository, of_run)
    if token and len(token) >= SHORTEST_SECRET:
        secrets.setdefault(token, "your login to the forge")

    async def search(place: str, data: bytes) -> None:
        found = await asyncio.to_thread(lambda: [it for it in secrets if os.fsencode(it) in data])
        for value in found:
            wanted = ("grep", "-qF", "-f", "-", base, "--")
            if (await git.attempt(*wanted, stdin=os.fsencode(value))).exit_code:
                raise UserError(
                    "invalid",
                    f"{place} holds a secret from {secrets[value]}, so nothing was published."
                    " Ask for changes to take it out.",
                )

    await search("Its description", text.encode(errors="replace"))
    new = [it for it in deltas if it.new_blob and it.new_mode != "160000"]
    await search("A file's name", join_paths(it.path for it in new))
    blobs = "".join(f"{it.new_blob}\n" for it in new).encode()
    contents, start = await git.run("cat-file", "--batch=%(objectsize)", stdin=blobs), 0
    for delta in new:
        body = contents.index(b"\n", start) + 1
        start = body + int(contents[start:body]) + 1
        data = contents[body:start]
        if large := re.match(rb"version https://git-lfs\S+\noid sha256:((\w\w)(\w\w)\w+)", data):
            parts = (it.decode() for it in large.group(2, 3, 1))
            with suppress(FileNotFoundError):  # Then it cannot be pushed either.
                file = Path(repository.objects.folder, "lfs/objects", *parts)
                data += await asyncio.to_thread(file.read_bytes)
        await search(printable(shown(delta.path)), data)


async def _encrypted(
    repository: Repository, paths: Sequence[str], tree: str | None
) -> dict[str, str]:
    """Return the filter of each path that has one which encrypts, in a tree or in the checkout."""
    async with repository.index_of(tree) if tree else nullcontext(repository.git) as git:
        names = await git.filters_of(paths, in_index=bool(tree))
    # A driver in the repository's own settings is there because of its key, whatever its name.
    drivers = await repository.filter_drivers() | {*filter(_ENCRYPTS.search, {*names.values()})}
    return {path: name for path, name in names.items() if name in drivers}


async def refuse_plain_text(
    repository: Repository, base: str, made_as: str, deltas: Sequence[Delta]
) -> None:
    """Raise `UserError` if a file has missed a filter that `base` or the checkout gives it.

    The files were filtered by the attributes of the tree `made_as`, and only where a driver is set.
    """
    git = repository.git
    blobs = {it.path: it.new_blob for it in deltas if it.new_blob and it.new_mode[:3] == "100"}
    applied, of_base, of_checkout = [
        await _encrypted(repository, list(blobs), it) for it in (made_as, base, None)
    ]
    plain = []
    for path, name in (applied | of_checkout | of_base).items():
        if name.startswith("git-crypt"):
            is_safe = (await git.run("cat-file", "blob", blobs[path]))[:9] in (b"\0GITCRYPT", b"")
        else:
            driver = ("config", "--get-regexp", rf"^filter\.{re.escape(name)}\.(clean|process)$")
            is_safe = applied.get(path) == name and await git.answer(*driver) is not None
        plain += [] if is_safe else [shown(path)]
    if plain:
        raise UserError(
            "invalid",
            f"{some_paths(plain)} would go out as plain text, though a git filter should encrypt"
            " it, so nothing was published. Apply the change, and commit it yourself.",
        )

"""The remote's copy of a base, and the branches that are pushed for it."""

import re

from attrs import frozen

from kanna_ls.changes import lfs
from kanna_ls.changes.git import Git, error_text
from kanna_ls.changes.repository import Repository
from kanna_ls.model.errors import UserError
from kanna_ls.model.limits import one_line

_TRAILER = "Kanna-Tree"
_HELPER = '!f() { echo username=x-access-token; echo "password=$KANNA_LS_PUSH_TOKEN"; }; f'


@frozen
class Upstream:
    """A remote's branch, and the remote to which git pushes the work on it."""

    remote: str
    branch: str
    push_remote: str

    @property
    def name(self) -> str:
        return f"{self.remote}/{self.branch}"


async def upstream_of(repository: Repository, base: str | None) -> Upstream:
    """Return the remote's copy of a base. If none has it, the error asks for another."""
    git, setting = repository.git, (await repository.settings()).get
    local = await repository.branch() if base in (None, "HEAD") else base
    if remote := await repository.remote_of(local):
        local = branch = f"{local}".removeprefix(f"{remote}/")
        if branch == "HEAD":
            listing = await git.line("ls-remote", "--symref", "--", remote, "HEAD")
            local = branch = "".join(re.findall(r"ref: refs/heads/(\S+)", listing)[:1])
    else:
        remote, merge = setting(f"branch.{local}.remote"), setting(f"branch.{local}.merge")
        branch = merge.removeprefix("refs/heads/") if merge and remote != "." else f"{local}"
        if not (merge and remote and remote in (await git.line("remote")).splitlines()):
            remote = await repository.default_remote()
            if not remote:
                message = f"{repository.root} has no remote to publish to. `git remote add` one."
                raise UserError("invalid", message, field="base")
            if not (local and await git.line("ls-remote", "--", remote, f"refs/heads/{branch}")):
                message = (
                    f"No remote has the branch {local or 'HEAD'}. Push it, or say which branch the"
                    f" pull request is for, such as {remote}/main: with base= in a job's line, or"
                    " with `kanna-ls changes publish --base`."
                )
                raise UserError("invalid", message, field="base")
    push_remote = setting(f"branch.{local}.pushremote") or setting("remote.pushdefault")
    return Upstream(remote, branch, push_remote or remote)


async def url_of(repository: Repository, remote: str, *, push: bool = False) -> str:
    flags = ["--push"] * push
    return await repository.git.answer("remote", "get-url", *flags, "--", remote) or remote


async def make_commit(repository: Repository, tree: str, parent: str, message: str) -> str:
    """Make a commit with a trailer that no other commit would match."""
    text = f"{message}\n\n{_TRAILER}: {tree} {parent}"
    return await repository.commit_as_user(tree, parent, text)


@frozen
class Pushed:
    """What a commit of `make_commit` is made of."""

    tree: str
    parent: str


@frozen
class PushRemote:
    """A remote by its URL. By its name, git would give the user refs to objects that they lack."""

    repository: Repository
    name: str
    url: str
    # The forge's, for an HTTP remote to which git has no login of its own.
    token: str | None = None

    async def _run(self, *words: str) -> tuple[str, str]:
        git = self.repository.git
        output = await git.attempt(*words)
        has_no_login = re.search("could not read|Authentication failed|redentials", output.stderr)
        if output.exit_code and has_no_login and self.token and self.url.startswith("http"):
            output = await self._with_token(git).attempt(*words)
        if not output.exit_code:
            return output.stdout.decode(errors="replace"), output.stderr
        if refused := re.search(rb"(?m)^!\t\S+\t(.*)", output.stdout):
            said = [*re.findall(r"(?m)^remote:(.*)", output.stderr), refused[1].decode("latin-1")]
            message = f"{self.name} refused the push: {one_line(' '.join(said), 600)}"
            raise UserError("denied", message)
        cause = re.sub(r"(?<=://)[^/\s]*@", "", error_text(output))
        raise UserError("unavailable", f"Cannot push to {self.name}: {cause}")

    def _with_token(self, git: Git) -> Git:
        # The empty value turns the user's helpers off, which would store the token.
        server = re.sub(r"(?<=://)(?:[^/]*@)?([^/]*).*", r"\1", self.url)
        key = f"credential.{server}.helper"
        variables = {"GIT_CONFIG_COUNT": "2", "KANNA_LS_PUSH_TOKEN": f"{self.token}"}
        for number, value in enumerate(("", _HELPER)):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return git.using(variables)

    async def branches(self, stem: str) -> dict[str, str]:
        """Return the tips of the branch `stem`, and of `stem-2` and so on."""
        listing, _ = await self._run("ls-remote", "--", self.url, f"refs/heads/{stem}*")
        found = re.findall(rf"(?m)^(\w+)\trefs/heads/({re.escape(stem)}(?:-\d+)?)$", listing)
        return {name: tip for tip, name in found}

    async def ours(self, tip: str) -> Pushed | None:
        """Return what a tip is made of. None if its trailer says otherwise: someone has pushed."""
        if not await self.repository.resolve(tip):
            flags = ("-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
            await self._run("fetch", *flags, "--", self.url, tip)
        header, _, text = (await self.repository.git.line("cat-file", "-p", tip)).partition("\n\n")
        ids = re.findall(r"(?m)^(?:tree|parent) (\w+)$", header)
        return Pushed(*ids) if len(ids) == 2 and f"{_TRAILER}: {' '.join(ids)}" in text else None

    async def push(self, commit: str, branch: str, old: str | None) -> str | None:
        """Move a branch, if it is still at `old`. Returns the link that the remote answers with."""
        git, ref = self.repository.git, f"refs/heads/{branch}"
        new = await git.line("rev-list", "--objects", "--no-object-names", commit, f"^{commit}^")
        if large := await lfs.pointers(git, new.split()):
            # A hook would do this, and none runs.
            await self.repository.export_large_files(large)
            await self._run("lfs", "push", "--object-id", self.name, *large)
        _, said = await self._run(
            *("push", "--porcelain", "--no-verify", "--no-follow-tags", "--recurse-submodules=no"),
            *(f"--force-with-lease={ref}:{old or ''}", "--", self.url, f"{commit}:{ref}"),
        )
        link = re.search(r"(?m)^remote:.*?(https?://[!-~]+)", said)
        return link[1] if link else None

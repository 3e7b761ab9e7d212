"""Finding a series' branch on its remote, also with nothing stored."""

from collections.abc import Collection
from itertools import count

from attrs import frozen

from kanna_ls.changes.remotes import Pushed, PushRemote, Upstream, url_of
from kanna_ls.changes.repository import Repository
from kanna_ls.forges.base import Head, Pull
from kanna_ls.forges.forge import Forge
from kanna_ls.forges.remotes import Forges, parse_remote


@frozen
class Branch:
    name: str
    # None: the remote does not have it.
    tip: str | None = None
    # None: the tip is no commit of ours.
    pushed: Pushed | None = None
    pull: Pull | None = None

    @property
    def is_taken_over(self) -> bool:
        return self.tip is not None and self.pushed is None

    @property
    def was_closed(self) -> bool:
        return self.pull is not None and self.pull.state == "closed"


@frozen
class Target:
    """Where a change is published."""

    upstream: Upstream
    remote: PushRemote
    # That of the upstream. None: it is on no known forge, and gets only the branch.
    forge: Forge | None

    @classmethod
    async def of(cls, repository: Repository, upstream: Upstream, forges: Forges) -> "Target":
        url = await url_of(repository, upstream.remote)
        push_url = await url_of(repository, upstream.push_remote, push=True)
        forge = forges.find(url, repository.git.workspace)
        token = await forge.token() if forge else None
        if forge:
            await forge.can_push()  # The API names a bad token or an outage, and git would not.
        # The token is for the forge's own server.
        sites = {it and it.site for it in map(parse_remote, (url, push_url))}
        remote = PushRemote(
            repository, upstream.push_remote, push_url, token if len(sites) == 1 else None
        )
        return cls(upstream, remote, forge)

    def head(self, branch: str) -> Head:
        assert self.forge is not None
        fork = parse_remote(self.remote.url)
        return Head(fork.owner if fork else self.forge.owner, branch)

    async def branch(self, name: str) -> Branch:
        tip = (await self.remote.branches(name)).get(name)
        return Branch(name, tip, await self.remote.ours(tip) if tip else None)

    async def search(self, stem: str, taken: Collection[str]) -> tuple[Branch, list[Branch]]:
        """Return the branch to push to, and those whose pull requests were closed.

        Those stay as they are, since one whose branch has moved cannot be reopened.
        """
        tips, base, found = await self.remote.branches(stem), self.upstream.branch, []
        for name, tip in tips.items():
            if name not in taken:
                pull = await self.forge.find_pull(self.head(name), base) if self.forge else None
                found.append(Branch(name, tip, await self.remote.ours(tip), pull))
        usable = [it for it in found if it.pull and it.pull.state == "open"]
        usable += [it for it in found if not it.pull or (it.pushed and not it.was_closed)]
        names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        new = Branch(next(it for it in names if it not in tips and it not in taken))
        return [*usable, new][0], [it for it in found if it.was_closed]

"""The part of the migration to format 3 that needs git: see `store/migrations/3/4_changes.sql`.

Format 2 kept changes under `refs/kanna/` in the user's repository, which may be on a disk that is
not there at the first start. So they move whenever that repository is next opened.
"""

import logging

from attrs import evolve

from kanna_ls.changes.git import join_lines
from kanna_ls.changes.repository import Repositories, Repository
from kanna_ls.model.errors import UserError
from kanna_ls.store.store import Store

log = logging.getLogger(__name__)

_PREFIX = "refs/kanna/"


async def move_old_refs(store: Store, repositories: Repositories, repository: Repository) -> None:
    """Move this database's refs out of the user's repository. Another's may be there too."""
    form = "--format=%(refname) %(objectname)"
    listing = await repository.git.line("for-each-ref", form, _PREFIX)
    refs = dict(line.removeprefix(_PREFIX).split() for line in listing.splitlines())
    pending, environment = store.changes.old_refs(), repository.git.workspace.environment
    failed = set()
    for name in (ref.removesuffix("/before") for ref in refs if ref.endswith("/before")):
        change = store.changes.find(name.partition("/")[0])
        if change and change.id in pending:
            # It may have been made in a linked worktree, which has a store of its own.
            objects = repositories.store_of(change.root, len(change.after), environment)
            await objects.create(repository.object_format)
            owner = evolve(repository, objects=objects)
            try:
                trees = refs[f"{name}/before"], refs[f"{name}/after"]
                await owner.keep(f"changes/{name}", *trees)
                # A follow-up or a branch starts from the base.
                if change.state == "open" and (base := await owner.resolve(f"{change.base}")):
                    await owner.hold(base, fetch_lfs=False)
                    await owner.keep(f"changes/{name}", *trees, base)
            except UserError as error:
                log.warning("%s stays in %s: %s", change.id, repository.root, error.message)
                failed.add(change.id)
    done = {ref.partition("/")[0] for ref in refs} & {*pending, "bases"} - failed
    orders = (f"delete {_PREFIX}{ref}" for ref in refs if ref.partition("/")[0] in done)
    await repository.users_git.run("update-ref", "--stdin", stdin=join_lines(orders))
    here = {str(repository.root), str(repository.root / repository.prefix)}
    done = done - {"bases"} | {name for name, root in pending.items() if root in here} - failed
    await store.write(lambda: store.changes.forget_old_refs(done))

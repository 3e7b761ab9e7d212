"""Which folder a lease gets: its job's own, or a free one of the project's pool."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from kanna_ls.model.change import Worktree
from kanna_ls.model.ids import new_id
from kanna_ls.store.store import Store
from kanna_ls.worktrees.leases import LeaseRequest

KEEP_IDLE = timedelta(days=1)


class Pool:
    def __init__(self, store: Store, now: Callable[[], datetime]) -> None:
        self._store = store
        self._now = now
        self._in_use: set[str] = set()

    def choose(self, request: LeaseRequest, root: str) -> Worktree:
        """Return the folder for a request. The caller marks it as `in_use` at once."""
        isolation = request.isolation
        if not request.is_pooled:
            return Worktree(isolation.series_id, isolation, root)
        free = (
            each.id
            for each in self._store.worktrees.pool(root)
            if self._is_free(each) and each.isolation.sandbox == isolation.sandbox
        )
        return Worktree(next(free, new_id("pool")), isolation, root, pooled_at=self._now())

    @contextmanager
    def in_use(self, worktree_id: str) -> Iterator[None]:
        self._in_use.add(worktree_id)
        try:
            yield
        finally:
            self._in_use.remove(worktree_id)

    def is_stale(self, worktree: Worktree) -> bool:
        """Tell whether this is a pool's folder that nobody has used for a long while."""
        since = worktree.pooled_at
        return since is not None and since < self._now() - KEEP_IDLE and self._is_free(worktree)

    def _is_free(self, worktree: Worktree) -> bool:
        return worktree.work is None and worktree.id not in self._in_use

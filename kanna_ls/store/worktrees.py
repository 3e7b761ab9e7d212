"""Stored worktrees, and the trees that runs and chats are bound to."""

from kanna_ls.model.change import ChatBinding, Worktree
from kanna_ls.store.database import Table, dump


class WorktreeTable(Table):
    def _where(self, condition: str, *values: object) -> list[Worktree]:
        return self._db.readable(Worktree, f"SELECT body FROM worktrees WHERE {condition}", *values)

    def find(self, worktree_id: str | None) -> Worktree | None:
        return next(iter(self._where("id = ?", worktree_id)), None)

    def all(self) -> list[Worktree]:
        return self._where("TRUE")

    def with_work(self, series_id: str) -> Worktree | None:
        """Return the folder that holds this series' uncollected work."""
        return next((each for each in self._where("job_id = ?", series_id) if each.work), None)

    def pool(self, root: str) -> list[Worktree]:
        return self._where("pool = ? ORDER BY id", root)

    def save(self, worktree: Worktree) -> Worktree:
        self._db.execute(
            "INSERT OR REPLACE INTO worktrees VALUES (?, ?, ?, ?)",
            worktree.id,
            worktree.isolation.series_id,
            worktree.root if worktree.pooled_at else None,
            dump(worktree),
        )
        return worktree

    def delete(self, worktree_id: str) -> None:
        self._db.execute("DELETE FROM worktrees WHERE id = ?", worktree_id)

    def binding(self, owner_id: str) -> ChatBinding | None:
        query = "SELECT body FROM bindings WHERE owner_id = ?"
        return next(iter(self._db.objects(ChatBinding, query, owner_id)), None)

    def bind(self, owner_id: str, work_id: str, binding: ChatBinding) -> None:
        query = "INSERT OR REPLACE INTO bindings VALUES (?, ?, ?)"
        self._db.execute(query, owner_id, work_id, dump(binding))

    def bind_like(self, owner_id: str, other_id: str) -> None:
        self._db.execute(
            "INSERT OR REPLACE INTO bindings"
            " SELECT ?, work_id, body FROM bindings WHERE owner_id = ?",
            owner_id,
            other_id,
        )

    def bind_followers(self, work_id: str, binding: ChatBinding) -> None:
        self._db.execute("UPDATE bindings SET body = ? WHERE work_id = ?", dump(binding), work_id)

    def unbind(self, owner_id: str) -> None:
        self._db.execute("DELETE FROM bindings WHERE owner_id = ?", owner_id)

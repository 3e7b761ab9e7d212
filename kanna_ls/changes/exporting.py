"""Several changes as one patch, of any size, for a caller that has no host."""

import os
from pathlib import Path

from kanna_ls.changes.git import Git
from kanna_ls.changes.repository import kept_refs
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ProcessRunner


async def patch_across(root: str, first_id: str, last_id: str) -> bytes:
    """From where the first began to where the last ended.

    Their own patches cannot be joined: `git apply` would keep a file that one makes and the next
    deletes, and would miss what a formatter did between them.
    """
    processes = ProcessRunner()
    trees = f"{kept_refs(first_id)}before", f"{kept_refs(last_id)}after"
    try:
        git = Git(processes, Workspace(Path(root), dict(os.environ)))
        return await git.run("diff-tree", "-r", "-p", "-M", "--binary", *trees)
    finally:
        await processes.close()

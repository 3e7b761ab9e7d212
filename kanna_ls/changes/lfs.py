"""Git LFS contents, which lie beside the objects, each in a file that is named by its hash."""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from kanna_ls.changes.git import Git, join_lines

POINTER_BYTES = range(120, 1024)
_POINTER = re.compile(rb"\nversion https://git-lfs\S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\n")


async def pointers(git: Git, ids: Iterable[str]) -> set[str]:
    """Return the hashes of the contents to which any of these objects point."""
    sizes = await git.line("cat-file", "--buffer", "--batch-check", stdin=join_lines(ids))
    blobs = re.findall(r"(\w+) blob (\d+)", sizes)
    if not (small := [name for name, size in blobs if int(size) in POINTER_BYTES]):
        return set()
    texts = await git.run("cat-file", "--buffer", "--batch", stdin=join_lines(small))
    return {each.decode() for each in _POINTER.findall(texts)}


def copy(hashes: Iterable[str], source: Path, target: Path) -> list[str]:
    """Copy contents between two `lfs` folders, and return those that neither has. This blocks."""
    absent = []
    for name in hashes:
        path = f"objects/{name[:2]}/{name[2:4]}/{name}"
        if (target / path).exists():
            continue
        if not (source / path).exists():
            absent.append(name)
            continue
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(source / path, target / path)
        except OSError:  # They are on two file systems.
            shutil.copyfile(source / path, draft := (target / path).with_suffix(".part"))
            draft.rename(target / path)
    return absent

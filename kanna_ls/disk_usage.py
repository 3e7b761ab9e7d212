"""What takes the space in kanna-ls's folders. All of it blocks."""

import os
from contextlib import suppress
from pathlib import Path

from kanna_ls import paths
from kanna_ls.model.sizes import size_words

_LARGEST = 3
_WORTH_NAMING = 1 << 20


def bytes_in(path: Path) -> int:
    """Return the size of a file or folder, without links' targets or what cannot be read."""
    below = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    total = 0
    for file in below if path.is_dir() else [str(path)]:
        with suppress(OSError):
            total += os.lstat(file).st_size
    return total


def largest_words() -> str:
    """Name the largest things that kanna-ls keeps, each with the way to be rid of it."""
    data, state = Path(paths.data_folder()), Path(paths.state_folder())
    remedies = {each: _remedy(each) for each in state.glob("worktrees/[!.]*")}
    remedies |= {each: _remedy(each) for each in data.glob("sandboxes/*")}
    remedies[data / "changes"] = "it holds jobs' changes"
    remedies[Path(paths.database_file())] = "`keep_runs` and `keep_chats` limit it"
    sizes = {path: size for path in remedies if (size := bytes_in(path)) >= _WORTH_NAMING}
    named = [
        f"{size_words(sizes[path])} in {path} ({remedies[path]})"
        for path in sorted(sizes, key=lambda each: -sizes[each])[:_LARGEST]
    ]
    return f"kanna-ls keeps {'; '.join(named)}." if named else "kanna-ls itself keeps little."


def _remedy(folder: Path) -> str:
    if ".uncollected" in folder.name:
        return "delete it when you have looked"
    if not folder.name.startswith("cron-"):
        return "it is deleted once no run needs it"
    return f"`kanna-ls jobs remove {folder.name.removesuffix('-script')}` deletes it"

"""The files of a project, as git sees them."""

from kanna_ls.changes.git import Git, split_paths
from kanna_ls.model.errors import Refusal
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import Children


async def project_files(children: Children, checkout: Workspace) -> list[str] | None:
    """Tracked and new files, not ignored ones, from the folder. None where git cannot say."""
    flags = ("-z", "--cached", "--others", "--exclude-standard", "--deduplicate")
    try:
        return split_paths(await Git(children, checkout).run("ls-files", *flags))
    except Refusal:
        return None

"""The files of a project, as git sees them."""

from kanna_ls.changes.git import Git, split_paths
from kanna_ls.model.errors import UserError
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ProcessRunner


async def project_files(processes: ProcessRunner, checkout: Workspace) -> list[str] | None:
    """Tracked and new files, not ignored ones, from the folder. None where git cannot say."""
    flags = ("-z", "--cached", "--others", "--exclude-standard", "--deduplicate")
    try:
        return split_paths(await Git(processes, checkout).run("ls-files", *flags))
    except UserError:
        return None

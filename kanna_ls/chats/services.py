"""What every conversation works with."""

from attrs import define

from kanna_ls.agents.registry import Providers
from kanna_ls.catalog.catalog import Catalog
from kanna_ls.catalog.listing import Listing
from kanna_ls.chats.questions import Questions
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.config import Config
from kanna_ls.projects.projects import Project, Projects
from kanna_ls.store.store import Store


@define
class Services:
    store: Store
    config: Config
    projects: Projects
    providers: Providers
    catalog: Catalog
    transcripts: Transcripts
    questions: Questions

    async def commands(self, project: Project) -> Listing:
        # Not `trusted`: the watch goes by this also for the first command that a pull brings.
        return await self.catalog.listing(
            project.folder, project.environment, trusted=project.vouched_for
        )

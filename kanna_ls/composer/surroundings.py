"""What a composer knows beyond its own text."""

from collections.abc import Callable, Collection, Mapping
from datetime import datetime, tzinfo

from attrs import frozen

from kanna_ls.catalog.listing import Listing
from kanna_ls.model.chat import Chat
from kanna_ls.model.ids import JOB_PREFIX
from kanna_ls.model.job import Job, Run


@frozen(eq=False)
class Surroundings:
    """Nothing is copied, so views such as `dict.values()` make this free to build.

    None means unknown, as with no host: such names are neither offered nor checked.
    """

    now: datetime
    # The host's.
    zone: tzinfo
    commands: Listing | None = None
    # Of all chats and projects. Those that have ended are ignored.
    jobs: Collection[Job] | None = None
    last_run: Callable[[Job], Run | None] = lambda _job: None
    providers: Collection[str] | None = None
    # By provider. They are offered and never checked, since no such list is complete.
    models: Mapping[str, Collection[str]] | None = None
    webhooks: Collection[str] | None = None
    # Those to offer as destinations. It need not be all of them.
    chats: Collection[Chat] | None = None
    # A `.kanna` document's path, as `JobOrigin.file` has it.
    file: str | None = None
    # The document's chat, whose jobs are offered first.
    chat_id: str | None = None

    def jobs_named(self, typed: str) -> list[Job]:
        """Those whose id starts with `typed`, with or without `cron-`."""
        start = JOB_PREFIX + typed.lower().removeprefix(JOB_PREFIX)
        return [job for job in self.jobs or () if job.id.startswith(start) and job.ended is None]

    def jobs_of_file(self) -> list[Job]:
        if self.file is None:
            return []
        return [job for job in self.jobs or () if job.origin.file == self.file]

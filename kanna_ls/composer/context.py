"""What a composer knows beyond its own text."""

import re
from collections.abc import Callable, Collection, Mapping
from datetime import datetime

from attrs import Factory, evolve, frozen

from kanna_ls.catalog.listing import Listing
from kanna_ls.jobs.files.matching import BlockStatus, FileComparison, compare_file
from kanna_ls.jobs.zones import Zones
from kanna_ls.model.chat import Chat
from kanna_ls.model.ids import JOB_PREFIX, id_start
from kanna_ls.model.job import Job, Run
from kanna_ls.syntax.chat_commands import ChatCommandLine, Choices
from kanna_ls.syntax.document import Document
from kanna_ls.syntax.message import CronError, parse_message
from kanna_ls.syntax.recipes import ProjectCommands
from kanna_ls.syntax.task_line import is_task

_UPDATE = re.compile(r"\s*+\S++\s++update\s", re.IGNORECASE)


def may_update(text: str) -> bool:
    return _UPDATE.match(text) is not None


@frozen(eq=False)
class ComposerContext:
    """The clock, jobs and names that a document is judged against. Nothing is copied.

    None means unknown, as with no host: such names are neither offered nor checked.
    """

    now: datetime
    zones: Zones
    commands: Listing | None = None
    # Of all chats and projects. Those that have ended are ignored.
    jobs: Collection[Job] | None = None
    last_run: Callable[[Job], Run | None] = lambda _job: None
    # What to say in place of a job's next fire, such as "budget spent".
    status_text: Callable[[Job], str | None] = lambda _job: None
    providers: Collection[str] | None = None
    # By provider. They are offered and never checked, since no such list is complete.
    models: Mapping[str, Collection[str]] | None = None
    # What a chat command takes, by its name.
    choices: Callable[[str], Choices] = lambda _name: Choices()
    webhooks: Collection[str] | None = None
    # Those to offer as destinations. It need not be all of them.
    chats: Callable[[], Collection[Chat]] = tuple
    # A `.kanna` document's path, as `JobOrigin.file` has it.
    file: str | None = None
    # A file that serves several projects shows its jobs in this one.
    project: str | None = None
    # The document's chat, whose jobs are offered first.
    chat_id: str | None = None
    # What recipes are filled with.
    project_commands: ProjectCommands = Factory(ProjectCommands)

    def is_task(self, text: str) -> bool:
        """Tell whether a message is a `/task` line, which no command on disk takes."""
        return is_task(text) and not (self.commands and self.commands.find("task"))

    def chat_command(self, text: str) -> ChatCommandLine | None:
        return (self.commands or Listing()).chat_command(text)

    def jobs_named(self, typed: str) -> list[Job]:
        """Return the jobs whose id starts with `typed`, or else the one with that name."""
        start = id_start(typed, JOB_PREFIX) or JOB_PREFIX
        by_id = [job for job in self.jobs or () if job.id.startswith(start) and job.ended is None]
        named = self.names().get(typed.lower())
        return by_id or ([named] if named else [])

    def names(self) -> dict[str, Job]:
        """The project's jobs, by their names in lower case."""
        return {
            job.name.lower(): job
            for job in self.jobs or ()
            if self.project in (None, job.project) and not job.ended and job.name
        }

    def with_names(self, each: BlockStatus) -> BlockStatus:
        """Parse `/cron update deps …` again, since a document is parsed with no job names."""
        if not (isinstance(each.message, CronError) and may_update(each.text)):
            return each
        return evolve(each, message=parse_message(each.text, self.names()))

    def compare(self, document: Document) -> FileComparison:
        return compare_file(document, self.jobs_of_file())

    def jobs_of_file(self) -> list[Job]:
        if self.file is None:
            return []
        return [
            job
            for job in self.jobs or ()
            if job.origin.file == self.file and self.project in (None, job.project)
        ]

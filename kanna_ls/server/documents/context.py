"""Where a document belongs, and what it knows beyond its text."""

import asyncio
import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from attrs import frozen

from kanna_ls.agents.registry import Providers
from kanna_ls.catalog.catalog import Catalog
from kanna_ls.catalog.listing import Listing
from kanna_ls.chats.questions import Questions
from kanna_ls.composer.context import ComposerContext
from kanna_ls.config import Config
from kanna_ls.dispatch.choices import CommandChoices
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.files.matching import compare_file
from kanna_ls.jobs.results.job_status import JobStatus
from kanna_ls.model.chat import QuestionEntry
from kanna_ls.model.job import Job
from kanna_ls.server.client import Client
from kanna_ls.server.documents.open_document import OpenDocument, TextVersion
from kanna_ls.server.documents.positions import is_within, path_of
from kanna_ls.store.store import Store

OFFERED_CHATS = 30


def _analyse(text: TextVersion, jobs: list[Job]) -> object:
    """Work out the positions and the comparison, which are both cached with the text."""
    return text.positions, compare_file(text.document, jobs)


@frozen
class DocumentContext:
    _store: Store
    _config: Config
    _clock: Clock
    _catalog: Catalog
    _providers: Providers
    _job_status: JobStatus
    _choices: CommandChoices
    _questions: Questions

    def project_of_file(self, file: str, roots: Iterable[str]) -> str:
        """Return the project that a file lies in, unless it has been applied only to others."""
        repositories = (str(each) for each in Path(file).parents if os.path.exists(each / ".git"))
        holders = [root for root in roots if is_within(file, root)]
        own = next(repositories, None) or max(holders, key=len, default=os.path.dirname(file))
        chat = self._store.chats.of_file(file, own) or self._store.chats.of_file(file)
        return chat.project if chat else own

    def place(self, client: Client, uri: str) -> OpenDocument:
        """The document at `uri`, with no text yet."""
        roots, new = client.roots, partial(OpenDocument, uri, lambda: client.zones)
        if path := path_of(uri):
            file = os.path.realpath(path)
            project = self.project_of_file(file, roots)
            chat = self._store.chats.of_file(file, project)
            return new(project, chat.id if chat else None, file)
        if uri.startswith("kanna://chat/"):
            chat = self._store.chats.find(unquote(urlsplit(uri).path[1:]))
            return new(chat.project, chat.id) if chat else new()
        query = uri.partition("?")[2]
        # VS Code encodes the whole query once more.
        named = parse_qs(query if "=" in query else unquote(query)).get("project", [])
        folders = (each for each in (*named, *roots) if os.path.isabs(each) and os.path.isdir(each))
        return new(next(map(os.path.realpath, folders), None))

    async def analysed(self, client: Client, uri: str) -> OpenDocument | None:
        """Return an open document, once questions about its text are quick to answer."""
        if (opened := client.documents.get(uri)) is None:
            return None
        async with opened.analysing:
            done = None
            while (text := opened.text) is not done and text.is_long:
                await asyncio.to_thread(
                    _analyse, text, self.composer_context(opened).jobs_of_file()
                )
                done = text
        return opened

    def composer_context(self, opened: OpenDocument) -> ComposerContext:
        store, project = self._store, opened.project
        commands = self._catalog.cached(Path(project)) if project else None
        return ComposerContext(
            self._clock.now(),
            opened.zones(),
            commands=commands,
            jobs=store.jobs.view(),
            last_run=store.runs.last_of,
            status_text=self._job_status.status_text,
            providers=self._providers.names(),
            models=self._choices.models,
            choices=lambda name: self._choices.of(
                name, store.chats.find(opened.chat_id or ""), commands or Listing()
            ),
            webhooks=self._config.settings.webhooks,
            chats=lambda: store.chats.page(project, False, None, OFFERED_CHATS)[0],
            file=opened.file,
            project=project,
            chat_id=opened.chat_id,
        )

    def open_questions(self, opened: OpenDocument) -> list[QuestionEntry]:
        """Return the open questions of the file's chat, and of the chats where its jobs run."""
        if opened.chat_id is None or not (questions := self._questions.open()):
            return []
        runs = map(self._store.runs.last_of, self.composer_context(opened).jobs_of_file())
        askers = {opened.chat_id, *(run.chat_id for run in runs if run and run.status.is_live)}
        return [entry for entry in questions if entry.chat_id in askers]

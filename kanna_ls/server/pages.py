"""Bringing a chat or a job's runs into view: natively, or as a Markdown file."""

import asyncio
import hashlib
import re
import shutil
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from kanna_ls import paths
from kanna_ls.chats.markdown import as_markdown, escaped
from kanna_ls.jobs import wording
from kanna_ls.model.chat import Chat
from kanna_ls.model.errors import Refusal
from kanna_ls.model.job import Job, Run
from kanna_ls.model.popup import Popup
from kanna_ls.server import popups
from kanna_ls.server.client import Client
from kanna_ls.server.wire import results
from kanna_ls.syntax.wording import usage_words

SHOWN_RUNS = 100


async def show_chat(client: Client, chat: Chat) -> None:
    if client.is_native:
        return client.notify("kanna/chat/show", results.ChatId(chat.id))
    client.core.store.chats.change(chat.id, unread=False)
    return await _show_page(client, chat.title, await as_markdown(client.core.store, chat))


async def show_runs(client: Client, job: Job) -> None:
    if client.is_native:
        return client.notify("kanna/run/show", results.JobId(job.id))
    runs, _ = client.core.store.runs.page(job.id, None, SHOWN_RUNS)
    lines = [_run_line(job, run) for run in reversed(runs)] or ["No runs yet."]
    heading = f"# Runs of {job.id}: {escaped(wording.title(job))}"
    return await _show_page(client, f"runs of {job.id}", "\n".join([heading, "", *lines, ""]))


def _run_line(job: Job, run: Run) -> str:
    status = f"{run.status} {run.count:,}×" if run.count > 1 else run.status
    spent = usage_words(run.usage) if run.usage.tokens else None
    details = filter(None, [status, run.reason, run.summary, spent])
    return f"- {wording.moment(job, run.scheduled_at)}: {escaped(' · '.join(details))}"


async def _show_page(client: Client, title: str, text: str) -> None:
    try:
        path = await asyncio.to_thread(_write_page, title, text)
    except OSError as error:
        raise Refusal("storage", f"Cannot write the page: {error}") from error
    # Not awaited: an editor may hold the request until this command has been answered.
    client.tasks.start(_open(client, path))


async def _open(client: Client, path: Path) -> None:
    wish = types.ShowDocumentParams(uri=path.as_uri(), take_focus=True)
    try:
        answer = await client.ask(types.WINDOW_SHOW_DOCUMENT, wish)
    except JsonRpcException:
        answer = None
    if not (isinstance(answer, dict) and answer.get("success")):
        popups.show(client, Popup("info", f"Open {path}"))


def _folder() -> Path:
    return Path(paths.state_folder(), "pages")


def _write_page(title: str, text: str) -> Path:
    # Each version has a path of its own, since not every editor reloads a file that it has open.
    data = text.encode()
    name = re.sub(r"\W+", "-", title[:40]).strip("-") or "chat"
    path = _folder() / hashlib.sha256(data).hexdigest()[:8] / f"{name}.md"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def discard_pages() -> None:
    shutil.rmtree(_folder(), ignore_errors=True)

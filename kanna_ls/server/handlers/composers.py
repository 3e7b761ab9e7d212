"""Documents, and the standard LSP features of a composer."""

import asyncio
import os
import re
from itertools import islice
from pathlib import Path

from attrs import evolve
from lsprotocol import types

from kanna_ls.agents.registry import Providers
from kanna_ls.catalog.catalog import Catalog
from kanna_ls.catalog.disk import read_start, to_text
from kanna_ls.changes.git import project_files
from kanna_ls.composer import explain
from kanna_ls.composer.completion import complete, may_offer_recipes, offers_chats_models
from kanna_ls.composer.completion_items import Completion
from kanna_ls.composer.mentions import Mention, line_completions, mention_at, path_completions
from kanna_ls.dispatch.choices import CommandChoices
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ProcessRunner
from kanna_ls.projects.commands import detect_commands
from kanna_ls.projects.projects import Projects
from kanna_ls.server.client import Client
from kanna_ls.server.documents.context import DocumentContext
from kanna_ls.server.documents.diagnostics import DiagnosticPublisher, keeps_old_hints
from kanna_ls.server.documents.open_document import OpenDocument
from kanna_ls.server.routes import feature
from kanna_ls.syntax.recipes import ProjectCommands

# Without `:` and `-`, Neovim and Helix close the picker inside `/plugin:code-review`.
TRIGGERS = ["/", ":", "-", "=", "@", "{"]
# An escape, bold, or else code, in which neither counts.
_MARKUP = re.compile(r"\\(.)|\*\*|(`[^`]*`)")
_KINDS = {
    "builtin": types.CompletionItemKind.Keyword,
    "command": types.CompletionItemKind.Function,
    "skill": types.CompletionItemKind.Module,
    "keyword": types.CompletionItemKind.Keyword,
    "job": types.CompletionItemKind.Reference,
    "schedule": types.CompletionItemKind.Event,
    "option": types.CompletionItemKind.Property,
    "value": types.CompletionItemKind.Value,
    "recipe": types.CompletionItemKind.Snippet,
    "file": types.CompletionItemKind.File,
    "folder": types.CompletionItemKind.Folder,
}
MOST_FILES = 20_000
_FILE_BYTES = 8 << 20


def _markup(markdown: str, *, is_plain: bool) -> types.MarkupContent:
    if is_plain:
        return types.MarkupContent(types.MarkupKind.PlainText, _MARKUP.sub(r"\1\2", markdown))
    return types.MarkupContent(types.MarkupKind.Markdown, markdown)


def _wants_plain(client: Client, capability: str) -> bool:
    formats = client.capability(capability)
    return types.MarkupKind.Markdown not in formats if formats else client.lacks(capability)


def _take_text(client: Client, opened: OpenDocument, version: int) -> None:
    text = client.workspace.get_text_document(opened.uri).source
    opened.set_text(text, version, client.position_encoding)


@feature(types.TEXT_DOCUMENT_DID_OPEN)
def did_open(
    given: types.DidOpenTextDocumentParams,
    client: Client,
    catalog: Catalog,
    providers: Providers,
    context: DocumentContext,
    diagnostics: DiagnosticPublisher,
) -> None:
    item = given.text_document
    if item.language_id != "kanna" and not item.uri.endswith(".kanna"):
        return
    providers.look_on_path(client.environment)  # so that its ACP agents are known names
    opened = client.documents[item.uri] = context.place(client, item.uri)
    _take_text(client, opened, item.version)
    diagnostics.publish(client, item.uri)

    async def learn_commands(project: str) -> None:
        is_first = catalog.cached(Path(project)) is None
        await client.list_commands(project)
        if is_first and item.uri in client.documents and "/" in opened.document.text:
            diagnostics.publish(client, item.uri)

    if opened.project:
        client.offer_environment(opened.project)
        client.watch_commands(opened.project)
        client.tasks.start(learn_commands(opened.project))


@feature(types.TEXT_DOCUMENT_DID_CHANGE)
def did_change(
    given: types.DidChangeTextDocumentParams, client: Client, diagnostics: DiagnosticPublisher
) -> None:
    if opened := client.documents.get(given.text_document.uri):
        _take_text(client, opened, given.text_document.version)
        diagnostics.publish(client, opened.uri)


@feature(types.TEXT_DOCUMENT_DID_CLOSE)
def did_close(
    given: types.DidCloseTextDocumentParams, client: Client, diagnostics: DiagnosticPublisher
) -> None:
    if client.documents.pop(given.text_document.uri, None):
        diagnostics.publish(client, given.text_document.uri)


@feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=TRIGGERS))
async def completion(
    given: types.CompletionParams,
    client: Client,
    projects: Projects,
    catalog: Catalog,
    processes: ProcessRunner,
    choices: CommandChoices,
    context: DocumentContext,
) -> types.CompletionList:
    if (opened := await context.analysed(client, given.text_document.uri)) is None:
        return types.CompletionList(is_incomplete=True, items=[])
    # As they are now: the text may change while we wait.
    document, positions, project = opened.document, opened.positions, opened.project
    offset = positions.offset(given.position)
    before = document.text[max(offset - len("model="), 0) : offset]
    if project and (mention := mention_at(document, offset)):
        if opened.project_files is None or len(mention.path) < 2:
            environment = await projects.environment_for(project, client.environment)
            opened.project_files = await _files_in(Workspace(Path(project), environment), processes)
        offers = await asyncio.to_thread(
            complete_mention, mention, Path(project), opened.project_files
        )
    else:
        if project and (before.endswith("/") or catalog.cached(Path(project)) is None):
            await client.list_commands(project)
        is_of_job = before.lower().endswith("model=")
        if is_of_job or offers_chats_models(document, offset):
            environment = await projects.environment_for(project, client.environment)
            await choices.learn_models(None if is_of_job else opened.chat_id, environment)
        commands = ProjectCommands()
        if project and may_offer_recipes(document, offset):
            commands = await asyncio.to_thread(detect_commands, Path(project))
        composing = evolve(context.composer_context(opened), project_commands=commands)
        offers = complete(document, offset, composing)
    ranges = {span: positions.range(span) for span in {offer.span for offer in offers}}
    is_plain = _wants_plain(client, "text_document.completion.completion_item.documentation_format")
    items = [_item(offer, rank, ranges[offer.span], is_plain) for rank, offer in enumerate(offers)]
    return types.CompletionList(is_incomplete=True, items=items)


async def _files_in(checkout: Workspace, processes: ProcessRunner) -> list[str]:
    return await project_files(processes, checkout) or await asyncio.to_thread(
        walk, checkout.folder
    )


def _item(offer: Completion, rank: int, place: types.Range, is_plain: bool) -> types.CompletionItem:
    return types.CompletionItem(
        label=offer.label,
        kind=_KINDS[offer.kind],
        detail=offer.detail or None,
        documentation=_markup(offer.documentation, is_plain=is_plain)
        if offer.documentation
        else None,
        sort_text=f"{rank:03}",
        filter_text=offer.filter_text,
        text_edit=types.TextEdit(range=place, new_text=offer.text),
    )


@feature(types.TEXT_DOCUMENT_HOVER)
async def hover(
    given: types.HoverParams, client: Client, context: DocumentContext
) -> types.Hover | None:
    if (opened := await context.analysed(client, given.text_document.uri)) is None:
        return None
    offset = opened.positions.offset(given.position)
    if found := explain.hover(opened.document, offset, context.composer_context(opened)):
        is_plain = _wants_plain(client, "text_document.hover.content_format")
        contents = _markup(found.markdown, is_plain=is_plain)
        return types.Hover(contents, opened.positions.range(found.span))
    return None


@feature(types.TEXT_DOCUMENT_INLAY_HINT)
async def inlay_hints(
    given: types.InlayHintParams, client: Client, context: DocumentContext
) -> list[types.InlayHint]:
    if (opened := await context.analysed(client, given.text_document.uri)) is None:
        return []
    find = explain.lasting_hints if keeps_old_hints(client, opened) else explain.inlay_hints
    within = opened.positions.whole_lines(given.range)
    hints = find(opened.document, context.composer_context(opened), within)
    placed = [(opened.positions.position(hint.offset), hint) for hint in hints]
    return [
        types.InlayHint(
            position=position,
            label=hint.label,
            tooltip=_markup(hint.tooltip, is_plain=False) if hint.tooltip else None,
            padding_left=True,
        )
        for position, hint in placed
        if given.range.start.line <= position.line <= given.range.end.line
    ]


def complete_mention(mention: Mention, project: Path, files: list[str]) -> list[Completion]:
    """Complete an `@path` from the disk. Blocks."""
    try:
        if mention.lines is not None:
            text = to_text(read_start(project / os.path.expanduser(mention.path), _FILE_BYTES))
            return (
                []
                if "\0" in text
                else line_completions(mention, text.removesuffix("\n").split("\n"))
            )
        folder = mention.path[: mention.path.rfind("/") + 1]
        with os.scandir(project / os.path.expanduser(folder)) as entries:
            beside = [folder + e.name + "/" * e.is_dir() for e in islice(entries, MOST_FILES)]
    except (OSError, ValueError):
        beside = []  # it is half typed, or a part of a longer path
    return path_completions(mention, beside, files) if mention.lines is None else []


def walk(project: Path) -> list[str]:
    """List the files of a project that git cannot list."""
    found: list[str] = []
    for visited, (folder, folders, names) in enumerate(os.walk(project)):
        folders[:] = [name for name in folders if name[0] != "." and name != "node_modules"]
        found += (os.path.relpath(os.path.join(folder, name), project) for name in names)
        if len(found) + visited > MOST_FILES:
            break
    return found

"""Documents, and the standard LSP features of a composer."""

import logging
import re
from pathlib import Path

from lsprotocol import types

from kanna_ls import composer
from kanna_ls.model.errors import Refusal
from kanna_ls.server import diagnostics
from kanna_ls.server.client import Client
from kanna_ls.server.documents import Composer
from kanna_ls.server.freshness import list_commands
from kanna_ls.server.handlers.projects import list_models
from kanna_ls.server.notes import keeps_old_hints
from kanna_ls.server.routes import feature
from kanna_ls.server.wire import params

log = logging.getLogger(__name__)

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
}


def _markdown(text: str) -> types.MarkupContent:
    return types.MarkupContent(kind=types.MarkupKind.Markdown, value=text)


def _take_text(client: Client, opened: Composer, version: int) -> None:
    text = client.workspace.get_text_document(opened.uri).source
    opened.set_text(text, version, client.position_encoding)
    diagnostics.publish(client, opened.uri)


@feature(types.TEXT_DOCUMENT_DID_OPEN)
def did_open(client: Client, given: types.DidOpenTextDocumentParams) -> None:
    item = given.text_document
    if item.language_id != "kanna" and not item.uri.endswith(".kanna"):
        return
    opened = client.composers[item.uri] = Composer.at(client.core, item.uri, client.roots)
    _take_text(client, opened, item.version)
    if opened.project:
        client.offer_environment(opened.project)
        client.watch_commands(opened.project)
        client.tasks.start(_learn_commands(client, opened.uri, opened.project))


async def _learn_commands(client: Client, uri: str, project: str) -> None:
    is_first = client.core.services.catalog.cached(Path(project)) is None
    await list_commands(client, project)
    if is_first and (opened := client.composers.get(uri)) and "/" in opened.document.text:
        diagnostics.publish(client, uri)


@feature(types.TEXT_DOCUMENT_DID_CHANGE)
def did_change(client: Client, given: types.DidChangeTextDocumentParams) -> None:
    if opened := client.composers.get(given.text_document.uri):
        _take_text(client, opened, given.text_document.version)


@feature(types.TEXT_DOCUMENT_DID_CLOSE)
def did_close(client: Client, given: types.DidCloseTextDocumentParams) -> None:
    if client.composers.pop(given.text_document.uri, None):
        diagnostics.publish(client, given.text_document.uri)


@feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=TRIGGERS))
async def completion(client: Client, given: types.CompletionParams) -> types.CompletionList:
    items: list[types.CompletionItem] = []
    if opened := client.composers.get(given.text_document.uri):
        # As they are now: the text may change while we wait.
        document, positions = opened.document, opened.positions
        offset = positions.offset(given.position)
        await _prepare(client, opened, document.text[:offset])
        offers = composer.complete(document, offset, opened.surroundings(client.core))
        ranges = {span: positions.range(span) for span in {offer.span for offer in offers}}
        items = [_item(offer, rank, ranges[offer.span]) for rank, offer in enumerate(offers)]
    return types.CompletionList(is_incomplete=True, items=items)


async def _prepare(client: Client, opened: Composer, before: str) -> None:
    """Fetch what the word at the cursor may be completed from."""
    core, project = client.core, opened.project
    if project and (before.endswith("/") or core.services.catalog.cached(Path(project)) is None):
        await list_commands(client, project)
    if before.lower().endswith("model="):
        for name in set(core.services.providers.names()) - core.models.keys():
            core.models[name] = []
            try:
                await list_models(client, params.ProviderModels(name, project))
            except Refusal:
                log.info("No models to offer for %s", name)


def _item(offer: composer.Completion, rank: int, place: types.Range) -> types.CompletionItem:
    return types.CompletionItem(
        label=offer.label,
        kind=_KINDS[offer.kind],
        detail=offer.detail or None,
        documentation=_markdown(offer.documentation) if offer.documentation else None,
        sort_text=f"{rank:03}",
        filter_text=offer.filter_text,
        text_edit=types.TextEdit(range=place, new_text=offer.text),
    )


@feature(types.TEXT_DOCUMENT_HOVER)
def hover(client: Client, given: types.HoverParams) -> types.Hover | None:
    if (opened := client.composers.get(given.text_document.uri)) is None:
        return None
    offset = opened.positions.offset(given.position)
    if found := composer.hover(opened.document, offset, opened.surroundings(client.core)):
        return types.Hover(_for_hover(client, found.markdown), opened.positions.range(found.span))
    return None


def _for_hover(client: Client, markdown: str) -> types.MarkupContent:
    documents = client.client_capabilities.text_document
    formats = documents.hover.content_format if documents and documents.hover else None
    if formats and types.MarkupKind.Markdown not in formats:
        return types.MarkupContent(types.MarkupKind.PlainText, _MARKUP.sub(r"\1\2", markdown))
    return _markdown(markdown)


@feature(types.TEXT_DOCUMENT_INLAY_HINT)
def inlay_hints(client: Client, given: types.InlayHintParams) -> list[types.InlayHint]:
    if (opened := client.composers.get(given.text_document.uri)) is None:
        return []
    find = composer.lasting_hints if keeps_old_hints(client, opened) else composer.inlay_hints
    hints = find(opened.document, opened.surroundings(client.core))
    placed = [(opened.positions.position(hint.offset), hint.label) for hint in hints]
    return [
        types.InlayHint(position=position, label=label, padding_left=True)
        for position, label in placed
        if given.range.start.line <= position.line <= given.range.end.line
    ]

"""Code actions and lenses, and the commands of `.kanna` files."""

import os
from collections.abc import Iterator

from attrs import evolve
from lsprotocol import types

from kanna_ls import composer
from kanna_ls.model import actions
from kanna_ls.model.chat import Action, Entry, EntryKind
from kanna_ls.model.errors import Refusal
from kanna_ls.model.limits import one_line
from kanna_ls.model.popup import Popup
from kanna_ls.server import buttons, diagnostics, kanna_files, pages, popups, views
from kanna_ls.server.client import Client
from kanna_ls.server.documents import Composer
from kanna_ls.server.routes import command, feature, request
from kanna_ls.server.wire import params, results
from kanna_ls.syntax.words import Span

_REPLIES = 10
_QUICK_FIX = types.CodeActionKind.QuickFix


@feature(types.TEXT_DOCUMENT_CODE_ACTION)
def code_actions(client: Client, given: types.CodeActionParams) -> list[types.CodeAction]:
    offered = list(_finding_fixes(client, given))
    if opened := client.composers.get(given.text_document.uri):
        offered += _quick_fixes(client, opened, given.range)
        # Offered unasked, they would show a light bulb on every line.
        if opened.file and given.context.trigger_kind != types.CodeActionTriggerKind.Automatic:
            offered += [
                types.CodeAction(title=each.title, command=views.lsp_command(each))
                for each in buttons.at_lines(client.core, opened, given.range)
            ]
    only = tuple(given.context.only or ())
    return [each for each in offered if not only or (each.kind or "?").startswith(only)]


def _quick_fixes(
    client: Client, opened: Composer, lines: types.Range
) -> Iterator[types.CodeAction]:
    """Wherever the cursor is in the faulty message."""
    positions = opened.positions
    for fault in composer.diagnose(opened.document, opened.surroundings(client.core)):
        part = opened.document.part_at(fault.span.start)
        message = Span(part.block.start, part.block.end) if part else fault.span
        if fault.fix and positions.meets(message, lines):
            edit = types.TextEdit(range=positions.range(fault.fix.span), new_text=fault.fix.text)
            yield types.CodeAction(
                title=fault.fix.title,
                kind=_QUICK_FIX,
                diagnostics=[diagnostics.of_fault(fault, opened)],
                is_preferred=True,
                edit=types.WorkspaceEdit(changes={opened.uri: [edit]}),
            )


def _finding_fixes(client: Client, given: types.CodeActionParams) -> Iterator[types.CodeAction]:
    # The client's own copies have followed the user's edits. Not every client sends them back.
    sent = [each for each in given.context.diagnostics if each.source == diagnostics.SOURCE]
    here = [each for each in sent if isinstance(each.data, dict)] or [
        each
        for each in diagnostics.findings_in(client, given.text_document.uri)
        if given.range.start.line <= each.range.start.line <= given.range.end.line
    ]
    for finding in here:
        title = f"Fix in a new chat: {one_line(finding.message, 50)}"
        action = views.lsp_command(Action(title, actions.FIX_FINDING, finding.data or {}))
        yield types.CodeAction(title=title, kind=_QUICK_FIX, diagnostics=[finding], command=action)


@feature(types.TEXT_DOCUMENT_CODE_LENS)
def code_lenses(client: Client, given: types.CodeLensParams) -> list[types.CodeLens]:
    opened = client.composers.get(given.text_document.uri)
    if opened is None or opened.file is None:
        return []
    return [
        types.CodeLens(opened.positions.range(Span(at, at)), views.lsp_command(action))
        for at, action in buttons.lenses(client.core, opened)
    ]


@command(actions.SEND_BLOCK)
async def send_block(client: Client, given: params.FileSend) -> results.Done:
    opened = client.composers.get(given.uri)
    if opened is None or opened.file is None:
        raise Refusal("notFound", "That is no open .kanna file. Save it as one.", field="uri")
    message = await kanna_files.send_message(client, opened.file, opened.document, given.block)
    if message is None:
        popups.show(client, Popup("info", "The job is up to date with its line."))
    elif message.state in ("completed", "failed"):
        _show_replies(client, message)
    elif client.is_native:
        await pages.show_chat(client, client.core.store.chats.get(message.chat_id))
    return results.Done()


def _show_replies(client: Client, message: Entry) -> None:
    """`/cron` has acted at once, in a chat that the user is not looking at."""
    for reply in client.core.store.entries.after(message.chat_id, message.seq, _REPLIES):
        if reply.reply_to == message.id:
            popup = Popup(
                "info", reply.text, None, reply.chat_id, (actions.show_chat(reply.chat_id),)
            )
            if reply.kind is EntryKind.CRON_ARMED:
                # The headline, then what matters most: a status line has little room.
                text = " — ".join([reply.text.partition("\n")[0], *reply.warnings])
                popup = evolve(popup, text=text, level="warning" if reply.warnings else "info")
            elif reply.kind is EntryKind.CRON_ERROR:
                popup = evolve(popup, text=reply.cause or reply.text, level="error")
            popups.show(client, popup)


@request("kanna/file/apply")
async def apply(client: Client, given: params.FileApply) -> results.Applied:
    if not os.path.isabs(given.path) or "\0" in given.path:
        raise Refusal("invalid", "path must be absolute.", field="path")
    document = composer.Document(given.text, is_file=True)
    file = os.path.realpath(given.path)  # noqa: ASYNC240
    return await kanna_files.apply(client, file, document, dry_run=given.dry_run)

"""Code actions and lenses, and the commands of `.kanna` files."""

import os
from collections.abc import Iterator

from attrs import evolve
from lsprotocol import types

from kanna_ls.chats.chats import ChatPatch, Chats
from kanna_ls.composer.context import ComposerContext
from kanna_ls.composer.diagnostics import Fix, diagnostics_between
from kanna_ls.dispatch import Dispatcher
from kanna_ls.dispatch.chat_settings import ChatSettings
from kanna_ls.dispatch.choices import CommandChoices
from kanna_ls.jobs.files.reconcile import FileJobs
from kanna_ls.model import actions
from kanna_ls.model.chat import (
    Action,
    CronArmedEntry,
    CronErrorEntry,
    Entry,
    NoticeEntry,
    UserEntry,
)
from kanna_ls.model.errors import UserError
from kanna_ls.model.limits import PAGE_ITEMS, one_line
from kanna_ls.model.popup import Popup
from kanna_ls.projects.projects import Projects, resolve
from kanna_ls.server import popups
from kanna_ls.server.client import Client
from kanna_ls.server.codec import Encoded, to_json
from kanna_ls.server.documents import diagnostics
from kanna_ls.server.documents.context import DocumentContext
from kanna_ls.server.documents.file_actions import FileActions
from kanna_ls.server.documents.open_document import OpenDocument
from kanna_ls.server.handlers.chats import show_chat
from kanna_ls.server.markdown_pages import show_page
from kanna_ls.server.routes import command, feature, request
from kanna_ls.server.views.common import in_slices, lsp_command, mirror
from kanna_ls.server.wire import files as wire
from kanna_ls.server.wire.chats import ChatAnswer
from kanna_ls.server.wire.common import Done
from kanna_ls.server.wire.files import FileConfigure
from kanna_ls.store.store import Store
from kanna_ls.syntax.document import Document
from kanna_ls.syntax.words import Span

_REPLIES = 10
# A pop-up puts them on one line, so a longer reply opens as a page.
_POPUP_LINES = 2
_QUICK_FIX = types.CodeActionKind.QuickFix
_LITERALS = "text_document.code_action.code_action_literal_support"


@feature(types.TEXT_DOCUMENT_CODE_ACTION)
async def code_actions(
    given: types.CodeActionParams,
    client: Client,
    context: DocumentContext,
    file_actions: FileActions,
) -> list[types.CodeAction] | list[types.Command]:
    offered = list(_finding_fixes(client, given))
    if opened := await context.analysed(client, given.text_document.uri):
        offered += _quick_fixes(client, opened, context.composer_context(opened), given.range)
        # Offered unasked, they would show a light bulb on every line.
        if opened.file and given.context.trigger_kind != types.CodeActionTriggerKind.Automatic:
            offered += [
                types.CodeAction(title=each.title, command=lsp_command(each))
                for each in file_actions.at_lines(opened, given.range)
            ]
    only = tuple(given.context.only or ())
    offered = [each for each in offered if not only or (each.kind or "?").startswith(only)]
    return (
        [each.command for each in offered if each.command] if client.lacks(_LITERALS) else offered
    )


def _quick_fixes(
    client: Client, opened: OpenDocument, composing: ComposerContext, lines: types.Range
) -> Iterator[types.CodeAction]:
    """Yield the fixes of the message at the cursor, wherever in it the cursor is."""
    within = opened.positions.whole_lines(lines)
    for diagnostic in diagnostics_between(opened.document, composing, within):
        for fix in diagnostic.fixes:
            yield evolve(
                _as_action(client, opened, fix),
                diagnostics=[diagnostics.to_lsp(diagnostic, opened)],
                is_preferred=fix is diagnostic.fix,
            )


def _as_action(client: Client, opened: OpenDocument, fix: Fix) -> types.CodeAction:
    """Make a fix's code action. A client that takes only commands is later asked to edit."""
    if not client.lacks(_LITERALS):
        return types.CodeAction(fix.title, _QUICK_FIX, edit=_edit(opened, fix.span, fix.text))
    edit = wire.FileEdit(opened.uri, opened.version, fix.span.start, fix.span.end, fix.text)
    button = types.Command(title=fix.title, command=actions.EDIT_FILE, arguments=[edit])
    return types.CodeAction(fix.title, _QUICK_FIX, command=button)


def _edit(opened: OpenDocument, span: Span, text: str) -> types.WorkspaceEdit:
    edit = types.TextEdit(range=opened.positions.range(span), new_text=text)
    return types.WorkspaceEdit(changes={opened.uri: [edit]})


@command(actions.EDIT_FILE)
def edit_file(given: wire.FileEdit, client: Client) -> Done:
    opened = client.documents.get(given.uri)
    if not (opened and opened.version == given.version and 0 <= given.start <= given.end):
        raise UserError("notFound", "The text has changed. Ask for the fix again.", field="version")
    # Not awaited: an editor may hold the request until this command has been answered.
    client.tasks.start(
        _ask_to_edit(client, _edit(opened, Span(given.start, given.end), given.text))
    )
    return Done()


async def _ask_to_edit(client: Client, edit: types.WorkspaceEdit) -> None:
    answer = await client.ask(types.WORKSPACE_APPLY_EDIT, types.ApplyWorkspaceEditParams(edit))
    if not (answer and answer.get("applied")):
        popups.show(client, Popup("warning", "The editor did not take the fix."))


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
        action = lsp_command(Action(title, actions.FIX_FINDING, finding.data or {}))
        yield types.CodeAction(title=title, kind=_QUICK_FIX, diagnostics=[finding], command=action)
    for job_id in dict.fromkeys(finding.code for finding in here if finding.code):
        title = f"Dismiss the findings of {job_id}"
        action = lsp_command(Action(title, actions.DISMISS_FINDINGS, {"jobId": job_id}))
        yield types.CodeAction(title=title, command=action)


@feature(types.TEXT_DOCUMENT_CODE_LENS)
async def code_lenses(
    given: types.CodeLensParams, client: Client, context: DocumentContext, file_actions: FileActions
) -> list[types.CodeLens]:
    opened = await context.analysed(client, given.text_document.uri)
    if opened is None or opened.file is None:
        return []
    return [
        types.CodeLens(opened.positions.range(Span(at, at)), lsp_command(action))
        for at, action in file_actions.lenses(opened)
    ]


def _open_file(client: Client, uri: str) -> tuple[OpenDocument, str]:
    opened = client.documents.get(uri)
    if opened is None or opened.file is None:
        raise UserError("notFound", "That is no open .kanna file. Save it as one.", field="uri")
    return opened, opened.file


@command(actions.SEND_BLOCK)
async def send_block(
    given: wire.FileSend,
    client: Client,
    store: Store,
    context: DocumentContext,
    file_jobs: FileJobs,
    dispatcher: Dispatcher,
) -> Done:
    opened, file = _open_file(client, given.uri)
    project = context.project_of_file(file, client.roots)
    message = await file_jobs.send(
        file, project, opened.document, given.block, client.environment, dispatcher.send
    )
    if message is None:
        popups.show(client, Popup("info", "The job is up to date with its line."))
    elif message.state in ("completed", "failed"):
        await _show_replies(client, store, message)
    elif client.is_native:
        await show_chat(client, store, store.chats.get(message.chat_id))
    return Done()


async def _show_replies(client: Client, store: Store, message: UserEntry) -> None:
    """Show the replies to a command, since the user is not looking at its chat."""
    for reply in store.entries.after(message.chat_id, message.seq, _REPLIES):
        if reply.reply_to != message.id:
            continue
        if not isinstance(reply, NoticeEntry) or reply.text.count("\n") < _POPUP_LINES:
            popups.show(client, _popup_of(reply))
        elif client.is_native:
            await show_chat(client, store, store.chats.get(reply.chat_id))
        else:
            await show_page(client, message.text, reply.text, ".md" if reply.markdown else ".txt")


def _popup_of(reply: Entry) -> Popup:
    popup = Popup("info", reply.text, None, reply.chat_id, (actions.show_chat(reply.chat_id),))
    if isinstance(reply, CronArmedEntry):
        # The headline, then what matters most: a status line has little room.
        text = " — ".join([reply.text.partition("\n")[0], *reply.warnings])
        return evolve(popup, text=text, level="warning" if reply.warnings else "info")
    if isinstance(reply, CronErrorEntry):
        return evolve(popup, text=reply.cause, level="error")
    return popup


@request("kanna/file/apply")
async def apply(
    given: wire.FileApply, client: Client, store: Store, context: DocumentContext, jobs: FileJobs
) -> wire.Applied | Encoded:
    if not os.path.isabs(given.path) or "\0" in given.path:
        raise UserError("invalid", "path must be absolute.", field="path")
    file = os.path.realpath(given.path)  # noqa: ASYNC240
    named = given.project
    project = context.project_of_file(file, client.roots) if named is None else resolve(named)
    client.offer_environment(project)  # a dry run's warnings are about this client's keys
    document = Document(given.text, is_file=True)
    applied = await jobs.apply(file, project, document, client.environment, dry_run=given.dry_run)
    chat_id = chat.id if (chat := store.chats.of_file(file, project)) else None
    changes = await in_slices(lambda each: mirror(wire.FileChange, each), applied)
    if len(changes) <= PAGE_ITEMS:
        return wire.Applied(chat_id, changes, project)
    encoded = ",".join(await in_slices(to_json, changes))
    opening = to_json({"chatId": chat_id, "project": project})[:-1]
    return Encoded([f'{opening},"changes":[{encoded}]}}'.encode()])


@command(actions.CHOOSE)
def choose(given: ChatAnswer, client: Client, file_actions: FileActions) -> Done:
    file_actions.remember(given.entry_id, given.answers)
    popups.show(client, Popup("info", "The code actions now have the next part of the question."))
    return Done()


@command(actions.CONFIGURE)
async def configure(
    given: FileConfigure,
    client: Client,
    projects: Projects,
    chats: Chats,
    settings: ChatSettings,
    choices: CommandChoices,
) -> Done:
    opened, file = _open_file(client, given.uri)
    project, title = resolve(opened.project or ""), os.path.basename(file)
    chat = await chats.create(project, client.environment, title=title, file=file)
    patch = mirror(ChatPatch, given)
    if patch != ChatPatch():
        chat = settings.update(chat.id, patch)
        model, effort = chat.model or "the default model", chat.effort or "the default"
        text = f"The chat uses {chat.provider}, {model}, {effort} effort and “{chat.permissions}”."
    else:
        environment = await projects.environment_for(project, client.environment)
        await choices.list_models(chat.provider, environment)
        text = "The code actions now offer them. For another model, send /model NAME."
    popups.show(client, Popup("info", text))
    return Done()

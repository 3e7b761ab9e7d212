"""The commands behind code actions that stand in for a menu or a form."""

import os

from kanna_ls.agents.interface import AgentError
from kanna_ls.chats.chats import ChatPatch, Chats
from kanna_ls.dispatch.dispatcher import Dispatcher
from kanna_ls.model import actions
from kanna_ls.model.errors import UserError
from kanna_ls.model.popup import Popup
from kanna_ls.projects.projects import Projects, resolve
from kanna_ls.server import popups
from kanna_ls.server.client import Client
from kanna_ls.server.documents.context import DocumentContext
from kanna_ls.server.documents.file_actions import FileActions
from kanna_ls.server.routes import command
from kanna_ls.server.wire.chats import ChatAnswer
from kanna_ls.server.wire.code_action_menus import FileConfigure
from kanna_ls.server.wire.common import Done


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
    dispatcher: Dispatcher,
    context: DocumentContext,
) -> Done:
    opened = client.documents.get(given.uri)
    if opened is None or opened.file is None or opened.project is None:
        raise UserError("notFound", "That is no open .kanna file. Save it as one.", field="uri")
    project, title = resolve(opened.project), os.path.basename(opened.file)
    chat = await chats.create(project, client.environment, title=title, file=opened.file)
    patch = ChatPatch(
        provider=given.provider,
        model=given.model,
        effort=given.effort,
        permissions=given.permissions,
    )
    if patch != ChatPatch():
        chat = dispatcher.update_chat(chat.id, patch)
        model, effort = chat.model or "the default model", chat.effort or "the default"
        text = f"The chat uses {chat.provider}, {model}, {effort} effort and “{chat.permissions}”."
    else:
        environment = await projects.environment_for(project, client.environment)
        try:
            await context.list_models(chat.provider, environment)
        except AgentError as error:
            raise UserError("unavailable", str(error)) from error
        text = "The code actions now offer them. For another model, write /model NAME."
    popups.show(client, Popup("info", text))
    return Done()

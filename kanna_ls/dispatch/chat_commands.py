"""Carrying out `/model`, `/undo` and the other chat commands, which need no turn.

Only a message that a client sends gets here. What an agent says, a job's instruction and an
issue's text are prompts, in which `/permissions` is a word like any other.
"""

from collections.abc import Callable, Mapping

from attrs import evolve, frozen

from kanna_ls.agents.registry import Providers
from kanna_ls.catalog.listing import Listing
from kanna_ls.changes.service import Changes
from kanna_ls.chats.chats import ChatPatch
from kanna_ls.dispatch import replies
from kanna_ls.dispatch.chat_settings import ChatSettings
from kanna_ls.dispatch.choices import CommandChoices
from kanna_ls.dispatch.command_log import CommandLog
from kanna_ls.jobs.results import messages as job_messages
from kanna_ls.jobs.service import Jobs
from kanna_ls.model.change import Change, ChangeState
from kanna_ls.model.chat import Chat, ChatStatus, NoticeEntry, UserEntry
from kanna_ls.model.errors import UserError
from kanna_ls.model.turn import Permissions
from kanna_ls.projects.projects import Projects
from kanna_ls.store.store import Store
from kanna_ls.syntax.chat_commands import DEFAULT, ChatCommandLine, Choices, check_argument
from kanna_ls.syntax.messages import usage_words


@frozen
class ChatCommands:
    _store: Store
    _projects: Projects
    _providers: Providers
    _changes: Changes
    _log: CommandLog
    _jobs: Jobs
    _settings: ChatSettings
    _choices: CommandChoices

    async def run(
        self,
        message: UserEntry,
        line: ChatCommandLine,
        commands: Listing,
        environment: Mapping[str, str],
    ) -> UserEntry:
        """Carry out a command, and store it with its reply. One that is refused stores nothing."""
        chat = self._store.chats.get(message.chat_id)
        environment = await self._projects.environment_for(chat.project, environment)
        self._providers.look_on_path(environment)
        choices = self._choices.of(line.name, chat, commands)
        if error := check_argument(line, choices):
            fix = error.fix and f"/{line.name} {error.fix}"
            raise UserError("invalid", f"{error.message}.", field="text", fix=fix)
        value = choices.find(line.argument.text) or line.argument.text
        if line.sets:
            remark = await self._doubt(line.name, value, choices, environment)
            return await self._record(message, lambda: self._set(chat.id, line.name, value, remark))
        match line.name:
            case "help" if value:
                command = next(each for each in commands.offered if each.name == value)
                reply = replies.help_on(chat, command)
            case "help":
                reply = replies.help_page(chat, commands)
            case "cost":
                reply = self._cost(chat)
            case "diff":
                reply = await self._diff(chat, value)
            case "undo":
                undone = await self._changes.revert(self._to_undo(chat, value).id)
                reply = replies.undone(chat, undone)
            case name:
                reply = await self._show(chat, name, environment)
        return await self._record(message, lambda: reply)

    async def _record(self, message: UserEntry, answer: Callable[[], NoticeEntry]) -> UserEntry:
        def write() -> UserEntry:
            stored = self._log.record(message)
            self._log.reply(stored, answer())
            return stored

        # It waits out a lock here, since the request would be tried again, and undo twice.
        return await self._store.write(write)

    async def _show(self, chat: Chat, name: str, environment: Mapping[str, str]) -> NoticeEntry:
        remark = None
        if name == "model" and not self._choices.models.get(chat.provider):
            try:
                await self._choices.list_models(chat.provider, environment)
            except UserError as error:
                remark = f"Its models cannot be listed, but /model NAME sets any. {error.message}"
        choices = self._choices.of(name, chat, Listing())
        if name == "effort" and len(choices.values) == 1:
            remark = f"{chat.provider} takes no other."
        if name == "provider":
            missing = {
                each: await self._providers.get(each).missing(environment) or ""
                for each in self._providers.offered(environment)
            }
            choices = evolve(choices, values=missing)
        return replies.setting(chat, name, choices, remark)

    async def _doubt(
        self, name: str, value: str, choices: Choices, environment: Mapping[str, str]
    ) -> str | None:
        """Say why the next turn may fail with this value."""
        if name == "provider":
            return await self._providers.get(value).missing(environment)
        if name == "model" and len(choices.values) > 1 and value not in choices.values:
            return "It is not among those that /model lists, so the next turn may fail."
        return None

    def _set(self, chat_id: str, name: str, value: str, remark: str | None) -> NoticeEntry:
        given = "" if value == DEFAULT else value
        patch = ChatPatch(
            provider=value if name == "provider" else None,
            model=given if name == "model" else None,
            effort=given if name == "effort" else None,
            permissions=Permissions(value) if name == "permissions" else None,
        )
        chat = self._settings.update(chat_id, patch)
        return replies.setting_changed(chat, name, self._choices.of(name, chat, Listing()), remark)

    def _cost(self, chat: Chat) -> NoticeEntry:
        jobs = [
            f"{job.id} ({job_messages.title(job)}): {usage_words(job.stats.spend.total)}"
            for job in (*self._jobs.select(chat.id), *self._store.jobs.ended_of_chat(chat.id))
            if job.stats.spend.total.tokens
        ]
        return replies.cost(chat, self._store.turns.usage(chat.id), jobs)

    async def _diff(self, chat: Chat, change_id: str) -> NoticeEntry:
        own = self._choices.changes(chat)
        if not (change_id or own):
            text = "This chat has changed no file. kanna-ls changes lists what others have."
            return NoticeEntry(chat.id, text)
        change, reading = await self._changes.read(change_id or own[0].id, None)
        return replies.diff(chat, change, reading.diff, [it for it in own if it.id != change.id])

    def _to_undo(self, chat: Chat, change_id: str) -> Change:
        if change_id:
            return self._store.changes.get(change_id)
        if chat.status is not ChatStatus.IDLE:
            text = "A turn is running, and its edits are no change yet. Stop it, and then /undo."
            raise UserError("busy", text)
        for change in self._choices.changes(chat):
            if change.state is ChangeState.APPLIED:
                return change
            if change.state is ChangeState.OPEN:
                text = f"{change.id} is not in your files: it awaits your review, or Discard."
                raise UserError("invalid", text)
        raise UserError("notFound", "This chat has no change to undo.")

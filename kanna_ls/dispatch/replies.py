"""What the chat commands answer."""

from collections.abc import Sequence

from kanna_ls.catalog.listing import Listing
from kanna_ls.changes import messages
from kanna_ls.chats.markdown import escaped, fenced
from kanna_ls.model import actions
from kanna_ls.model.change import Change
from kanna_ls.model.chat import Action, Chat, ChatStatus, NoticeEntry
from kanna_ls.model.command import Command
from kanna_ls.model.limits import one_line
from kanna_ls.model.turn import Usage
from kanna_ls.syntax.chat_commands import Choices
from kanna_ls.syntax.messages import plural, usage_words
from kanna_ls.syntax.usage import CRON_HELP

LISTED = 20
MOST_BUTTONS = 8
DIFF_CHARS = 20_000
EARLIER_CHANGES = 5


def _first(lines: Sequence[str], way_on: str) -> list[str]:
    rest = len(lines) - LISTED
    return [*lines[:LISTED], f"and {rest:,} more, {way_on}"] if rest > 0 else list(lines)


def _usage(command: Command, limit: int = 80) -> str:
    hint = one_line(command.argument_hint or "")
    return f"{f'/{command.name} {hint}'.rstrip()}: {one_line(command.description, limit)}"


def help_page(chat: Chat, commands: Listing) -> NoticeEntry:
    lines = [_usage(each) for each in commands.offered if each.kind == "builtin"]
    if own := [_usage(each) for each in commands.offered if each.kind != "builtin"]:
        lines += ["", "Your skills and commands", *_first(own, "which / offers as you type")]
    tips = "@PATH in a message attaches that file. /help cron shows how to write a job."
    return NoticeEntry(chat.id, "\n".join(["Commands", *lines, "", tips]))


def help_on(chat: Chat, command: Command) -> NoticeEntry:
    if command.name == "cron":
        return NoticeEntry(chat.id, CRON_HELP, markdown=True)
    place = f"\nIt is in {command.path}" if command.path else ""
    return NoticeEntry(chat.id, _usage(command, 2_000) + place)


def _value(value: str, choices: Choices) -> str:
    meaning = one_line(choices.values.get(value, ""), 200)
    return f"{value} ({meaning})" if meaning else value


def setting(chat: Chat, name: str, choices: Choices, remark: str | None) -> NoticeEntry:
    """Show a setting's value, and a line and a button for each of the others."""
    others = [each for each in choices.values if each != choices.current]
    lines = [f"/{name} {_value(each, choices)}" for each in others]
    parts = [_now(chat, name, choices), *_first(lines, f"which /{name} offers as you type"), remark]
    buttons = [actions.send(each, chat.id, f"/{name} {each}") for each in others]
    return NoticeEntry(
        chat.id,
        "\n".join(filter(None, parts)),
        actions=tuple(buttons) if len(buttons) <= MOST_BUTTONS else (),
    )


def _now(chat: Chat, name: str, choices: Choices) -> str:
    where = f", on {chat.provider}" if name == "model" else ""
    now = f"{name.capitalize()}: {_value(choices.current or '', choices)}{where}."
    if name == "permissions" and chat.active_permissions:
        return f"{now} The running turn keeps {chat.active_permissions}."
    return now


def setting_changed(chat: Chat, name: str, choices: Choices, remark: str | None) -> NoticeEntry:
    waits = name != "permissions" and chat.status is not ChatStatus.IDLE
    parts = [_now(chat, name, choices), "It counts from the next turn." * waits, remark]
    return NoticeEntry(chat.id, " ".join(filter(None, parts)))


def cost(chat: Chat, turns: Sequence[tuple[int, Usage]], jobs: Sequence[str]) -> NoticeEntry:
    """Say what a chat has used. `turns` are counts with their usage, apart by having a cost."""
    count, total = sum(n for n, _ in turns), sum((usage for _, usage in turns), Usage())
    if total.tokens:
        parts = f"{total.input_tokens:,} in, counting cached ones, and {total.output_tokens:,} out"
        lines = [f"This chat has used {usage_words(total)} in {plural(count, 'turn')} ({parts})."]
    else:
        lines = ["This chat has used no tokens."]
    if unpriced := sum(usage.tokens for _, usage in turns if usage.cost is None):
        which = "them" if total.cost is None else usage_words(Usage(unpriced))
        lines.append(f"The provider told no cost for {which}.")
    if chat.status is not ChatStatus.IDLE:
        lines.append("The running turn counts once it has ended.")
    if window := chat.context_window:
        share = f"{chat.context_used / window:.0%} of {usage_words(Usage(window))}"
        lines.append(f"The context holds {share}.")
    if jobs:
        lines += ["Its jobs, in whichever chat they ran:", *_first(jobs, "in kanna-ls jobs")]
    return NoticeEntry(chat.id, "\n".join(lines))


def diff(chat: Chat, change: Change, text: str, others: Sequence[Change]) -> NoticeEntry:
    parts = [escaped(f"{messages.headline(change)} ({change.id})")]
    parts += map(escaped, messages.warnings(change))
    if len(text) > DIFF_CHARS:
        start = text[:DIFF_CHARS].rpartition("\n")[0]
        parts += [fenced(start, "diff"), f"For the rest: `kanna-ls changes show {change.id}`"]
    else:
        parts.append(fenced(text, "diff"))
    if others:
        lines = (
            f"- `/diff {it.id}`: {escaped(messages.title(it))}" for it in others[:EARLIER_CHANGES]
        )
        parts += ["Also from this chat:", "\n".join(lines)]
    review = Action("Review", messages.SHOW, {"changeId": change.id})
    return NoticeEntry(chat.id, "\n\n".join(parts), markdown=True, actions=(review,))


def undone(chat: Chat, change: Change) -> NoticeEntry:
    files = messages.some_paths([file.path for file in change.diff_stat.files])
    yours = "" if change.isolation else ", with any edits of yours during that turn"
    text = f"Undid {change.id} in {files}{yours}. Apply brings it back."
    apply = Action("Apply", messages.APPLY, {"changeId": change.id})
    return NoticeEntry(chat.id, "\n".join([text, *change.notes]), actions=(apply,))

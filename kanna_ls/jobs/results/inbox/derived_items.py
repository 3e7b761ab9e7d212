"""The items for open questions and open changes.

Those are stored already, so their items are read off them and can never be out of step.
"""

from collections import defaultdict
from collections.abc import Iterable

from kanna_ls.changes import messages as change_messages
from kanna_ls.model.change import Change, ChangeState
from kanna_ls.model.chat import Chat, ChatStatus, QuestionEntry, UserEntry
from kanna_ls.model.inbox import InboxItem, InboxKind
from kanna_ls.model.limits import one_line
from kanna_ls.model.task import task_id
from kanna_ls.store.store import Store

QUESTION_CHARS = 160


def questions(store: Store) -> list[InboxItem]:
    """Make an item for each chat whose turn waits for an answer, and for each text to approve."""
    of_jobs = []
    by_chat: defaultdict[str, list[QuestionEntry]] = defaultdict(list)
    for entry in store.entries.unfinished():
        if isinstance(entry, QuestionEntry) and entry.question.job_id:
            of_jobs.append(_of_text(store, entry))
        elif isinstance(entry, QuestionEntry):
            by_chat[entry.chat_id].append(entry)
    chats = filter(None, map(store.chats.find, by_chat))
    waiting = (chat for chat in chats if chat.status is ChatStatus.WAITING)
    return [
        *(_of_questions(store, chat, by_chat[chat.id]) for chat in waiting),
        *filter(None, of_jobs),
    ]


def _of_text(store: Store, entry: QuestionEntry) -> InboxItem | None:
    """It has the whole text, and no `entry_id`: a list may cut it short, so it has no Approve."""
    if not (chat := store.chats.find(entry.chat_id)):
        return None
    place, text = (chat.project, chat.id, entry.question.job_id), entry.question.items[0].text
    return InboxItem(f"inbox-{entry.id}", InboxKind.QUESTION, *place, entry.at, entry.at, text)


def _of_questions(store: Store, chat: Chat, asked: list[QuestionEntry]) -> InboxItem:
    # A question about trust that no turn has asked can stay open beside the one that counts.
    asked = [each for each in asked if each.reply_to] or asked
    first = asked[0]
    message = store.entries.find(first.reply_to or "")
    job_id = message.job_id if isinstance(message, UserEntry) else None
    job = store.jobs.find(job_id) if job_id else None
    run = next((it for it in store.runs.under_way() if it.subject and it.chat_id == chat.id), None)
    return InboxItem(
        f"inbox-{first.id}",
        InboxKind.QUESTION,
        chat.project,
        chat.id,
        job_id,
        first.at,
        asked[-1].at,
        one_line(first.text, QUESTION_CHARS),
        len(asked),
        run_id=run.id if run else job.stats.open_run_id if job else None,
        subject=run.subject if run else "",
        entry_id=first.id,
    )


def changes(store: Store) -> list[InboxItem]:
    """Make an item for each series that has open changes."""
    by_item: defaultdict[str, list[Change]] = defaultdict(list)
    for change in store.changes.open():
        by_item[_item_id(change)].append(change)
    return [*map(_of_changes, by_item.values())]


def after_change(store: Store, items: Iterable[InboxItem], saved: Change) -> list[InboxItem]:
    """Return the items of changes, with only that of this change's series made anew."""
    if job_id := saved.origin.job_id:
        still_open = store.changes.of_job(job_id, ChangeState.OPEN, _subject(saved))
    else:
        still_open = [saved] if saved.state is ChangeState.OPEN else []
    item_id = _item_id(saved)
    others = [item for item in items if item.id != item_id]
    return [*others, _of_changes(still_open)] if still_open else others


def _item_id(change: Change) -> str:
    return f"inbox-change-{task_id(change.origin.job_id or change.id, _subject(change))}"


def _subject(change: Change) -> str:
    return change.isolation.subject if change.isolation else ""


def _of_changes(oldest_first: list[Change]) -> InboxItem:
    # A failed run's change is offered too, but the finished one is what to read first.
    change = max(oldest_first, key=lambda each: (not each.run_result.failed, each.created_at))
    check = change_messages.status_text(change)
    marks = [check, change_messages.size(change), "no longer merges" if change.conflicts else None]
    marks += [change_messages.publication(change), change_messages.not_published(change)]
    return InboxItem(
        _item_id(change),
        InboxKind.CHANGE,
        change.project,
        change.origin.chat_id,
        change.origin.job_id,
        oldest_first[0].created_at,
        oldest_first[-1].created_at,
        " · ".join(filter(None, marks)),
        len(oldest_first),
        run_id=change.origin.run_id,
        change_id=change.id,
        subject=_subject(change),
    )

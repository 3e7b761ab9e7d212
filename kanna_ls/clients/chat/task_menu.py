"""The list of tasks, and going from one review to the next."""

from functools import partial

from attrs import evolve

from kanna_ls.changes import messages as change_messages
from kanna_ls.clients.chat.menus import Menu, Row, action_rows, review
from kanna_ls.clients.chat.session import ChatSession
from kanna_ls.model.limits import PAGE_ITEMS, one_line
from kanna_ls.model.task import TaskState
from kanna_ls.server.wire.tasks import Task, TaskPage

# After one of these, a change no longer waits for the user.
_SETTLING = (change_messages.APPLY, change_messages.DISCARD, change_messages.UPDATE)


async def task_menu(session: ChatSession, before: str | None = None) -> Menu | None:
    page = await session.request(
        "kanna/task/list", TaskPage, project=session.project, before=before, limit=PAGE_ITEMS
    )
    if not page.tasks:
        session.transcript.show_local("This project has no tasks. `/task TEXT` starts one.")
        return None
    rows = [
        Row(f"{it.state:8} {one_line(it.title, 40)}", _facts(it), partial(_open, session, it))
        for it in page.tasks
    ]
    if page.cursor:
        rows.append(Row("More tasks", "", partial(task_menu, session, page.cursor)))
    return Menu(f"Tasks: {page.summary}. Type to filter.", rows, lambda _: task_menu(session))


def _facts(task: Task) -> str:
    cost = task.usage.text if task.usage else None
    return " · ".join(filter(None, [task.verdict, task.detail, cost]))


async def _open(session: ChatSession, task: Task) -> Menu | None:
    back = Row("All tasks", "", partial(task_menu, session))
    if task.change_id:
        await review(session, task.change_id)
        # The review has measured it against today's base, which may have altered its actions.
        waiting = await _to_review(session)
        task = next((it for it in waiting if it.id == task.id), task)
    else:
        session.transcript.show_local(f"{task.title}\n{_facts(task) or task.state}", "")
        waiting = []
    place = next((n for n, it in enumerate(waiting) if it.id == task.id), None)
    rows = []
    if place is not None and len(waiting) > 1:
        # First, so that Enter alone never applies anything.
        following = waiting[(place + 1) % len(waiting)]
        rows.append(Row("Next review", following.title, partial(_open, session, following)))
    for action in task.actions:
        [row] = action_rows(session, [(action, "")])
        if place is not None and action.command in _SETTLING:
            row = _then_next(session, row, task, place)
        rows += [row] * (action.command != change_messages.SHOW)
    count = "" if place is None else f" ({place + 1} of {len(waiting)} to review)"
    return Menu(task.title + count, [*rows, back])


def _then_next(session: ChatSession, row: Row, task: Task, place: int) -> Row:
    """Have a row lead on to the next review, after any question that it asks."""

    async def act() -> Menu | None:
        if question := await row.act():
            question.rows = [_then_next(session, it, task, place) for it in question.rows]
            return question
        others = [it for it in await _to_review(session) if it.id != task.id]
        return await (_open(session, others[place % len(others)]) if others else task_menu(session))

    return evolve(row, act=act)


async def _to_review(session: ChatSession) -> list[Task]:
    which = {"project": session.project, "state": TaskState.REVIEW}
    pages = session.pages("kanna/task/list", TaskPage, **which)
    return [task async for page in pages for task in page.tasks]

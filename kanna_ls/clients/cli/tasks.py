"""`tasks`, which lists tasks and acts on them."""

import textwrap
from collections.abc import Iterator

import click

from kanna_ls.clients import options
from kanna_ls.clients.cli.inbox import press
from kanna_ls.clients.client import connect, request
from kanna_ls.clients.conversion import to_json
from kanna_ls.clients.output import remark, say, short_path
from kanna_ls.clients.tables import laid_out, terminal_width, wrapped
from kanna_ls.model.limits import PAGE_ITEMS, one_line
from kanna_ls.model.task import TaskState
from kanna_ls.server.wire.tasks import OneTask, Task, TaskPage


@options.listing
@click.option(
    "--state", type=click.Choice(TaskState, case_sensitive=False), help="Only those in this state."
)
@click.option("--job", metavar="ID", help="Only the items of this backlog.")
@click.option(
    "--limit",
    type=click.IntRange(1, PAGE_ITEMS),
    metavar="N",
    help="The first N of each state. Default: 10, and all with --state or --json.",
)
@options.project_filter
@options.as_json
def tasks(
    state: str | None, job: str | None, limit: int | None, project: str | None, as_json: bool
) -> None:
    """List tasks and the items of backlogs by state, or act on one."""
    limit = limit or (PAGE_ITEMS if state or as_json else 10)
    with connect(project or options.here()) as client:
        pages = {
            each: client.request(
                "kanna/task/list", TaskPage, project=project, jobId=job, state=each, limit=limit
            )
            for each in ([state] if state else TaskState)
        }
    last = [*pages.values()][-1]
    found = [each for page in pages.values() for each in page.tasks]
    if as_json:
        say(to_json(TaskPage(found, None, last.counts, last.summary)))
    elif not found:
        remark("None is in that state." if state else "No tasks. Start one: kanna-ls task TEXT")
    else:
        say("\n".join([wrapped(last.summary, terminal_width()), *_lines(pages, found)]))
        remark("\nAct with: kanna-ls tasks do ID ACTION")


def _lines(pages: dict[str, TaskPage], found: list[Task]) -> Iterator[str]:
    """Yield a heading for each state, with its actions, and a line for each of its tasks."""
    has_projects = len({each.project for each in found}) > 1
    cells = [
        [
            each.id,
            each.verdict or "",
            each.usage.text if each.usage else "",
            short_path(each.project) * has_projects,
            " · ".join(filter(None, [one_line(each.title, 60), each.detail])),
        ]
        for each in found
    ]
    columns = [column for column in zip(*cells, strict=True) if any(column)]
    width = terminal_width()
    rows = iter(laid_out([*zip(*columns, strict=True)], width - 2))
    for state, page in pages.items():
        if not page.tasks:
            continue
        count = next(each.count for each in page.counts if each.state == state)
        titles = dict.fromkeys(action.title for each in page.tasks for action in each.actions)
        buttons = " ".join(f"[{title}]" for title in titles)
        yield "\n" + wrapped(f"{state} ({count:,})  {buttons}".rstrip(), width)
        yield from (textwrap.indent(next(rows), "  ") for _ in page.tasks)
        if (more := count - len(page.tasks)) > 0:
            yield f"  and {more:,} more: kanna-ls tasks --state {state}"


@tasks.command()
@click.argument("task_id", metavar="ID")
@click.argument("words", metavar="ACTION", nargs=-1, required=True)
@options.yes
def do(task_id: str, words: tuple[str, ...], yes: bool) -> None:
    """Press one of a task's buttons. ACTION is its title, or a unique start of that."""
    found = request("kanna/task/get", OneTask, taskId=task_id).task
    press(found.title, found.actions, " ".join(words), yes=yes)

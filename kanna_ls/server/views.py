"""Core types as the wire has them."""

from datetime import datetime

from lsprotocol import types

from kanna_ls.jobs import cards, traits, wording
from kanna_ls.jobs.clock import zone_named
from kanna_ls.model.chat import Action, Chat, Entry, Question, ToolUse
from kanna_ls.model.command import Command
from kanna_ls.model.job import Job, Run
from kanna_ls.model.turn import Origin, Usage
from kanna_ls.server.wire import objects
from kanna_ls.syntax.wording import usage_words


def _time(at: datetime | None) -> str | None:
    return at.isoformat() if at else None


def actions(buttons: tuple[Action, ...]) -> list[objects.Action]:
    return [objects.Action(each.title, each.command, [each.argument]) for each in buttons]


def lsp_command(action: Action) -> types.Command:
    return types.Command(title=action.title, command=action.command, arguments=[action.argument])


def usage(used: Usage) -> objects.Usage:
    return objects.Usage(used.input_tokens, used.output_tokens, used.cost, usage_words(used))


def chat(it: Chat) -> objects.Chat:
    return objects.Chat(
        id=it.id,
        project=it.project,
        title=it.title or "New chat",
        provider=it.provider,
        model=it.model,
        permissions=it.permissions.value,
        status=it.status.value,
        archived=it.archived,
        unread=it.unread,
        has_active_job=it.has_active_job,
        context=objects.Context(it.context_used, it.context_window),
        job_id=it.job_id,
        created_at=it.created_at.isoformat(),
        updated_at=it.updated_at.isoformat(),
    )


def _tool(it: ToolUse) -> objects.Tool:
    return objects.Tool(it.name, it.title, it.status, it.input, it.output, it.diff, list(it.paths))


def _question(it: Question) -> objects.Question:
    items = [
        objects.QuestionItem(
            id=item.id,
            header=item.header,
            text=item.text,
            choices=[objects.Choice(each.label, each.description) for each in item.choices],
            multi_select=item.multi_select,
            free_text=item.free_text,
        )
        for item in it.items
    ]
    return objects.Question(it.type, it.state, items, it.answers, it.diff)


def entry(it: Entry) -> objects.Entry:
    return objects.Entry(
        id=it.id,
        seq=it.seq,
        kind=it.kind.value,
        at=it.at.isoformat(),
        text=it.text,
        format="markdown" if it.markdown else "plain",
        actions=actions(it.actions),
        type=it.question.type if it.question else None,
        state=it.question.state if it.question else it.state,
        origin=it.origin and ("run" if it.origin is Origin.RUN else "user"),
        reply_to=it.reply_to,
        note=it.note,
        usage=usage(it.usage) if it.usage else None,
        tool=_tool(it.tool) if it.tool else None,
        question=_question(it.question) if it.question else None,
        summary=it.summary,
        job_id=it.job_id,
        run_id=it.run_id,
        count=it.count,
        attention=it.attention,
        warnings=list(it.warnings) or None,
        line=it.line,
        cause=it.cause,
        fix=it.fix,
    )


def run(it: Run) -> objects.Run:
    return objects.Run(
        id=it.id,
        job_id=it.job_id,
        chat_id=it.chat_id,
        scheduled_at=it.scheduled_at.isoformat(),
        started_at=_time(it.started_at),
        finished_at=_time(it.finished_at),
        status=it.status.value,
        reason=it.reason,
        count=it.count,
        summary=it.summary,
        attention=it.attention,
        late=it.late,
        usage=usage(it.usage),
    )


def job(it: Job, now: datetime) -> objects.Job:
    daily = traits.spend_per_day(it, now)
    return objects.Job(
        id=it.id,
        chat_id=it.chat_id,
        project=it.project,
        kind=it.kind.value,
        source=it.kind.source.value,
        title=wording.title(it),
        instruction=it.spec.instruction,
        mode=it.spec.mode.value,
        schedule=it.spec.schedule,
        description=wording.description(it),
        timezone=it.timezone,
        options=dict(it.spec.options),
        permissions=traits.permissions_of(it).value,
        paused=it.paused,
        paused_reason=it.paused_reason,
        next_fire=_time(it.next_fire and it.next_fire.astimezone(zone_named(it.timezone))),
        last_run=run(it.last_run) if it.last_run else None,
        spend=objects.Spend(
            today=usage(traits.spent_today(it, now)),
            total=usage(it.spend.total),
            per_day=usage(daily) if daily else None,
            text=wording.spend(it, now),
        ),
        edit_line=wording.edit_line(it),
        actions=actions(cards.controls(it)),
    )


def command(it: Command) -> objects.Command:
    return objects.Command(it.name, it.description, it.argument_hint, it.source, it.available)

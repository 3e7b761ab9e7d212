"""Entries as the wire has them: one flat object for every kind."""

from typing import assert_never

from attrs import evolve

from kanna_ls.model import chat as model
from kanna_ls.server.views.common import actions, usage
from kanna_ls.server.wire import chats as wire


def _tool(it: model.ToolUse) -> wire.Tool:
    return wire.Tool(it.name, it.title, it.status, it.input, it.output, it.diff, list(it.paths))


def _question(it: model.Question) -> wire.Question:
    items = [
        wire.QuestionItem(
            id=item.id,
            header=item.header,
            text=item.text,
            choices=[wire.Choice(each.label, each.description) for each in item.choices],
            multi_select=item.multi_select,
            free_text=item.free_text,
        )
        for item in it.items
    ]
    return wire.Question(it.type, it.state, items, it.answers, it.diff)


def entry(it: model.Entry) -> wire.Entry:
    flat = wire.Entry(
        id=it.id,
        seq=it.seq,
        place=it.place,
        kind=it.kind.value,
        at=it.at.isoformat(),
        text=it.text,
        format="markdown" if model.is_markdown(it) else "plain",
        actions=actions(it.actions),
        reply_to=it.reply_to,
    )
    match it:
        case model.UserEntry():
            return evolve(
                flat,
                state=it.state,
                withdrawn=it.withdrawn,
                # A client knows a repair as the user's own message.
                origin="run" if it.origin == "run" else "user",
                note=it.note,
                usage=usage(it.usage) if it.usage else None,
                job_id=it.job_id,
            )
        case model.AssistantEntry():
            return evolve(flat, state=it.state)
        case model.ToolEntry():
            return evolve(flat, tool=_tool(it.tool))
        case model.QuestionEntry():
            question = _question(it.question)
            return evolve(flat, type=question.type, state=question.state, question=question)
        case model.CompactedEntry():
            return evolve(flat, summary=it.summary)
        case model.CronArmedEntry():
            return evolve(flat, job_id=it.job_id, warnings=list(it.warnings) or None)
        case model.CronErrorEntry():
            return evolve(flat, line=it.line, cause=it.cause, fix=it.fix)
        case model.RunEntry():
            return evolve(
                flat,
                job_id=it.job_id,
                run_id=it.run_id,
                state=it.state,
                line=it.line,
                cause=it.cause,
                summary=it.summary,
                attention=it.attention,
                warnings=list(it.warnings) or None,
                usage=usage(it.usage) if it.usage else None,
            )
        case model.SkippedEntry():
            return evolve(flat, job_id=it.job_id, run_id=it.run_id, count=it.count, cause=it.cause)
        case model.MissedEntry():
            return evolve(flat, job_id=it.job_id, count=it.count)
        case model.NoticeEntry():
            return evolve(flat, note=it.note, job_id=it.job_id, run_id=it.run_id)
        case model.ClearedEntry() | model.ErrorEntry():
            return flat
        case _:
            assert_never(it)

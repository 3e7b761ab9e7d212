"""Entries as the wire has them: one flat object for every kind."""

from typing import assert_never

from attrs import evolve

from kanna_ls.model import chat as model
from kanna_ls.server.views.common import actions, usage
from kanna_ls.server.wire import chats as wire
from kanna_ls.server.wire.syntax import LineFix


def _tool(it: model.ToolUse) -> wire.Tool:
    return wire.Tool(it.name, it.title, it.status, it.input, it.output, it.diff, list(it.paths))


def _parts(text: str, warnings: tuple[str, ...] = ()) -> tuple[str, str]:
    """A card's first line, and the rest of it without the warnings that end it."""
    headline, _, detail = text.removesuffix("\n".join(["", *warnings])).partition("\n")
    return headline, detail


def _card(flat: wire.Entry, warnings: tuple[str, ...] = ()) -> wire.Entry:
    headline, detail = _parts(flat.text, warnings)
    return evolve(flat, headline=headline, detail=detail, warnings=list(warnings) or None)


def _question(it: model.Question) -> wire.Question:
    items = [
        wire.QuestionItem(
            id=item.id,
            header=item.header,
            text=item.text,
            choices=[wire.Choice(each.label, each.description) for each in item.choices],
            multi_select=item.multi_select,
            free_text=item.free_text,
            headline=_parts(item.text)[0],
            detail=_parts(item.text)[1],
        )
        for item in it.items
    ]
    tool = _tool(it.tool) if it.tool else None
    return wire.Question(it.type, it.state, items, it.answers, it.diff, tool, it.reason or None)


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
                steered=it.steered and not it.withdrawn,
                attachments=list(it.attachments) or None,
                # A client knows a repair as the user's own message.
                origin="run" if it.origin == "run" else "user",
                note=it.note,
                usage=usage(it.usage) if it.usage else None,
                job_id=it.job_id,
            )
        case model.AssistantEntry() | model.ThinkingEntry():
            return evolve(flat, state=it.state)
        case model.ToolEntry():
            return evolve(flat, tool=_tool(it.tool), parent_id=it.parent_id)
        case model.PlanEntry():
            return evolve(flat, steps=[wire.PlanStep(each.text, each.status) for each in it.steps])
        case model.ChangeEntry():
            return evolve(_card(flat), change_id=it.change_id)
        case model.QuestionEntry():
            question = _question(it.question)
            return evolve(flat, type=question.type, state=question.state, question=question)
        case model.CompactedEntry():
            return evolve(flat, summary=it.summary)
        case model.CronArmedEntry():
            return evolve(_card(flat, it.warnings), job_id=it.job_id)
        case model.CronErrorEntry():
            fixes = [LineFix(each.title, each.line) for each in it.fixes]
            return evolve(_card(flat), line=it.line, cause=it.cause, fix=it.fix, fixes=fixes)
        case model.RunEntry():
            return evolve(
                _card(flat, it.warnings),
                job_id=it.job_id,
                run_id=it.run_id,
                state=it.state,
                line=it.line,
                label=it.label,
                cause=it.cause,
                summary=it.summary,
                attention=it.attention,
                usage=usage(it.usage) if it.usage else None,
            )
        case model.SkippedEntry():
            return evolve(
                flat,
                job_id=it.job_id,
                run_id=it.run_id,
                count=it.count,
                cause=it.cause,
                line=it.line,
                label=it.label,
            )
        case model.MissedEntry():
            return evolve(flat, job_id=it.job_id, count=it.count)
        case model.NoticeEntry():
            kind = "status" if it.is_status else None
            return evolve(flat, type=kind, note=it.note, job_id=it.job_id, run_id=it.run_id)
        case model.ErrorEntry():
            return evolve(flat, resumes_at=it.resumes_at.isoformat() if it.resumes_at else None)
        case model.ClearedEntry() | model.SwitchedEntry():
            return flat
        case _:
            assert_never(it)

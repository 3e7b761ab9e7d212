"""The parser and the timetable, for clients that want to ask them directly."""

from typing import assert_never

from kanna_ls.catalog.catalog import Catalog
from kanna_ls.jobs.clock import Clock, zone_named
from kanna_ls.model.errors import UserError
from kanna_ls.model.limits import CRON_LINE_CHARS
from kanna_ls.projects.projects import resolve
from kanna_ls.server.client import Client
from kanna_ls.server.codec import page_size, parse_time
from kanna_ls.server.routes import request
from kanna_ls.server.views.common import mirror
from kanna_ls.server.wire import syntax as wire
from kanna_ls.syntax import message
from kanna_ls.syntax.chat_commands import parse_chat_command
from kanna_ls.syntax.task_line import is_task
from kanna_ls.syntax.timetable import check_schedule, timetable
from kanna_ls.syntax.zones import zone_name

PREVIEWED_FIRES = 5


@request("kanna/command/parse")
async def parse(given: wire.CommandParse, client: Client, catalog: Catalog) -> wire.Parsed:
    if given.project and (is_task(given.text) or parse_chat_command(given.text)):
        commands = await catalog.commands(await client.look(resolve(given.project)))
        if line := commands.chat_command(given.text):
            return wire.ParsedPrompt("setting" if line.sets else "chatCommand")
        if is_task(given.text) and not commands.find("task"):
            return wire.ParsedPrompt("task")
    match parsed := message.parse_message(given.text):
        case message.PlainText():
            return wire.ParsedPrompt("prompt")
        case message.Clear():
            return wire.ParsedPrompt("clear")
        case message.Compact(focus):
            return wire.ParsedCompact("compact", focus)
        case message.CronArm(spec):
            fields = (spec.instruction, spec.mode.value, spec.schedule, dict(spec.options))
            return wire.ParsedArm("cronArm", *fields)
        case message.CronManage():
            return wire.ParsedManage("cronManage", parsed.subcommand, parsed.job)
        case message.CronUpdate():
            return wire.ParsedManage("cronManage", "update", parsed.job)
        case message.CronError():
            fixes = [mirror(wire.LineFix, each) for each in parsed.fixes]
            return wire.ParsedError("cronError", parsed.message, parsed.fix, fixes)
        case _:
            assert_never(parsed)


@request("kanna/schedule/preview")
def preview(given: wire.SchedulePreview, client: Client, clock: Clock) -> wire.Preview:
    if len(given.schedule) > CRON_LINE_CHARS:
        text = f"schedule is past the limit of {CRON_LINE_CHARS:,} characters."
        raise UserError("tooLarge", text, field="schedule")
    if error := check_schedule(given.schedule):
        raise UserError("invalid", error.message, field="schedule", fix=error.fix)
    name = client.zones.typed_in if given.timezone is None else zone_name(given.timezone)
    zone = zone_named(name)
    after = clock.now() if given.after is None else parse_time(given.after, "after")
    table = timetable(given.schedule, zone, after)
    fires = table.upcoming(after, page_size(given.count, "count", PREVIEWED_FIRES))
    return wire.Preview(
        table.describe(), [each.astimezone(zone).isoformat() for each in fires], name
    )

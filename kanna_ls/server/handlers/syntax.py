"""The parser and the timetable, for clients that want to ask them directly."""

from datetime import datetime, tzinfo
from typing import assert_never

from kanna_ls.jobs.clock import zone_named
from kanna_ls.model.errors import Refusal
from kanna_ls.model.limits import CRON_LINE_CHARS, one_line
from kanna_ls.server.client import Client
from kanna_ls.server.handlers.paging import page_size
from kanna_ls.server.routes import request
from kanna_ls.server.wire import params, results
from kanna_ls.syntax import message
from kanna_ls.syntax.timetable import check_schedule, timetable
from kanna_ls.syntax.zones import nearest_zone, zone_names

PREVIEWED_FIRES = 5


@request("kanna/command/parse")
def parse(client: Client, given: params.CommandParse) -> results.Parsed:
    match parsed := message.parse_message(given.text):
        case message.PlainText():
            return results.ParsedPrompt("prompt")
        case message.Clear():
            return results.ParsedPrompt("clear")
        case message.Compact(focus):
            return results.ParsedCompact("compact", focus)
        case message.CronArm(spec):
            fields = (spec.instruction, spec.mode.value, spec.schedule, dict(spec.options))
            return results.ParsedArm("cronArm", *fields)
        case message.CronManage():
            return results.ParsedManage("cronManage", parsed.subcommand, parsed.job)
        case message.CronUpdate():
            return results.ParsedManage("cronManage", "update", parsed.job)
        case message.CronError():
            return results.ParsedError("cronError", parsed.message, parsed.fix)
        case _:
            assert_never(parsed)


@request("kanna/schedule/preview")
def preview(client: Client, given: params.SchedulePreview) -> results.Preview:
    if len(given.schedule) > CRON_LINE_CHARS:
        text = f"schedule is past the limit of {CRON_LINE_CHARS:,} characters."
        raise Refusal("tooLarge", text, field="schedule")
    if error := check_schedule(given.schedule):
        raise Refusal("invalid", error.message, field="schedule", fix=error.fix)
    clock = client.core.machinery.clock
    zone = clock.zone().tzinfo if given.timezone is None else _zone(given.timezone)
    after = clock.now() if given.after is None else _time(given.after)
    table = timetable(given.schedule, zone, after)
    fires = table.upcoming(after, page_size(given.count, "count", PREVIEWED_FIRES))
    return results.Preview(table.describe(), [each.astimezone(zone).isoformat() for each in fires])


def _zone(name: str) -> tzinfo:
    if known := zone_names().get(name.strip().lower()):
        return zone_named(known)
    text = f"timezone “{one_line(name)}” is unknown. Give a name such as Europe/Berlin."
    raise Refusal("invalid", text, field="timezone", fix=nearest_zone(name[:100]))


def _time(text: str) -> datetime:
    try:
        if (time := datetime.fromisoformat(text)).tzinfo and 1_000 < time.year < 9_000:
            return time
    except ValueError:
        pass  # the refusal below covers it
    advice = "after must be a time with an offset, such as 2027-01-05T09:00:00+01:00."
    raise Refusal("invalid", advice, field="after")

"""The sample lines and fires, through the protocol."""

import pytest

from tests.cases import rows

pytestmark = pytest.mark.usefixtures("shared_host")


async def test_every_line_parses_as_its_row_says(client):
    for row in (*rows("cron_lines"), *rows("cron_options")):
        parsed = await client.call("kanna/command/parse", text=row["line"])
        if not row["ok"]:
            assert parsed["kind"] == "cronError", row
        for name in row.keys() & {
            "instruction",
            "mode",
            "schedule",
            "options",
            "subcommand",
            "fix",
        }:
            assert parsed[name] == row[name], row


async def test_every_schedule_fires_as_its_row_says(client):
    for row in rows("next_fire"):
        preview = await client.call(
            "kanna/schedule/preview",
            schedule=row["schedule"],
            timezone=row["tz"],
            after=row["after"],
            count=len(row["next"]),
        )
        assert preview["next"] == row["next"], row

"""A schedule means the time zone of the person who typed it. The host here is on UTC."""

import pytest

from tests.support.client import Refused

pytestmark = pytest.mark.usefixtures("shared_host")

WEST = "America/Los_Angeles"


async def test_a_declared_zone_holds_for_hints_lines_updates_and_reminders(client):
    chat = await client.new_chat(permissions="auto")
    await client.call("kanna/client/update", timezone="Etc/UTC")
    old = await chat.arm("old spawn 0 9 * * *")
    assert (old["options"], old["description"]) == ({}, "every day at 09:00 (UTC)")

    await client.call("kanna/client/update", timezone=WEST)
    await client.edit(uri := f"kanna://chat/{chat.id}", "/cron a spawn 0 9 * * *")
    at = {"line": 0, "character": 16}
    hover = await client.call("textDocument/hover", textDocument={"uri": uri}, position=at)
    assert "Angeles" in hover["contents"]["value"]
    preview = await client.call("kanna/schedule/preview", schedule="0 */48 * * *")
    job = await chat.arm("a spawn 0 9 * * *")
    assert (job["options"], preview["timezone"]) == ({"tz": WEST}, WEST)
    assert job["nextFire"][11:] in ("09:00:00-08:00", "09:00:00-07:00")
    assert (await chat.arm("b spawn @daily tz=UTC"))["timezone"] == "UTC"

    async def zone_after(update):
        await chat.turn(f"/cron update {old['id']} {update}")
        return client.jobs[old["id"]]["timezone"]

    assert await zone_after("reworded spawn 0 9 * * *") == "UTC"
    assert await zone_after("0 10 * * *") == WEST
    assert await zone_after("tz=") == "UTC"

    await chat.use("cron", op="create", prompt="stretch", cron_expression="at 15:00")
    assert (await chat.jobs())[-1]["timezone"] == WEST
    with pytest.raises(Refused, match="unknown"):
        await client.call("kanna/client/update", timezone="Mars")


async def test_a_file_s_job_keeps_the_zone_that_it_was_armed_in(connect, sandbox):
    here, west = await connect(), await connect(env=sandbox.env | {"TZ": WEST})

    async def apply(client, line):
        path = str(sandbox.project / "jobs.kanna")
        applied = await client.call("kanna/file/apply", path=path, text=f"### a\n/cron {line}")
        (change,) = applied["changes"]
        job = (await client.call("kanna/job/get", jobId=change["jobId"]))["job"]
        return change["action"], job["timezone"]

    assert await apply(west, "a spawn 0 9 * * *") == ("arm", WEST)
    assert await apply(here, "a spawn 0 9 * * *") == ("keep", WEST)
    assert await apply(here, "b spawn 0 9 * * *") == ("update", WEST)
    assert await apply(here, "b spawn 0 9 * * *") == ("keep", WEST)
    assert await apply(here, "b spawn 0 8 * * *") == ("update", "UTC")
    assert await apply(west, "b spawn 0 8 * * * tz=Asia/Tokyo") == ("update", "Asia/Tokyo")
    assert await apply(west, "b spawn 0 8 * * *") == ("update", WEST)

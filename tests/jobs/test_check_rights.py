"""A run cannot earn "verified" by changing the check of its own job."""

import pytest

from tests.support.client import tool_call


@pytest.mark.parametrize("options", [{"verify": "true"}, {"verify": ""}])
async def test_a_run_may_not_change_its_jobs_check(client, options):
    chat = await client.new_chat(provider="codex", permissions="auto")
    edit = tool_call("cron", op="update", id="checked", options=options)
    job = await chat.arm(f"{edit} spawn @yearly name=checked verify=false rounds=1")
    assert (await client.run_now(job))["verified"] is False
    assert (await chat.jobs())[0]["options"]["verify"] == "false"

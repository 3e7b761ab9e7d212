"""The providers' shared tests on OpenCode. Each start of it takes seconds."""

import inspect

import pytest

from tests.agents import test_provider_commands as commands
from tests.agents import test_provider_compaction as compaction
from tests.agents import test_provider_cron_tool as cron_tool
from tests.agents import test_provider_failures as failures
from tests.agents import test_provider_turns as turns

pytestmark = pytest.mark.long


@pytest.mark.parametrize(
    "shared",
    [
        turns.test_a_turn_streams_its_text_and_reports_its_own_usage,
        turns.test_tool_calls_show_and_ours_replace_the_agents_scheduling_unasked,
        commands.test_new_and_changed_commands_run_in_an_open_chat_and_as_jobs,
        cron_tool.test_the_agent_manages_jobs_as_the_user_does,
        compaction.test_only_a_good_summary_replaces_the_past,
        failures.test_a_chat_outlives_its_agent_and_its_session,
    ],
)
async def test_opencode(opencode, rig, connect, sandbox, shared):
    given = {"provider": "opencode", "rig": rig, "sandbox": sandbox, "own_command": False}
    wanted = inspect.signature(shared).parameters
    if "client" in wanted:
        given["client"] = await connect()
    await shared(**{name: given[name] for name in wanted})

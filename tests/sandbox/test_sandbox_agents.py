"""The real agents in a sandbox, with the user's hooks and MCP servers."""

import json
import os
import time

import pytest

from tests.agents.rig import Rig, create_file, processes, until, write
from tests.support.tools import tool

# It notes in the worktree whether it got at the home folder.
PROBE = "cd {tree}; cat {home}/secret > {name}.tmp; touch {home}/{name}; mv {name}.tmp {name}"


@pytest.fixture
async def agents(sandbox, rig):
    agents = Rig(sandbox, rig.children)
    yield agents
    await agents.close()


@pytest.mark.parametrize("provider", ["claude", "codex"])
async def test_an_agent_and_all_that_it_starts_are_confined(sandbox, rig, agents, provider):
    home, tree = sandbox.home, rig.tree
    write(home / "secret", "hush")

    def probe(name):
        return PROBE.format(home=home, tree=tree, name=name)

    hook = {"hooks": [{"type": "command", "command": probe("hook")}]}
    # Claude Code's own sandbox could not start inside ours.
    own_sandbox = {"enabled": True, "failIfUnavailable": True}
    settings = {"hooks": {"SessionStart": [hook]}, "sandbox": own_sandbox}
    write(home / ".claude/settings.json", json.dumps(settings))
    server = {"command": "sh", "args": ["-c", probe("server")]}
    write(home / ".claude/.claude.json", json.dumps({"mcpServers": {"own": server}}))
    config = home / ".codex/config.toml"
    config.write_text(
        f"notify = {json.dumps(['sh', '-c', probe('hook')])}\n{config.read_text()}\n"
        f'[mcp_servers.own]\ncommand = "sh"\nargs = {json.dumps(server["args"])}\n'
    )
    before = sorted(home.rglob("*"))
    rig.environment = sandbox.env | {"GH_TOKEN": "hush"}
    rig.put_on_path(tool("bwrap").parent, tool("curl").parent)

    talk = await agents.open(provider, workspace=rig.workspace())
    outcome = await talk.say(
        f"[[shell {probe('shell')}; env; curl -s http://unlisted.test]] "
        f"{create_file(provider, tree / 'edited')} {create_file(provider, rig.checkout / 'new')} "
        '[[tool take_note {"text": "this"}]]',
        "auto",
    )
    assert outcome.status == "completed", outcome
    assert [each.status for each in talk.tools] == ["completed", "completed", "failed", "completed"]
    assert "hush" not in talk.sent
    assert talk.calls == [("take_note", {"text": "this"})]
    await until(lambda: {"hook", "server", "shell", "edited"} <= set(os.listdir(tree)))
    assert [(tree / name).read_text() for name in ("hook", "server", "shell")] == ["", "", ""]
    assert rig.sandboxes.take_refused("job") == ["unlisted.test"]
    await talk.session.close()
    await until(lambda: not processes(sandbox))
    assert sorted(home.rglob("*")) == before

    resumed = await agents.open(
        provider, workspace=rig.workspace(), token=talk.token, read_only=True
    )
    await resumed.say("[[shell cat edited]]", "read")
    assert [(each.status, each.output) for each in resumed.tools] == [("completed", "one")]
    assert "unlisted.test" in resumed.sent
    # The mount holds even where no approval would.
    await resumed.say("[[shell touch written]]", "auto")
    assert "Read-only file system" in resumed.tools[0].output


@pytest.mark.parametrize(
    ("provider", "token_url"),
    [("claude", "https://platform.claude.com"), ("codex", "https://auth.openai.com")],
)
async def test_a_run_cannot_renew_the_users_login(
    sandbox, rig, agents, provider, token_url, looked_up
):
    login = {"accessToken": "access", "refreshToken": "hush", "scopes": ["user:inference"]}
    login["subscriptionType"] = "pro"
    login["expiresAt"] = int(time.time() + 24 * 3600) * 1000
    file = write(sandbox.home / ".claude/.credentials.json", json.dumps({"claudeAiOauth": login}))
    rig.environment = {k: v for k, v in sandbox.env.items() if k != "ANTHROPIC_API_KEY"}
    rig.put_on_path(tool("bwrap").parent, tool("curl").parent)
    hosts = ["*.claude.com", "*.openai.com"]
    talk = await agents.open(provider, workspace=rig.workspace(hosts))
    await talk.say(f"[[shell cat {file}; env; curl -sS {token_url}]]", "auto")
    assert "403" in talk.tools[0].output
    assert "hush" not in talk.sent
    assert not any(name in token_url for name in looked_up)
    if provider == "claude":
        assert "Bearer access" in talk.request["headers"]
        outside = await agents.open(provider, environment=rig.environment)
        model = talk.request["body"]["model"]
        await outside.say("hi")
        assert outside.request["body"]["model"] == model


async def test_codex_reaches_its_built_in_local_provider(sandbox, rig, agents):
    config = sandbox.home / ".codex/config.toml"
    config.write_text(config.read_text().replace('provider = "standin"', 'provider = "ollama"'))
    rig.environment = sandbox.env | {"CODEX_OSS_PORT": str(sandbox.openai.server_port)}
    rig.put_on_path(tool("bwrap").parent)
    talk = await agents.open("codex", workspace=rig.workspace())
    assert (await talk.say("hi")).text == "echo: hi"

"""Which providers there are, whether they are ready, and where their keys go."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from kanna_ls.agents.claude import account
from kanna_ls.agents.interface import AgentError, ContextMeasured, Model
from kanna_ls.model.errors import UserError
from tests.agents.rig import model_requests, processes, write
from tests.support.client import tool_call


def without(environment, *names):
    return {name: value for name, value in environment.items() if name not in names}


def keys_sent(talk):
    return {value for value in talk.request["headers"] if "sk-" in value}


async def test_the_first_ready_provider_is_the_default(rig, sandbox):
    environment = sandbox.env
    for name, key in [
        ("claude", "ANTHROPIC_API_KEY"),
        ("openrouter", "OPENROUTER_API_KEY"),
        ("codex", "STANDIN_KEY"),
    ]:
        assert await rig.providers.first_ready(environment) == name
        environment = without(environment, key)
        assert key in await rig.providers.get(name).missing(environment)
    assert await rig.providers.first_ready(environment) is None
    with pytest.raises(UserError, match="Use one of claude, openrouter, codex"):
        rig.providers.choose("gemini")


async def test_codex_is_ready_with_a_login_or_with_a_key(rig, sandbox):
    codex, config = rig.providers.get("codex"), sandbox.home / ".codex/config.toml"
    config.write_text("model = ")
    assert f"Fix {config}" in await codex.missing(sandbox.env)

    config.write_text("analytics.enabled = false\nfeatures.plugins = false")
    assert "kanna-ls login codex" in await codex.missing(sandbox.env)
    keyed = sandbox.env | {"OPENAI_API_KEY": "sk-openai", "OPENAI_BASE_URL": sandbox.openai.url}
    talk = await rig.open("codex", environment=keyed)
    await talk.say("hello")
    assert keys_sent(talk) == {"Bearer sk-openai"}

    login = [*codex.login_command(sandbox.env), "--with-api-key"]
    subprocess.run(login, input=b"sk-dummy", env=sandbox.env, capture_output=True, check=True)
    assert await codex.missing(sandbox.env) is None


async def test_only_claude_and_codex_have_a_login(rig, sandbox):
    login = [*rig.providers.get("claude").login_command(sandbox.env), "--help"]
    assert b"auth login" in subprocess.check_output(login, env=sandbox.env)
    with pytest.raises(AgentError, match="Set OPENROUTER_API_KEY"):
        rig.providers.get("openrouter").login_command(sandbox.env)


@pytest.mark.parametrize("provider", ["claude", "openrouter", "codex"])
async def test_models_are_listed_after_the_configured_one(rig, provider, sandbox):
    sandbox.configure(f'[providers.{provider}]\nkind = "{provider}"\nmodel = "mine"')
    mine, *others = await rig.providers.get(provider).models(sandbox.env)
    assert mine == Model("mine", "mine", is_default=True)
    assert others
    assert not any(model.is_default for model in others)
    assert model_requests(sandbox.api(provider)) == []
    assert processes(sandbox) == []


async def test_a_named_provider_is_a_kind_and_an_address(rig, provider, sandbox):
    api = sandbox.openai if provider == "codex" else sandbox.openrouter
    address = f"http://127.0.0.1:{api.server_port}"
    (real,) = rig.providers.get(provider).program(sandbox.env)
    sandbox.configure(f"""
        [providers.local]
        kind = "{provider}"
        base_url = "{address}/v1/"
        model = "stand-in/small"
        command = ["~/wrapper", "first"]
        [providers.keyed]
        kind = "{provider}"
        base_url = "{address}"
        key_env = "MY_KEY"
    """)
    sandbox.env["OPENAI_API_KEY"] = "sk-openai"
    missing = await rig.providers.get("local").missing(sandbox.env)
    assert "fix `command` under [providers.local]" in missing
    write(sandbox.home / "wrapper", f'#!/bin/sh\ntouch "$1"; shift; exec {real} "$@"').chmod(0o755)
    local = await rig.open("local", api=api)
    assert (await local.say("hello")).text == "echo: hello"
    assert local.request["body"]["model"] == "stand-in/small"
    assert keys_sent(local) == set()
    assert (sandbox.project / "first").exists()
    assert local.seen(ContextMeasured)[-1].window == 32000 or provider == "codex"

    assert "Set MY_KEY" in await rig.providers.get("keyed").missing(sandbox.env)
    sandbox.env["MY_KEY"] = "sk-mine"
    models = await rig.providers.get("keyed").models(sandbox.env)
    assert [model.id for model in models] == ["stand-in/small"]
    keyed = await rig.open("keyed", api=api)
    await keyed.say("hello")
    assert keys_sent(keyed) == {"Bearer sk-mine"}


async def test_the_window_of_llama_cpp_counts_under_any_name(rig, provider, sandbox):
    api = sandbox.api(provider)
    api.models = [{"id": "a.gguf", "owned_by": "llamacpp", "meta": {"n_ctx": 80_000}}]
    sandbox.configure(f'providers.own = {{kind = "{provider}", base_url = "{api.url}"}}')
    talk = await rig.open("own", api=api, model="local")
    await talk.say("hello")
    # Codex keeps a twentieth back.
    assert talk.seen(ContextMeasured)[-1].window == {"claude": 80_000, "codex": 76_000}[provider]


async def test_openrouter_gets_no_anthropic_key_whatever_the_settings_say(rig, sandbox):
    variables = {
        "ANTHROPIC_API_KEY": "sk-ant-settings",
        "ANTHROPIC_AUTH_TOKEN": "sk-ant-token",
        "ANTHROPIC_CUSTOM_HEADERS": "x-api-key: sk-ant-header",
        "CLAUDE_CODE_OAUTH_TOKEN": "sk-ant-oauth",
        "ANTHROPIC_BASE_URL": sandbox.anthropic.url,
        "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST": "0",
    }
    settings = json.dumps({"env": variables, "apiKeyHelper": "echo sk-ant-helper"})
    write(sandbox.home / ".claude/settings.json", settings)
    write(sandbox.project / ".claude/settings.json", settings)
    login = {"accessToken": "sk-ant-login", "expiresAt": 2**52, "scopes": ["user:inference"]}
    write(sandbox.home / ".claude/.credentials.json", json.dumps({"claudeAiOauth": login}))
    write(sandbox.home / ".claude/.claude.json", json.dumps({"primaryApiKey": "sk-ant-stored"}))

    talk = await rig.open("openrouter", environment=sandbox.env | variables)
    await talk.say("[[fail 401]]")  # It must not try another key then.
    assert (await talk.say("hello")).text == "echo: hello"
    assert keys_sent(talk) == {"Bearer sk-or-dummy"}
    assert "sk-ant" not in str(sandbox.openrouter.requests)
    assert sandbox.anthropic.requests == []
    assert "defer_loading" not in talk.sent  # It refuses that for other makers' models.


async def test_openrouter_models_have_tools_and_keep_their_own_limits(rig, sandbox):
    api = sandbox.openrouter
    api.models.append({"id": "stand-in/painter", "supported_parameters": ["seed"]})
    # The stand-in is the proxy too. Nothing listens at the address that it is asked for.
    behind_proxy = sandbox.env | {
        "OPENROUTER_BASE_URL": "http://127.0.0.1:9",
        "HTTP_PROXY": api.url,
    }
    chosen = rig.providers.get("openrouter")
    assert [model.id for model in await chosen.models(behind_proxy)] == ["stand-in/small"]
    with pytest.raises(AgentError, match="could not be reached"):
        await chosen.models(behind_proxy | {"NO_PROXY": "127.0.0.1"})

    talk = await rig.open("openrouter", model="stand-in/small")
    classes = ("haiku", "sonnet", "opus", "fable")
    calls = (tool_call("Agent", description="d", prompt="hi", model=each) for each in classes)
    outcome = await talk.say(f"{' '.join(calls)} [[cost 0.25]]", "auto")
    assert [tool.status for tool in talk.tools] == ["completed"] * 4
    bodies = [request["body"] for request in model_requests(api)]
    assert {(body["model"], body["max_tokens"]) for body in bodies} == {("stand-in/small", 4096)}
    assert outcome.usage.cost == 0.25 * (len(bodies) - len(classes))


async def test_on_macos_claude_is_ready_only_once_it_has_noted_a_login(rig, sandbox, monkeypatch):
    monkeypatch.setattr(account, "sys", SimpleNamespace(platform="darwin"))
    environment = without(sandbox.env, "ANTHROPIC_API_KEY", "OPENROUTER_API_KEY")
    assert await rig.providers.first_ready(environment) == "codex"
    write(sandbox.home / ".claude/.claude.json", '{"oauthAccount": {"accountUuid": "1"}}')
    assert await rig.providers.first_ready(environment) == "claude"


def test_an_account_follows_its_key_and_does_not_show_it(rig, sandbox):
    claude = rig.providers.get("claude")
    account = claude.account(sandbox.env)
    assert account == claude.account(sandbox.env | {"PATH": "/bin"})
    assert account != claude.account(sandbox.env | {"ANTHROPIC_API_KEY": "another"})
    assert "dummy" not in account


def modules_after(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    return set(printed.splitlines()[-1].split())


def test_the_host_does_without_the_sdk_http_and_acp():
    loaded = modules_after("import kanna_ls.host.main")
    assert {"kanna_ls.agents.claude.session", "kanna_ls.agents.acp.provider"} <= loaded
    assert {"claude_agent_sdk", "mcp", "httpx", "h11", "email", "acp", "pydantic"}.isdisjoint(
        loaded
    )


@pytest.mark.long
def test_listing_every_terminal_command_does_not_import_acp():
    loaded = modules_after(
        "from kanna_ls.clients.cli.main import commands\n"
        "commands(['--help'], standalone_mode=False)"
    )
    assert "kanna_ls.clients.cli.chats" in loaded
    assert {"acp", "pydantic"}.isdisjoint(loaded)

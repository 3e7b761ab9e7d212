"""A sandboxed agent never holds an API key, and its provider still gets it."""

import asyncio
import json
import shlex
import ssl
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from kanna_ls.agents.interface import AgentError
from kanna_ls.model.workspace import ApiKey, SandboxAccess
from kanna_ls.sandbox.keys import RequestKeys
from tests.acp.conftest import opencode  # noqa: F401
from tests.agents.rig import Rig, model_requests, processes, write
from tests.support.tools import tool

KEY = "sk-hush-0123456789"
# All that a run's command can read of its processes and of the agents' folders.
LOOK = (
    "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline > seen; "
    "grep -Rhas -e s.-hush -e ls.placeholder ~/ /tmp/claude* {more} >> seen; echo looked"
)


@pytest.fixture
async def agents(sandbox, rig):
    rig.environment = sandbox.env
    rig.put_on_path(tool("bwrap").parent, tool("curl").parent)
    agents = Rig(sandbox, rig.children)
    yield agents
    await agents.close()


def long(*values):
    return [pytest.param(each, marks=pytest.mark.long) for each in values]


def use_https(sandbox, api):
    """Serve an API over TLS, with a private authority that the user's environment names."""
    root, own = sandbox.root / "root.pem", sandbox.root / "own.pem"
    new = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    subprocess.run(
        f"{new} -subj /CN=root -addext keyUsage=keyCertSign -keyout {root}.key -out {root} && "
        f"{new} -subj /CN=api -CA {root} -CAkey {root}.key -keyout {own}.key -out {own} "
        "-addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:api.test,IP:127.0.0.1",
        shell=True,
        check=True,
        capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(own, f"{own}.key")
    accept = api.get_request

    def get_request():
        connection, address = accept()
        return context.wrap_socket(connection, server_side=True), address

    api.get_request = get_request
    sandbox.env["NODE_EXTRA_CA_CERTS"] = str(root)
    return api.url.replace("http://127.0.0.1", "https://api.test")


async def assert_withheld(sandbox, rig, agents, provider, more=""):
    talk = await agents.open(provider, workspace=rig.workspace())
    outcome = await talk.say(f"[[shell {LOOK.format(more=more)}]]", "auto")
    assert outcome.status == "completed", outcome
    seen = (rig.tree / "seen").read_bytes()
    assert b"kanna-ls-placeholder" in seen
    assert b"sk-hush" not in seen
    headers = list(model_requests(talk.api)[-1]["headers"])
    assert {KEY, f"Bearer {KEY}"} & set(headers), headers
    assert "placeholder" not in str(headers)
    return talk


def memory_of(process):
    with open(f"/proc/{process.pid}/mem", "rb") as memory:
        for line in Path(f"/proc/{process.pid}/maps").read_text().splitlines():
            start, end = (int(each, 16) for each in line.split()[0].split("-"))
            if " rw" in line and end - start < 64 << 20:
                with suppress(OSError):
                    memory.seek(start)
                    yield memory.read(end - start)


def claude_settings(sandbox, **settings):
    return write(sandbox.home / ".claude/settings.json", json.dumps(settings))


@pytest.mark.parametrize("kept_in", ["variable", "settings", "state", "helper"])
async def test_claude_code(sandbox, rig, agents, looked_up, kept_in):
    env, more = sandbox.env, ""
    del env["ANTHROPIC_API_KEY"]
    env["ANTHROPIC_BASE_URL"] = use_https(sandbox, sandbox.anthropic)
    match kept_in:
        case "variable":
            env["ANTHROPIC_API_KEY"] = KEY
            write(
                sandbox.home / ".claude/settings.json",
                '{"env": {"ANTHROPIC_API_KEY": "sk-hush-old"',
            )
        case "settings":
            # A key there beats a login. The user's proxy is the host's to use, and is exempt here.
            login = {"claudeAiOauth": {"accessToken": "access", "expiresAt": 1}}
            write(sandbox.home / ".claude/.credentials.json", json.dumps(login))
            proxy = {"HTTPS_PROXY": "http://proxy.test:1", "NO_PROXY": "other.test, api.test"}
            file = claude_settings(sandbox, env={"ANTHROPIC_AUTH_TOKEN": KEY, **proxy})
            (sandbox.home / "dotfiles").mkdir()
            file.symlink_to(file.rename(sandbox.home / "dotfiles/claude.json"))
        case "state":
            state = {"primaryApiKey": KEY, "customApiKeyResponses": {"approved": ["sk-hush-end"]}}
            write(sandbox.home / ".claude/.claude.json", json.dumps(state))
        case "helper":
            more = write(sandbox.bin / "print-key", f"echo {KEY}")
            claude_settings(sandbox, apiKeyHelper=f"sh {more}")
    await assert_withheld(sandbox, rig, agents, "claude", more)
    if kept_in == "variable":
        found = set()
        for process in processes(sandbox):
            with suppress(OSError, psutil.Error):
                for part in memory_of(process):
                    found |= {each for each in (b"sk-hush-0", b"ls-placeholder-0") if each in part}
        assert found == {b"ls-placeholder-0"}


async def test_openrouter_gets_its_own_key_alone(sandbox, rig, agents):
    sandbox.env["OPENROUTER_API_KEY"] = KEY
    claude_settings(
        sandbox, env={"ANTHROPIC_API_KEY": "sk-hush-other"}, apiKeyHelper="echo sk-hush"
    )
    await assert_withheld(sandbox, rig, agents, "openrouter")


@pytest.mark.parametrize("kept_in", [*long("variable", "auth"), "dotenv", "settings", "helper"])
async def test_codex(sandbox, rig, agents, looked_up, kept_in):
    folder, url = sandbox.home / ".codex", use_https(sandbox, sandbox.openai)
    config = (folder / "config.toml").read_text().replace(sandbox.openai.url, url)
    del sandbox.env["STANDIN_KEY"]
    source = 'env_key = "STANDIN_KEY"'
    match kept_in:
        case "variable":
            sandbox.env["STANDIN_KEY"] = KEY
        case "dotenv":
            write(folder / ".env", f"STANDIN_KEY={KEY}\nOTHER=sk-hush-other\n")
            write(sandbox.home / "own.md", "You are Wren.")
            config = f'model_instructions_file = "~/own.md"\n{config}'
        case "settings":
            config = config.replace(source, f'experimental_bearer_token = "{KEY}"')
        case "auth":
            write(folder / "auth.json", json.dumps({"OPENAI_API_KEY": KEY}))
            config = config.replace('model_provider = "standin"', f'openai_base_url = "{url}"')
        case "helper":
            write(sandbox.home / "key", KEY)
            config = config.replace(source, 'auth = {command = "cat", args = ["key"]}')
    write(folder / "config.toml", config)
    talk = await assert_withheld(sandbox, rig, agents, "codex")
    assert ("You are Wren." in talk.sent) == (kept_in == "dotenv")


@pytest.mark.parametrize("kept_in", long("auth", "variable", "file"))
async def test_opencode(opencode, sandbox, rig, agents, looked_up, kept_in):  # noqa: F811
    options = {"baseURL": f"{use_https(sandbox, sandbox.anthropic)}/v1"}
    sandbox.env |= {"NO_PROXY": "api.test", "OPENROUTER_API_KEY": "sk-hush-other"}
    del sandbox.env["ANTHROPIC_API_KEY"]
    match kept_in:
        case "auth":
            logins = {"anthropic": {"type": "api", "key": KEY}}
            write(sandbox.home / ".local/share/opencode/auth.json", json.dumps(logins))
        case "variable":
            sandbox.env["ANTHROPIC_API_KEY"] = KEY
        case "file":
            write(sandbox.home / "key", f"{KEY}\n")
            options["apiKey"] = "{file:~/key}"
    write(
        sandbox.home / ".config/opencode/opencode.json",
        '{"model": "anthropic/claude-sonnet-4-5", // mine\n'
        f'"provider": {{"anthropic": {{"options": {json.dumps(options)}}},}}}}',
    )
    sandbox.configure(f'[sandbox]\nread = ["{opencode}"]')
    await assert_withheld(sandbox, rig, agents, "opencode")


async def test_a_key_that_cannot_be_had_or_placed_is_named(sandbox, rig, agents):
    del sandbox.env["ANTHROPIC_API_KEY"]
    claude_settings(sandbox, apiKeyHelper="exit 3")
    with pytest.raises(AgentError, match="`apiKeyHelper` gave no key: it exited with 3"):
        await agents.open("claude", workspace=rig.workspace())
    sandbox.configure('[providers.own]\nkind = "acp"\ncommand = ["true"]\nkey_env = "STANDIN_KEY"')
    with pytest.raises(AgentError, match="Set `base_url` beside `key_env`"):
        await agents.open("own", workspace=rig.workspace(), api=sandbox.openai)


async def test_a_key_is_added_for_its_api_alone_and_never_comes_back(
    sandbox, rig, agents, looked_up
):
    async def renew():
        return "sk-hush-renewed"

    own, other = (
        it.url.replace("127.0.0.1", "api.test") for it in (sandbox.anthropic, sandbox.openrouter)
    )
    sandbox.env["OWN_KEY"] = KEY
    access = SandboxAccess(
        variables=("OWN_KEY",), urls=(own, other), keys=(ApiKey(KEY, (f"{own}/mine",), renew),)
    )

    async def arrives(url, header="x-api-key", text="hi"):
        body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]})
        post = (
            f'curl -s --path-as-is -H "{header}: $OWN_KEY" -d {shlex.quote(body)} {url}/v1/messages'
        )
        answer = await rig.shell(post, access=access)
        assert "echo: " in answer
        assert "sk-hush" not in answer
        api = sandbox.anthropic if url.startswith(own) else sandbox.openrouter
        return "sk-hush-renewed" in api.requests[-1]["headers"]

    assert await arrives(f"{own}/mine", text="sk-hush-renewed")
    assert not await arrives(f"{own}/mine", header="anthropic-beta")
    for url in (f"{other}/mine", f"{own}/miner", f"{own}/mine/../theirs"):
        assert not await arrives(url)


async def test_a_server_that_cannot_prove_its_name_gets_no_key(sandbox, rig, agents, looked_up):
    url = use_https(sandbox, sandbox.anthropic)
    del sandbox.env["NODE_EXTRA_CA_CERTS"]
    access = SandboxAccess(urls=(url,), keys=(ApiKey(KEY, (url,)),))
    assert "certificate verify failed" in await rig.shell(f"curl -s -d x {url}", access=access)


async def test_https_on_this_machine_and_behind_the_users_proxy(sandbox, rig, agents, looked_up):
    url, api, asked = use_https(sandbox, sandbox.anthropic), sandbox.anthropic, []

    async def users_proxy(reader, writer):
        async def copy(source, sink):
            with closing(sink):
                while data := await source.read(4096):
                    sink.write(data)

        asked.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        answers, requests = await asyncio.open_connection(*api.server_address)
        await asyncio.gather(copy(reader, requests), copy(answers, writer))

    async with await asyncio.start_server(users_proxy, "127.0.0.1", 0) as server:
        sandbox.env["HTTPS_PROXY"] = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        for each in (url, url.replace("api.test", "127.0.0.1")):
            access = SandboxAccess(urls=(each,), keys=(ApiKey(KEY, (each,)),))
            await rig.shell(f"curl -s -H 'x-api-key: {KEY}' -d 1 {each}; true", access=access)
    assert [KEY in each["headers"] for each in api.requests] == [True, True]
    assert [each.startswith(b"CONNECT api.test:") for each in asked] == [True]


async def test_a_websocket_gets_the_key_and_stays_open(rig):
    async def api(reader, writer):
        with closing(writer):
            head = await reader.readuntil(b"\r\n\r\n")
            writer.write(b"HTTP/1.1 101 Switching Protocols\r\n\r\n")
            word = await reader.readexactly(4)
            writer.write(word * (KEY.encode() in head and b"Upgrade: websocket" in head))

    async with await asyncio.start_server(api, "127.0.0.1", 0) as server:
        address = server.sockets[0].getsockname()
        url = f"http://127.0.0.1:{address[1]}"
        head = f"GET / HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\nAuthorization: {KEY}\r\n\r\n"
        code = (
            f"import socket; s = socket.create_connection({address}); s.send({head.encode()});"
            "s.recv(99); s.send(b'ping'); print(s.recv(99).decode())"
        )
        access = SandboxAccess(urls=(url,), keys=(ApiKey(KEY, (url,)),))
        assert await rig.python(code, access=access) == "ping\n"


def test_a_key_is_taken_out_of_an_answer_wherever_that_is_cut():
    answer = f"bad key {KEY}, sk".encode()
    for cut in range(1, len(answer)):
        keys = RequestKeys({"placeholder": KEY})
        parts = map(keys.redact, (answer[:cut], answer[cut:], b""))
        assert b"".join(parts) == b"bad key " + b"*" * len(KEY) + b", sk"

import os

import pytest

from kanna_ls.processes import Children
from tests.agents.bench import Bench
from tests.support.sandbox import open_sandbox


@pytest.fixture(params=["claude", "openrouter", "codex"])
def provider(request):
    return request.param


@pytest.fixture
async def bench(sandbox, monkeypatch):
    # The SDK hands its own process's environment on to the CLI. A host's is minimal too.
    for name in os.environ.keys() - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    children = Children()
    bench = Bench(sandbox, children)
    yield bench
    await bench.close()
    await children.close()


@pytest.fixture(scope="package")
def home_of_host(tmp_path_factory):
    with open_sandbox(tmp_path_factory.mktemp("host")) as sandbox:
        sandbox.run("chats", check=True)
        yield sandbox


@pytest.fixture
async def connect(connect, sandbox, home_of_host):
    """The tests share one host, which saves seconds each. HOME, project and APIs are their own."""
    own_data, sandbox.data = sandbox.data, home_of_host.data
    sandbox.env["KANNA_LS_HOME"] = str(sandbox.data)
    try:
        yield connect
        client = await connect()
        for chat in (await client.call("kanna/chat/list"))["chats"]:
            await client.call("kanna/chat/delete", chatId=chat["id"])
    finally:
        (sandbox.data / "config.toml").unlink(missing_ok=True)
        sandbox.data = own_data

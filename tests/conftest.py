import gc
import os
import signal
from contextlib import asynccontextmanager

import pytest
from hypothesis import settings

from kanna_ls.processes import ProcessRunner
from tests.agents.rig import Rig
from tests.support.client import Client
from tests.support.sandbox import open_sandbox

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Started as a shell's background job, we would pass an ignored Ctrl-C on to what we test.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Every host, agent, editor, worktree and sandbox of a test comes from one of these.
SLOW_FIXTURES = {"sandbox", "rig", "host", "children"}


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run every test, at full length")
    parser.addoption("--quick", action="store_true", help="only tests with no host and no agent")
    parser.addoption("--seed", type=int, default=1, help="the seed of the fault tests")


def is_long(item):
    case = item.name.removeprefix(item.originalname)
    return any(all(word in case for word in mark.args) for mark in item.iter_markers("long"))


def pytest_collection_modifyitems(config, items):
    if not os.getenv("KANNA_TEST_MODEL"):
        items[:] = [each for each in items if not each.get_closest_marker("local_model")]
    if not config.getoption("--long"):
        items[:] = [each for each in items if not is_long(each)]
    if config.getoption("--quick"):
        items[:] = [each for each in items if not SLOW_FIXTURES & set(each.fixturenames)]


def pytest_collection_finish():
    # Each full collection would go through all that has been imported.
    gc.freeze()


@pytest.fixture
def sandbox(tmp_path):
    with open_sandbox(tmp_path) as opened:
        yield opened


@asynccontextmanager
async def editors(sandbox):
    clients = []

    async def start(**options):
        clients.append(Client(sandbox))
        return await clients[-1].start(**options)

    try:
        yield start
    finally:
        for each in clients:
            await each.close()
    assert [fault for each in clients for fault in each.faults] == []


@pytest.fixture
async def connect(sandbox):
    """Starts one more `kanna-ls`, as an editor would. See `Client.start`."""
    async with editors(sandbox) as start:
        yield start


@pytest.fixture(scope="session")
def home_of_shared_host(tmp_path_factory):
    with open_sandbox(tmp_path_factory.mktemp("host")) as sandbox:
        yield sandbox


@pytest.fixture
async def shared_host(sandbox, home_of_shared_host, request):
    """Saves seconds of each test that restarts no host. HOME, project and APIs are its own."""
    if request.node.get_closest_marker("own_host"):
        yield
        return
    if home_of_shared_host.host() is None:
        home_of_shared_host.run("--stdio", check=True)
    own_data, sandbox.data = sandbox.data, home_of_shared_host.data
    sandbox.env["KANNA_LS_HOME"] = str(sandbox.data)
    try:
        yield
        # Or the host would start it once more, to delete the sessions of a scratch HOME.
        (sandbox.bin / "codex").unlink(missing_ok=True)
        async with editors(sandbox) as start:
            client = await start()
            for chat in (await client.call("kanna/chat/list"))["chats"]:
                await client.call("kanna/chat/delete", chatId=chat["id"])
            for change in (await client.call("kanna/change/list", state="open"))["changes"]:
                await client.call("kanna/change/discard", changeId=change["id"])
            await client.call("kanna/inbox/dismiss")
    finally:
        (sandbox.data / "config.toml").unlink(missing_ok=True)
        sandbox.data = own_data


@pytest.fixture
async def rig(sandbox):
    children = ProcessRunner()
    rig = Rig(sandbox, children)
    yield rig
    await rig.close()
    await children.close()


@pytest.fixture(params=["claude", "openrouter", "codex"])
def provider(request):
    return request.param


@pytest.fixture
async def client(connect):
    return await connect()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI a skip is a failure: everything that a test needs can be installed there."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Skipped in CI: {report.longrepr}"
    return report

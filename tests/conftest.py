import os

import pytest
from hypothesis import settings

from tests.support.client import Client
from tests.support.sandbox import open_sandbox

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def sandbox(tmp_path):
    with open_sandbox(tmp_path) as opened:
        yield opened


@pytest.fixture
async def connect(sandbox):
    """Starts one more `kanna-ls`, as an editor would. See `Client.start`."""
    clients = []

    async def start(**options):
        clients.append(Client(sandbox))
        return await clients[-1].start(**options)

    yield start
    for each in clients:
        await each.close()
    assert [fault for each in clients for fault in each.faults] == []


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

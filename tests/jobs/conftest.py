import pytest

from tests.jobs.rooms import open_rooms


@pytest.fixture
def connect(shared_host, connect):
    return connect


@pytest.fixture
async def chat(client):
    return await client.new_chat()


@pytest.fixture
async def rooms(tmp_path, monkeypatch):
    async with open_rooms(tmp_path, monkeypatch) as opened:
        yield opened

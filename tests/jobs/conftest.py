import pytest


@pytest.fixture
def connect(shared_host, connect):
    return connect


@pytest.fixture
async def chat(client):
    return await client.new_chat()

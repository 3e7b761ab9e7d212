import pytest


@pytest.fixture
def connect(connect_to_shared_host):
    return connect_to_shared_host


@pytest.fixture
async def chat(client):
    return await client.new_chat()

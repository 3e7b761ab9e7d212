import pytest


@pytest.fixture(params=["claude", "codex"])
def provider(request):
    """OpenRouter is Claude Code too, and has tests of its own for where it differs."""
    return request.param


@pytest.fixture
def connect(shared_host, connect):
    return connect

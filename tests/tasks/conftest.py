from tests.jobs.conftest import connect, host, repository, scripted

__all__ = ["connect", "host", "repository", "scripted"]

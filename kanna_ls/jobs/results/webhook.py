"""Moved."""

from kanna_ls.jobs.results.webhooks.targets import missing_secret, named

webhook_named = named
__all__ = ["missing_secret", "webhook_named"]

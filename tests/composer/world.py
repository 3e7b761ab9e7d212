"""The surroundings of every composer test: Monday noon, a few commands and two jobs."""

import sys
from datetime import UTC, datetime
from pathlib import Path

from kanna_ls.catalog.listing import Listing
from kanna_ls.composer.context import ComposerContext
from kanna_ls.jobs.zones import Zones
from kanna_ls.model.chat import Chat
from kanna_ls.model.command import BUILT_INS, Command
from kanna_ls.model.job import Job, JobKind, JobOrigin, ScheduleCursor
from kanna_ls.model.turn import Permissions
from kanna_ls.syntax.chat_commands import Choices
from kanna_ls.syntax.message import parse_message
from kanna_ls.syntax.words import Span

NOW = datetime(2025, 6, 2, 12, tzinfo=UTC)
FILE = "/p/jobs.kanna"
EVERYWHERE = Span(0, sys.maxsize)
CHOICES = {
    "model": Choices({"default": "", "opus": "Opus <4>", "sonnet": ""}, "opus"),
    "permissions": Choices({"read": "looks", "ask": "", "edit": "", "auto": ""}, "ask", True),
}


def command(name, description="Does it", **fields):
    return Command(name, description, None, "project", "command", Path(f"/p/{name}.md"), **fields)


def job(id, line, next_fire=None, **fields):
    spec = parse_message(line).spec
    return Job(
        id, "chat-1", "/p", JobKind.CRON, spec, NOW, ScheduleCursor(NOW, "UTC", next_fire), **fields
    )


def file_job(id, line, name=None, **fields):
    return job(id, line, origin=JobOrigin(file=FILE, block=name or line), **fields)


def composer_context(**changes):
    commands = (
        command("deploy", available=False),
        command("kit:preview", aliases=("look",)),
        command("review", "Reviews ![a](http://x) <b>\x1b", uses_positions=True),
    )
    usual = {
        "commands": Listing(BUILT_INS + commands),
        "jobs": [
            job("cron-a2b3c4d5", "/cron check ci inline every 5m", next_fire=NOW.replace(minute=5)),
            job(
                "cron-a9x8y7z6",
                "/cron standup spawn @daily retain=3 name=tidy-up",
                name="tidy-up",
                paused=True,
            ),
            job("cron-e2e2e2e2", "/cron over spawn @daily", ended="removed"),
        ],
        "providers": ["claude", "codex"],
        "models": {"claude": ["opus", "sonnet"], "codex": ["gpt-5"]},
        "choices": lambda name: CHOICES.get(name, Choices()),
        "webhooks": ["alerts"],
        "chats": lambda: [Chat("chat-1", "/p", "claude", Permissions.ASK, NOW, NOW, "Ops")],
        "file": FILE,
        "zones": Zones("UTC"),
    }
    return ComposerContext(NOW, **(usual | changes))


def at_cursor(marked):
    before, after = marked.split("$0")
    return before + after, len(before)


def edited(text, edit):
    return text[: edit.span.start] + edit.text + text[edit.span.end :]

"""Parsed lines, and previews of schedules."""

from typing import Any

from attrs import frozen


@frozen
class CommandParse:
    text: str
    project: str | None = None


@frozen
class SchedulePreview:
    schedule: str
    timezone: str | None = None
    after: str | None = None
    count: int | None = None


@frozen
class ParsedPrompt:
    kind: str


@frozen
class ParsedCompact:
    kind: str
    focus: str


@frozen
class ParsedArm:
    kind: str
    instruction: str
    mode: str
    schedule: str
    options: dict[str, Any]


@frozen
class ParsedManage:
    kind: str
    subcommand: str
    job_id: str | None


@frozen
class LineFix:
    title: str
    line: str


@frozen
class ParsedError:
    kind: str
    message: str
    fix: str | None
    fixes: list[LineFix]


Parsed = ParsedPrompt | ParsedCompact | ParsedArm | ParsedManage | ParsedError


@frozen
class Preview:
    description: str
    next: list[str]
    timezone: str

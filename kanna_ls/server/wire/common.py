"""What every subject shares."""

from typing import Any

from attrs import frozen

from kanna_ls.model.check import Verdict


@frozen
class Check:
    verdict: Verdict
    before: bool | None
    reasons: list[str]
    label: str
    text: str


@frozen
class Action:
    title: str
    command: str
    arguments: list[dict[str, Any]]


@frozen
class Usage:
    input_tokens: int
    output_tokens: int
    cost: float | None
    text: str


@frozen
class Nothing:
    pass


@frozen
class OfProject:
    project: str


@frozen
class ProjectFilter:
    project: str | None = None


@frozen
class Done:
    pass


@frozen
class Exported:
    text: str

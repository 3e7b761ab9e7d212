"""What a job's history leaves in the inbox."""

import pytest

from kanna_ls.jobs.policy import lifecycle
from kanna_ls.jobs.results.inbox import rules
from kanna_ls.model.inbox import InboxKind
from kanna_ls.model.job import Report
from tests.jobs.story import START, Story


class InboxStory(Story):
    def __init__(self, line):
        super().__init__(line)
        self.items = {}

    def take(self, decision):
        super().take(decision)
        for step in rules.steps(decision, self.items.get(InboxKind.STOPPED)):
            old = self.items.get(step.kind)
            if isinstance(step, rules.RemoveItem):
                self.items.pop(step.kind, None)
            elif old or step.weight != "echo":
                self.items[step.kind] = rules.raised(old, self.job, step, self.now)

    def alarm(self):
        self.tell("fire begin").complete(Report("fine", attention=True))

    def miss(self):
        self.take(lifecycle.miss(self.job, 3, START))

    def dismiss(self):
        self.items.clear()


@pytest.mark.parametrize(
    ("line", "steps", "expected"),
    [
        ("a spawn @hourly", "ok ok", {}),
        ("a spawn @hourly", "fire begin stop", {}),
        ("a spawn @hourly", "fire begin fire complete", {}),
        ("a spawn @hourly trigger=x", "fire unmet", {}),
        ("a spawn @hourly", "bad bad", {"failed": 2}),
        ("a spawn @hourly", "bad ok", {}),
        ("a spawn @hourly", "bad dismiss bad", {"failed": 1}),
        ("a spawn @hourly", "bad remove", {"failed": 1}),
        ("a spawn @hourly", "fire begin crash", {"failed": 1}),
        ("a spawn in 5m", "bad", {"failed": 1}),
        ("a spawn @hourly trigger=x", "fire break_gate fire unmet", {}),
        ("a spawn @hourly trigger=x", "bad fire unmet", {"failed": 1}),
        ("a spawn @hourly", "alarm ok alarm", {"attention": 2}),
        ("a spawn @hourly", "miss ok miss remove", {"missed": 6}),
        ("a spawn @hourly failures=2", "bad bad", {"failed": 2, "stopped": 1}),
        ("a spawn @hourly failures=2", "bad bad resume", {"failed": 2}),
        ("a spawn @hourly", "pause", {}),
        ("a spawn @hourly budget=1k", "ok fire fire", {"stopped": 2}),
        ("a spawn @hourly budget=1k", "ok fire dismiss fire", {}),
        ("a spawn @hourly budget=1k", "ok fire next_day ok", {}),
        ("a spawn @hourly", "fire no_key", {"stopped": 1}),
        ("a spawn @hourly", "fire no_key remove", {}),
        ("a spawn in 5m", "fire no_key", {"stopped": 1}),
        ("goal", "fire begin give_up", {"failed": 1}),
        ("goal", "bad bad bad", {"failed": 3}),
        ("goal", "bad fire begin meet_goal", {}),
        ("goal", "fire begin stop", {}),
    ],
)
def test_a_history_leaves_these_items(line, steps, expected):
    story = InboxStory(line).tell(steps)
    assert {kind: item.count for kind, item in story.items.items()} == expected


def test_a_later_alarm_hides_no_earlier_one():
    job, item = Story("a spawn @hourly").job, None
    for summary in ("a key has leaked", "CI is red", "CI is red"):
        item = rules.raised(item, job, rules.AddItem(InboxKind.ATTENTION, summary), START)
    assert (item.count, item.detail) == (3, "CI is red\na key has leaked")

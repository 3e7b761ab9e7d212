"""Answering a question through code actions, which can only offer a list to pick from."""

from collections.abc import Iterator
from itertools import combinations, islice, product
from math import prod

from kanna_ls.model import actions
from kanna_ls.model.chat import Action, QuestionEntry
from kanna_ls.model.limits import one_line
from kanna_ls.model.turn import Answers, QuestionItem

MOST_ANSWERS = 64


def ways_to_answer(entry: QuestionEntry, chosen: Answers) -> Iterator[Action]:
    """A button for each way to answer all the items. Where those are too many, item by item.

    `chosen` has the items that have been answered that way.
    """
    left = [item for item in entry.question.items if item.id not in chosen]
    picks = [list(islice(_picks(item), MOST_ANSWERS)) for item in left]
    if not left:
        return
    about = one_line(left[0].text, 60)
    is_last_step = prod(map(len, picks)) <= MOST_ANSWERS
    for way in product(*(picks if is_last_step else picks[:1])):
        title = f"{', '.join(' + '.join(labels) for labels in way)} — {about}"
        answers = chosen | {item.id: labels for item, labels in zip(left, way, strict=False)}
        button = actions.answer(title, entry.chat_id, entry.id, answers)
        yield button if is_last_step else Action(title, actions.CHOOSE, button.argument)
    if chosen:
        start = {"chatId": entry.chat_id, "entryId": entry.id, "answers": {}}
        yield Action("Answer from the start", actions.CHOOSE, start)


def _picks(item: QuestionItem) -> Iterator[list[str]]:
    labels = [choice.label for choice in item.choices]
    for size in range(1, (len(labels) if item.multi_select else 1) + 1):
        yield from map(list, combinations(labels, size))

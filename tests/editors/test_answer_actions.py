from kanna_ls.model import actions
from kanna_ls.model.chat import Question, QuestionEntry
from kanna_ls.model.turn import Choice, QuestionItem
from kanna_ls.server.documents.file_actions import ways_to_answer


def asking(count, labels):
    choices = tuple(map(Choice, labels))
    items = tuple(QuestionItem(f"q{n}", "Which?", choices, multi_select=True) for n in range(count))
    return QuestionEntry("chat", "", question=Question("choice", items))


def test_several_choices_can_be_picked_at_once():
    ways = list(ways_to_answer(asking(1, "ab"), {}))
    assert [each.title for each in ways] == ["a — Which?", "b — Which?", "a + b — Which?"]
    assert (ways[-1].command, ways[-1].argument["answers"]) == (actions.ANSWER, {"q0": ["a", "b"]})


def test_too_many_combinations_are_asked_item_by_item():
    entry = asking(2, "abcd")
    first = list(ways_to_answer(entry, {}))[-1]
    assert (first.command, first.argument["answers"]) == (actions.CHOOSE, {"q0": [*"abcd"]})
    second, *_, again = ways_to_answer(entry, first.argument["answers"])
    assert second.command == actions.ANSWER
    assert second.argument["answers"] == {"q0": [*"abcd"], "q1": ["a"]}
    assert (again.command, again.argument["answers"]) == (actions.CHOOSE, {})

"""What a `/task` line and a list of tasks say."""

import pytest

from kanna_ls.config import read_settings
from kanna_ls.model.errors import UserError
from kanna_ls.syntax.task_line import parse_task
from kanna_ls.syntax.task_list import read_task_list


@pytest.mark.parametrize(
    ("typed", "instruction", "options"),
    [
        ("rename a to b", "rename a to b", {}),
        ('x verify="make lint test" cap=2usd', "x", {"verify": "make lint test", "cap": "2usd"}),
        ("x verify=", "x", {"verify": None}),
        ("run it in a sandbox", "run it in a sandbox", {}),
        ("set cap=3 in the settings", "set cap=3 in the settings", {}),
        ("default to DEBUG=1", "default to DEBUG=1", {}),
        ("default to mode=fast", "default to mode=fast", {}),
        ("make spawn every 5m work", "make spawn every 5m work", {}),
        ('"default to cap=3"', "default to cap=3", {}),
        ("one\n  two\nrounds=2", "one\n  two", {"rounds": "2"}),
    ],
)
def test_only_options_that_end_the_line_count(typed, instruction, options):
    line = parse_task(f"/task {typed}")
    assert (line.instruction, line.options) == (instruction, options)


@pytest.mark.parametrize(
    ("typed", "words", "fix"),
    [
        ("", "say what to do", None),
        ("cap=2usd", "say what to do", None),
        ('x verfy="make"', "unknown option", '/task x verify="make"'),
        ('x verify="make test', "not closed", None),
        ("x rounds=many", "rounds", None),
    ],
)
def test_a_mistake_is_named(typed, words, fix):
    error = parse_task(f"/task {typed}")
    assert words in error.message
    assert error.fix == fix


@pytest.mark.parametrize(
    "saved",
    [
        "- one\n- two\n",
        "* one\n+ two",
        "1. one\n1. two\n",
        "9) one\n10) two\n",
        "• one\n•\ttwo\n",
        "– one\n-\xa0two\n",
        "- [ ] one\n- [x] done\n  - with it\n- [X] done\n-[ ] two\n- [ ]\n-\n",
        "[ ] one\n[x] done\n☐ two\n☑ done\n",
        "\ufeff- one  \r\n\r\n- two\r\n",
        "- one\r- two\r",
        "    - one\n    - two\n",
        "---\ntags:\n- no\n---\n# Tonight\nDo these:\n- one\n\n## Later\n\n1. two\n\nThanks.\n",
        "- one\n```\n- code\n```\n<!--\n- hidden\n-->\n> - quoted\n\n- two\n",
    ],
)
def test_a_list_as_people_save_it_gives_the_same_tasks(saved):
    assert [each.instruction for each in read_task_list(saved, "x.md")] == ["one", "two"]


def test_an_item_keeps_what_is_nested_under_it():
    saved = "- [ ] one\n  more cap=1usd\n\xa0\xa0-\xa0[x] a\n    - b\n- [link](x) two\n"
    first, second = read_task_list(saved, "x.md")
    assert (first.instruction, first.options) == ("one more\n- [x] a\n  - b", {"cap": "1usd"})
    assert second.instruction == "[link](x) two"


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        ("", "x.md has no list"),
        ("# Tonight\none\ntwo\n", "x.md has no list"),
        ("- x\n" * 501, "501 tasks, and the limit is 500"),
        ("- one\n- two rounds=0\n", "x.md, line 2: rounds"),
    ],
    ids=range(4),
)
def test_a_list_is_refused_whole(saved, words):
    with pytest.raises(UserError, match=words):
        read_task_list(saved, "x.md")


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ('[tasks]\nverify = "make"', "go under their project"),
        ('[tasks.app]\nverify = "make"', "starts with / or ~"),
        ('[tasks."/app"]\nverfy = "make"', "“verfy” is no option"),
        ('[tasks."/app"]\nrounds = 0', "rounds: "),
    ],
)
def test_a_mistake_in_a_projects_options_is_named(tmp_path, toml, words):
    (tmp_path / "config.toml").write_text(toml)
    with pytest.raises(ValueError, match=words):
        read_settings(tmp_path / "config.toml")

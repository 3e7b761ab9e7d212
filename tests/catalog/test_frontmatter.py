import random

import pytest

from kanna_ls.catalog.header import parse_header
from kanna_ls.model import limits
from tests.cases import rows


def header(head):
    return parse_header(f"---\n{head}\n---\nThe body\n".encode())


@pytest.mark.parametrize(
    ("head", "description"),
    [
        ("description: yes", "yes"),
        ("description: 42", "42"),
        ("description: first\ndescription: last", "last"),
        ("description: it's a: b #1", "it's a: b #1"),
        ("description: `make` and @file", "`make` and @file"),
        ("description: tabs\nmetadata:\n\tkey: value", "tabs"),
        ("x: &a shared\ndescription: *a", "shared"),
        ("description: !!python/object/apply:os.getcwd text", "text"),
        ("description: a\x7fb\x85c\0", "a b c"),
        ("description:", "The body"),
        ("description: [a, b]", "The body"),
        ('description: "closed" and more', "The body"),
        ("- a list", "The body"),
    ],
)
def test_the_description(head, description):
    assert header(head).description == description


@pytest.mark.parametrize(
    ("value", "is_listed"), [("false", False), ('"false"', False), ("no", False), ("True", True)]
)
def test_user_invocable(value, is_listed):
    assert header(f"user-invocable: {value}").user_invocable == is_listed


NOISE = [
    *(b"---\n", b"\n", b"\r", b"\t", b"  ", b": ", b"- ", b"? ", b"#", b"\0", b"\xff", b"\x1b"),
    *(b"[", b"]", b"{", b"}", b'"', b"'", b"|", b">", b"&a ", b"*a", b"!!", b"%", b"...\n"),
    *(b"\\ud800", b"\\U99999999", b"\xe2\x80\xa8", b"\xc2\x85", b"\xef\xbb\xbf", b"<<: "),
    *(b"\nname: ", b"\nargument-hint: ", b"\npaths: ", b"\ndescription: "),
]


def test_any_file_gives_one_line_that_no_terminal_obeys():
    chance = random.Random(5)
    files = [row["text"].encode() for row in rows("skills")]
    descriptions = set()
    for _ in range(5_000):
        content = chance.choice(files)
        for _ in range(chance.randint(1, 4)):
            at = chance.randint(4, 90)
            content = content[:at] + chance.choice(NOISE) + content[at + chance.randint(0, 2) :]
        found = parse_header(content)
        for text in (found.name, found.description, found.argument_hint):
            assert text.replace("\ufeff", "").isprintable(), content
        descriptions.add(found.description)
    assert len(descriptions) > 1_000


@pytest.mark.parametrize("unit", ["[", "{a: ", "- ", "? ", '"', " ", "\n", "\t", "#", "\n--- x"])
def test_the_largest_file_of_any_one_piece_is_answered(unit):
    filling = unit * (limits.COMMAND_FILE_BYTES // len(unit))
    assert header(f"x:\n {filling}").description == "The body"


def test_aliases_are_never_unfolded():
    levels = [f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(40)]
    assert header("\n".join(["a0: &a0 x", *levels, "description: safe"])).description == "safe"

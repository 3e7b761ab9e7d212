"""What a change does inside its files: to tests, and to lines of a kind."""

import asyncio
import os
import re
from collections import Counter
from functools import lru_cache

from kanna_ls.changes.repository import Repository

# Tests by the conventions of Python, JavaScript, TypeScript, Go, Rust, Java, Ruby and C.
TESTS = tuple(
    """
    test tests __tests__ e2e *-tests *_tests **/spec/**/*.rb **/spec/**/*.[jt]s test_*.py *_test.py
    test.py tests.py *.test.* *.spec.[cjmt]*s* *.cy.* *[-_]test.*[jt]s test-*.*[jt]s test.*[jt]s
    *_test.go tests.rs *_test.rs *_tests.rs Test[A-Z]*.java *Test.java *Tests.java *IT.java
    *Test.kt *_spec.rb *_test.rb test_*.rb test_*.c* *_test.c* *_unittest.c* *.bats
    """.split()  # noqa: SIM905
)
# These are POSIX regexes, which Python reads in the same way.
_TEST_CASE = (
    r"def test_?[A-Za-z0-9_]|func (Test|Example|Fuzz)|#\[(tokio::)?test|@Test|TEST(_F)?\("
    r"|(^|[ \t])(it|test)[( ][\"'`]"
)
_CONFLICT = r"^(<<<<<<<|>>>>>>>) "
DELETED_TESTS = "deleted tests"


def matches(path: str, globs: tuple[str, ...]) -> bool:
    """Tell whether a glob matches the file or one of its folders, as in `.gitignore`."""
    return _compiled(globs).search(path) is not None


@lru_cache(maxsize=256)
def _compiled(globs: tuple[str, ...]) -> re.Pattern[str]:
    def translate(part: re.Match[str]) -> str:
        wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
        is_set = re.fullmatch(r"\[(\w|a-z|A-Z|0-9|(?<=\[)-)+\]", part[0])
        return wildcards.get(part[0]) or (part[0] if is_set else re.escape(part[0]))

    def regex(it: str) -> str:
        body = re.sub(r"\*\*/|\*\*|\[[^\]]+\]|.", translate, it.removeprefix("/"))
        return f"^{body}" if "/" in it else body

    return re.compile(f"(?:^|/)(?:{'|'.join(map(regex, globs))})(?:/|\\Z)", re.DOTALL)


def is_test(path: str) -> bool:
    return matches(path, TESTS)


async def matches_gained(repository: Repository, old: str, new: str, regex: str) -> Counter[str]:
    """Return how many more matches each file has in the new tree, which is negative for fewer."""
    flags = ("-r", "-p", "-M", "-U0", "--text", "--no-prefix", f"-G{regex}")
    patch = os.fsdecode(await repository.git.run("diff-tree", *flags, old, new))
    return await asyncio.to_thread(_count, patch, regex)


def _count(patch: str, regex: str) -> Counter[str]:
    gained = Counter[str]()
    for file in patch.split("\ndiff --git "):
        header, _, hunks = file.partition("\n@@")
        names = re.findall(r"(?m)^(?:---|\+\+\+) (?!/dev/null)(.*?)\t?$", header)
        for sign, line in re.findall(r"(?m)^([+-])(.*)", hunks):
            gained[names[-1]] += len(re.findall(regex, line)) * (1 if sign == "+" else -1)
    return gained


async def cautions(repository: Repository, old: str, new: str) -> dict[str, str]:
    """Return the files that lose tests or gain conflict markers, each with words for that."""
    gained = await matches_gained(repository, old, new, f"{_TEST_CASE}|{_CONFLICT}")
    if not gained:
        return {}
    cases = await matches_gained(repository, old, new, _TEST_CASE)
    markers = await matches_gained(repository, old, new, _CONFLICT)
    fewer = [it for it in -cases if is_test(it) or it.endswith(".rs")]
    return dict.fromkeys(fewer, DELETED_TESTS) | dict.fromkeys(+markers, "conflict markers")

import pytest

from kanna_ls.agents.codex.tools import script_of
from kanna_ls.agents.permissions import are_project_files, only_reads


@pytest.mark.parametrize(
    "line",
    [
        "ls -la src",
        "cat 'a b.txt' | grep -n \"x y\" | wc -l",
        "git status && git diff --stat; git log -3",
        "rg -n foo src/*.py 2>/dev/null",
        "find . -name '*.py'",
        "sed -n 1,20p README.md",
    ],
)
def test_plain_readers_only_read(line):
    assert only_reads(line)


@pytest.mark.parametrize(
    "line",
    [
        "",
        "touch x",
        "./ls",
        "ls > x",
        "ls\ntouch x",
        "ls & touch x",
        "ls && touch x",
        "echo $(touch x)",
        'echo "`touch x`"',
        "X=1 ls",
        "ls 'open",
        "find . -delete",
        "find *",
        "sed -i s/a/b/ x",
        "sort -o x y",
        "uniq x y",
        "rg --pre=sh x",
        "git push",
        "git diff --output=x",
        "cd other && git status",
    ],
)
def test_anything_else_may_write(line):
    assert not only_reads(line)


def test_only_a_system_shell_is_taken_off_a_codex_command():
    assert script_of("/bin/zsh -lc 'ls -l'") == "ls -l"
    assert script_of("/tmp/bash -c ls") == "/tmp/bash -c ls"


def test_project_files_exclude_links_that_leave_and_the_agents_settings(tmp_path):
    (tmp_path / "up").symlink_to(tmp_path.parent)
    assert are_project_files(["a", f"{tmp_path}/src/b"], tmp_path)
    for paths in ([], ["a", "../b"], ["up/a"], [".git/config"], ["sub/.Claude/settings.json"]):
        assert not are_project_files(paths, tmp_path)

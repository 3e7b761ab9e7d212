import pytest

from kanna_ls.catalog.expand import expand, roster_text
from kanna_ls.catalog.scan import scan
from kanna_ls.composer.messages import command_markdown
from kanna_ls.model import limits
from tests.catalog.machine import described, write


def command(machine, text):
    write(machine.projects / "commands/it.md", text)
    return machine.scan().find("it")


@pytest.mark.parametrize(
    ("body", "arguments", "expected"),
    [
        ("Fix $ARGUMENTS now", ' a  "b c" ', 'Fix a  "b c" now'),
        ("Fix $ARGUMENTS.", "", "Fix ."),
        ("From $1 to $2, then $1.", "a b", "From a to b, then a."),
        ("$9", "1 2 3 4 5 6 7 8 ninth", "ninth"),
        ("$1|$2|$3|$4", "\"a b\" 'c d' “e f” g", "a b|c d|e f|g"),
        ("$1|$2", "it's C:\\new", "it's|C:\\new"),
        ("$1 and $2", "a", "a and $2"),
        ("$ARGUMENTS[1] $ARGUMENTS[2]", "a b", "b $ARGUMENTS[2]"),
        ("$1 under $1,200, $10, $1.50, $5k, $0.09", "a", "a under $1,200, $10, $1.50, $5k, $0.09"),
        ("$1 $2 $ARGUMENTS", "$2 \\1$ARGUMENTS", "$2 \\1$ARGUMENTS $2 \\1$ARGUMENTS"),
        ("!`touch ran` and @README.md: $1", "a", "!`touch ran` and @README.md: a"),
        ("`gh pr view $1` | awk '{s+=$2}'", "a b", "`gh pr view a` | awk '{s+=b}'"),
        ("Costs $10 or $ARGUMENTS_X", "a", "Costs $10 or $ARGUMENTS_X\n\nARGUMENTS: a"),
        ("No place", "", "No place"),
        ("", "", "Does it"),
    ],
)
def test_a_command_becomes_its_body(machine, body, arguments, expected):
    text = f"---\ndescription: Does it\n---\n\n{body}\n"
    assert expand(command(machine, text), arguments) == expected
    assert expand(command(machine, "\ufeff" + text.replace("\n", "\r\n")), arguments) == expected


@pytest.mark.parametrize(("body", "uses"), [("$2", True), ("$1,200 $10 $ARGUMENTS", False)])
def test_a_command_that_numbers_its_arguments_is_marked(machine, body, uses):
    assert command(machine, body).uses_positions == uses


def test_a_plugins_command_finds_its_own_files(machine):
    kit = machine.install_plugin("kit")
    write(kit / "commands/git/sync.md", "Run ${CLAUDE_PLUGIN_ROOT}/sync.sh")
    assert expand(machine.scan().find("kit:git:sync"), "") == f"Run {kit}/sync.sh"


def test_a_skill_becomes_a_pointer_and_a_line_of_the_roster(machine):
    file = write(machine.projects / "skills/chart/SKILL.md", described("|\n  Draws\n  charts"))
    listing = machine.scan()
    assert expand(listing.find("chart"), "sales.csv") == (
        f'Use the skill "chart": read {file} and follow it.\n\nARGUMENTS: sales.csv'
    )
    assert roster_text(listing.roster).endswith(f"\n\n- chart: Draws charts (file: {file})")
    assert roster_text(()) == ""


def test_a_file_that_has_gone_or_is_too_large_is_refused(machine):
    found = command(machine, "x" * (limits.COMMAND_FILE_BYTES + 1))
    with pytest.raises(OSError, match="larger than 1,048,576 bytes"):
        expand(found, "")
    found.path.unlink()
    with pytest.raises(FileNotFoundError):
        expand(found, "")


@pytest.mark.parametrize(
    ("body", "warns"),
    [
        ("Run awk '{s+=$2}' on it", True),
        ("Run `awk '{print $2}'` and `echo \\$2` on $1", False),
        ("Run `cut -f $1`", True),
        ("```sh\necho $1\n```", True),
        ("Review $1, then run `make`", False),
        ("Run `awk '{print $(2)}'` and `echo ${2}` on $ARGUMENTS", False),
    ],
)
def test_a_position_inside_code_is_pointed_out(tmp_path, body, warns):
    write(tmp_path / ".claude/commands/x.md", body)
    command = scan(tmp_path / "project", {"HOME": str(tmp_path)}, trusted=True).find("x")
    assert ("`$(2)` in awk" in command_markdown(command)) == warns
    if "$(2)" in body:
        assert expand(command, "a b") == body.replace("$ARGUMENTS", "a b")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_a_file_in_utf_16_is_listed_with_the_cause(tmp_path, encoding):
    (path := tmp_path / ".claude/skills/tea/SKILL.md").parent.mkdir(parents=True)
    path.write_text("---\ndescription: Tea\n---\nBrew", encoding)
    skill = scan(tmp_path / "project", {"HOME": str(tmp_path)}, trusted=True).find("tea")
    assert skill.description.startswith("tea/SKILL.md is not UTF-8")
    with pytest.raises(OSError, match="Save it as UTF-8"):
        expand(skill, "")

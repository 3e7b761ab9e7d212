"""Where a check runs, how often, and what it leaves."""

from datetime import timedelta

from kanna_ls.changes import messages
from kanna_ls.checks.command import CheckCommand
from tests.changes.rig import COMMIT, JOB, paths


def command(rig, line):
    return CheckCommand(line, str(rig.project), timedelta(minutes=1))


async def checked(rig, script, line, **options):
    await rig.begin(script, verify=line, **options)
    check = (await rig.checks.check_lease(command(rig, line), rig.tree)).check
    return check, await rig.end(check=check)


async def test_a_base_is_checked_once_and_so_is_a_change_that_touches_no_judge(rig):
    rig.init()
    log = rig.folder / "log"
    line = f"touch written; ls | grep -v written | xargs >> {log}"
    check, change = await checked(rig, "touch b", line)
    assert (check.text, paths(change)) == ("Verified: passes, as before.", ["b"])
    await checked(rig, "touch c test_c.py", line)
    assert log.read_text().splitlines() == ["a", "a b", "a b c", "a b c test_c.py"]
    rig.worktrees.remove(JOB)
    await rig.worktrees.close()
    assert not list(rig.home.glob(f"{JOB}*"))


async def test_a_later_run_does_not_inherit_an_open_changes_judges(rig):
    rig.init("echo false > check.sh")
    await checked(rig, "echo true > check.sh", "sh check.sh")
    check, change = await checked(rig, "touch b", "sh check.sh")
    assert (check.verdict, check.judges) == ("unproven", ("check.sh",))
    assert messages.text(change).endswith("judges of the check:\nM check.sh (+1 −1)")


async def test_a_check_sees_nothing_that_a_run_or_an_earlier_check_left(rig, sandbox_option):
    rig.init("echo node_modules > .gitignore; mkdir node_modules; echo mine > node_modules/a")
    # Only a sandbox has a home folder of its own.
    plant = "echo theirs > node_modules/a" + "; echo note > ~/note" * sandbox_option["sandbox"]
    look = "cat node_modules/a ~/note 2>/dev/null"
    check, _ = await checked(rig, f"touch b; {plant}", f"{look}; {plant}", **sandbox_option)
    assert (check.verdict, check.output) == ("verified", "mine")


async def test_only_a_build_of_the_base_is_kept(rig):
    rig.init("echo target > .gitignore")
    line = (
        "mkdir -p target; touch target/.rustc_info.json; ls | xargs >> target/log; cat target/log"
    )
    await checked(rig, "mkdir target; echo planted > target/log; touch b", line)
    check, _ = await checked(rig, "touch c", line)
    assert check.output.splitlines() == ["a target", "a b c target"]


async def test_dependencies_of_another_branch_prove_nothing(rig):
    rig.init("echo a==1 > requirements.txt; mkdir node_modules; echo node_modules > .gitignore")
    rig.user(f"touch node_modules/a; git checkout -qb next; echo a==2 > requirements.txt; {COMMIT}")
    check, _ = await checked(rig, "touch b", "true", base="main")
    assert check.verdict == "unproven"
    assert "another requirements.txt" in check.reasons[0]


async def test_a_change_that_breaks_the_setup_has_failed(rig):
    rig.init()
    check, _ = await checked(rig, "rm a", "true", setup="ls a")
    assert check.text == "Verify failed: passed before, fails now."
    assert "setup= failed" in check.output


async def test_a_review_points_out_deleted_tests_and_conflict_markers(rig):
    rig.init("printf 'def test_a(): 1\\ndef test_b(): 1\\n' > test_a.py; echo x > b.test.js")
    change = await rig.run("echo 'def test_a(): 1' > test_a.py; rm b.*; echo '<<<<<<< HEAD' >> a")
    assert messages.apply_warning(change) == (
        "Read with care (conflict markers): a."
        " Read with care (deleted tests): b.test.js, test_a.py."
    )


async def test_in_the_checkout_an_edited_judge_or_runner_is_unproven(rig):
    rig.user("mkdir -p tests node_modules; touch tests/a tests/b node_modules/runner")
    check = command(rig, "touch tests/.cache; ls done")
    for script, edited in [
        ("touch done", None),
        ("rm tests/a; echo > node_modules/runner", "node_modules/, tests/a."),
    ]:
        await rig.checks.begin_in_checkout(check, JOB, rig.checkout)
        rig.user(script)
        found = (await rig.checks.check_checkout(check, JOB, rig.checkout, False, [])).check
        assert found.verdict == ("unproven" if edited else "verified")
        assert not edited or found.reasons[0].endswith(edited)

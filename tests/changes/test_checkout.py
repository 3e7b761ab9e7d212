"""What a reset keeps, and what a capture leaves out."""

from kanna_ls.changes.git import Git
from kanna_ls.model.change import StartPoint
from kanna_ls.model.workspace import Workspace
from kanna_ls.worktrees.checkout import Checkout
from kanna_ls.worktrees.dependencies.provided import Provided
from kanna_ls.worktrees.trash import Trash
from tests.changes.rig import files_of, shell


async def test_what_was_provided_outlasts_a_reset_and_is_in_no_tree(rig):
    rig.init("printf '*.log\\nbuild' > .gitignore")
    repository = await rig.changes.repository(str(rig.root), str(rig.root))
    top, trash = rig.home / "job/repo", Trash(rig.children, rig.home / ".trash")
    checkout = Checkout.at(Git(rig.children, Workspace(top, rig.environment)), repository, trash)
    commit, tree = rig.user("git rev-parse HEAD HEAD^{tree}").split()
    start, provided = StartPoint(commit, tree, tree), ["build/deps/", "[a] b/", "made.log"]
    assert await checkout.reset(start, None, provided)
    script = "mkdir -p build/deps '[a] b'; touch build/x build/deps/x '[a] b/x' made.log x.log new"
    shell(f"{script}; git add -f '[a] b' build/deps made.log", top, rig.environment)

    Provided(never=provided).write(top.parent)
    left = await checkout.capture(start)
    assert await repository.git.line("diff-tree", "-r", "--name-only", tree, left.tree) == "new"
    assert "[a] b/" in left.ignored
    assert not await checkout.reset(start, None, provided)
    assert sorted(files_of(top)) == [".gitignore", "[a] b/x", "a", "build/deps/x", "made.log"]
    await trash.close()

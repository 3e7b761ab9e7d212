"""Whole jobs to start from. Each is isolated, and limited in what it may spend."""

from attrs import frozen

from kanna_ls.syntax.words import quote_value


@frozen
class ProjectCommands:
    """A project's own shell commands. None where its files show none."""

    test: str | None = None
    # It installs the dependencies.
    setup: str | None = None
    # The registries that they come from.
    hosts: tuple[str, ...] = ()


@frozen
class Recipe:
    name: str
    summary: str
    line: str


def _recipe(name: str, summary: str, instruction: str, rest: str) -> Recipe:
    return Recipe(name, summary, f"/cron {instruction} spawn {rest} name={name} failures=3")


def recipes(project: ProjectCommands) -> dict[str, Recipe]:
    """Return every recipe by its name, with the project's own commands filled in."""
    command = project.test or "make test"
    test = quote_value(command)
    five_times = quote_value(f"for n in 1 2 3 4 5; do {command} || exit; done")
    setup = f" setup={quote_value(project.setup)}" if project.setup else ""
    hosts = ",".join(project.hosts) or "pypi.org,files.pythonhosted.org,registry.npmjs.org"
    table = (
        _recipe(
            "fix-tests",
            "Fix failing tests overnight, and check the fix",
            "Fix the failing tests. Find the cause, and never weaken or skip a test.",
            f"0 2 * * * sandbox trigger={test} on=exit_non_zero verify={test}"
            " cap=2Mtokens timeout=45m catchup=12h",
        ),
        _recipe(
            "bump-deps",
            "Bump dependencies each week, and keep the tests passing",
            "Update the dependencies to their latest compatible versions, with the lock file."
            " Fix what breaks, and list the major versions that you left.",
            f"0 3 * * mon sandbox{setup} verify={test} hosts={hosts}"
            " cap=2Mtokens timeout=45m catchup=2d",
        ),
        _recipe(
            "flaky-tests",
            "Run the tests five times, and fix one that fails only sometimes",
            "A test failed in one of five runs. If it is flaky, remove the cause, with no retry"
            " or sleep. If it always fails, report that and change nothing.",
            # One round, since a test that always fails is to be left failing.
            f"0 4 * * sat sandbox trigger={five_times} on=exit_non_zero verify={five_times}"
            " rounds=1 notes cap=2Mtokens timeout=1h catchup=2d",
        ),
        _recipe(
            "check-docs",
            "Check the docs against the code, when there are new commits",
            "Check the README and the docs against the code, and correct what is no longer true."
            " Change only documentation.",
            '0 3 * * wed sandbox trigger="git log --oneline --since=7.days" notes cap=1Mtokens'
            " timeout=30m catchup=2d",
        ),
        # `gh` needs the user's login, which a sandbox hides. So the trigger fetches the log, and
        # the agent, which reads what strangers may have written, can only look.
        _recipe(
            "watch-ci",
            "Explain each new failure of GitHub Actions",
            "CI has failed. Report the likely cause, from the end of its log: {output}",
            'every 15m worktree trigger="ids=$(gh run list --status failure --limit 1'
            " --json databaseId --jq '.[].databaseId') && for id in $ids;"
            ' do echo Run $id; gh run view $id --log-failed | tail -n 100; done"'
            " on=changed permissions=read to=notify"
            " cap=500k budget=2Mtokens timeout=10m",
        ),
        _recipe(
            "fix-todos",
            "Work through the files with a TODO or FIXME, one change for each",
            "Do what the TODO and FIXME comments in {item} ask, and remove those that you settle."
            " Leave any that needs a decision.",
            f"@hourly sandbox each=\"git grep -lwE 'TODO|FIXME' || test $? = 1\" verify={test}"
            " open=3 cap=2Mtokens timeout=30m",
        ),
        _recipe(
            "fix-issues",
            "Open a draft pull request for each issue with the label kanna",
            "Resolve the issue {item}",
            f"every 15m sandbox issues=kanna verify={test} pr=draft open=3"
            " cap=2Mtokens timeout=45m",
        ),
        _recipe(
            "morning-digest",
            "Say each weekday morning what is new in the repository",
            "Summarise the commits that are new since your last digest: what changed, what looks"
            " risky, and what needs me. Keep the latest commit in your notes.",
            '0 8 * * mon-fri sandbox trigger="git log --oneline --since=3.days" permissions=read'
            " notes cap=500k timeout=10m catchup=8h",
        ),
    )
    return {recipe.name: recipe for recipe in table}

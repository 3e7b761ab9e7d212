"""Applying `.kanna` files: several projects, exports, renamed files and warnings."""

import pytest

from tests.support.client import Refused

pytestmark = pytest.mark.usefixtures("shared_host")

DEPS = "/cron bump deps spawn @yearly"


@pytest.fixture
def apply(client, sandbox):
    async def apply(name, text, **params):
        path = sandbox.project / name
        path.write_text(text)
        return await client.call("kanna/file/apply", path=str(path), text=text, **params)

    return apply


def actions(applied):
    return [(each["action"], each["jobId"]) for each in applied["changes"]]


async def job_ids(client, project):
    listed = await client.call("kanna/job/list", project=str(project))
    return [job["id"] for job in listed["jobs"]]


TWO_JOBS = f"### deps\n{DEPS}\n###\n/cron nameless spawn @yearly\n"


async def test_a_renamed_file_takes_its_jobs_over(client, sandbox, apply):
    await apply("old.kanna", TWO_JOBS)
    deps, nameless = await job_ids(client, sandbox.project)
    (sandbox.project / "old.kanna").unlink()
    listed = (await client.call("kanna/job/list", project=str(sandbox.project)))["jobs"]
    assert [job["fileChanged"] for job in listed] == [True, True]
    moved = await apply("new.kanna", TWO_JOBS.replace("bump", "raise"))
    assert actions(moved) == [("update", deps), ("update", nameless)]
    assert all("old.kanna" in each["note"] for each in moved["changes"])


async def test_an_export_takes_its_jobs_over(client, sandbox, apply):
    await (await client.new_chat()).arm("typed spawn @yearly")
    await apply("old.kanna", TWO_JOBS)
    ids = await job_ids(client, sandbox.project)
    exported = (await client.call("kanna/job/export", project=str(sandbox.project)))["text"]
    line = "/cron bump deps spawn @yearly name=deps permissions=ask provider=claude"
    assert f"### deps\n{line}\n" in exported
    planned = await apply("all.kanna", exported, dryRun=True)
    assert actions(planned) == [("update", each) for each in ids]
    assert planned["changes"][0]["note"] == "taken over from the chat that armed it"
    assert actions(await apply("all.kanna", exported)) == actions(planned)
    assert actions(await apply("all.kanna", exported)) == [("keep", each) for each in ids]
    assert await job_ids(client, sandbox.project) == ids
    assert actions(await apply("all.kanna", "")) == [("remove", each) for each in ids]


async def test_a_file_that_is_still_there_keeps_its_jobs_from_a_copy(apply):
    await apply("old.kanna", TWO_JOBS)
    assert actions(await apply("other.kanna", TWO_JOBS, dryRun=True)) == [("arm", None)] * 2


async def test_one_file_serves_several_projects_and_warns_as_a_typed_line(client, sandbox, apply):
    other = sandbox.new_project("other")
    text = "### deps\n/cron /nope spawn * 9 1 1 *\n"
    planned = await apply("jobs.kanna", text, dryRun=True)
    assert (planned["project"], planned["chatId"]) == (str(sandbox.project), None)
    here = await apply("jobs.kanna", text)
    there = await apply("jobs.kanna", text, project=str(other))
    for applied in (planned, here, there):
        warnings = " ".join(applied["changes"][0]["warnings"])
        assert ("60 times" in warnings, "/nope" in warnings) == (True, True)
        assert "Fires are skipped" not in warnings
    assert there["project"] == str(other)
    assert here["chatId"] != there["chatId"]

    await apply("jobs.kanna", "", project=str(other))
    assert await job_ids(client, other) == []
    assert actions(await apply("jobs.kanna", text)) == [("keep", here["changes"][0]["jobId"])]


async def test_a_refusal_names_its_line_and_changes_nothing(client, sandbox, apply):
    many = "".join(f"###\n/cron job {n} spawn @yearly\n" for n in range(30))
    for text, line in (
        ("/cron a\nb spwan @daily", 2),
        (f"{DEPS} name=a\n###\n/cron b spawn @daily name=A", 3),
        (f"{many}###\n{DEPS} provider=nobody", 62),
    ):
        with pytest.raises(Refused, match=f"Line {line}: "):
            await apply("jobs.kanna", text)
    assert await job_ids(client, sandbox.project) == []
    planned = await apply("jobs.kanna", f"{DEPS} provider=nobody", dryRun=True)
    assert planned["changes"][0]["warnings"][0].startswith("Refused: ")
    applied = await apply("jobs.kanna", many)
    assert [job_id for _, job_id in actions(applied)] == await job_ids(client, sandbox.project)


async def test_a_long_file_gets_the_faults_of_its_latest_text(client, sandbox, apply):
    uri = (sandbox.project / "long.kanna").as_uri()
    lines = "".join(f"###\n/cron job {n} spawn @yearly\n" for n in range(300))
    assert await client.edit(uri, lines) == []
    planned = await apply("long.kanna", lines, dryRun=True)
    assert [each["line"] for each in planned["changes"]] == lines.splitlines()[1::2]
    (fault,) = await client.edit(uri, f"{lines}###\n/cron b spawn every day at 7")
    assert fault["range"]["start"]["line"] == 601
    fixes = [each for each in await client.code_actions(uri, line=601) if "edit" in each]
    assert [(each["title"], each["isPreferred"]) for each in fixes] == [
        ("Run every day at 07:00 (0 7 * * *)", False),
        ("Run every day at 19:00 (0 19 * * *)", False),
    ]
    *shown, more = await client.edit(uri, lines.replace("spawn", "spwan"))
    assert (len(shown), "more follow from line 402" in more["message"]) == (200, True)

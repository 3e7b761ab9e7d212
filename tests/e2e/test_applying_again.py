"""Applying a file again, or its export, arms nothing twice and loses nothing."""

import pytest

pytestmark = pytest.mark.usefixtures("shared_host")


@pytest.fixture
def apply(client, sandbox):
    async def apply(name, text):
        (path := sandbox.project / name).write_text(text)
        applied = await client.call("kanna/file/apply", path=str(path), text=text)
        return [(each["action"], each["jobId"]) for each in applied["changes"]]

    return apply


async def test_a_file_takes_its_jobs_back_from_its_export(client, apply):
    text = "/cron a spawn @yearly\n### b\n/cron b spawn @monthly"
    taken = [("update", job_id) for _, job_id in await apply("jobs.kanna", text)]
    exported = (await client.call("kanna/job/export"))["text"]
    for _ in range(2):
        assert await apply("export.kanna", exported) == taken
        assert await apply("jobs.kanna", text) == taken


async def test_an_export_has_the_model_and_that_a_job_is_paused(client, apply):
    chat = await client.new_chat(model="haiku")
    await client.call("kanna/job/pause", jobId=(await chat.arm("a spawn @yearly"))["id"])
    exported = (await client.call("kanna/job/export"))["text"]
    await chat.call("delete")
    ((_, job_id),) = await apply("export.kanna", exported)
    job = (await client.call("kanna/job/get", jobId=job_id))["job"]
    assert (job["options"]["model"], job["paused"], job["nextFire"]) == ("haiku", True, None)
    job = (await client.call("kanna/job/resume", jobId=job_id))["job"]
    assert ("paused" in job["options"], job["paused"]) == (False, False)


async def test_a_one_shot_that_is_over_is_not_armed_again_and_blocks_nothing(client, apply):
    text = "/cron inline in 1s trigger='echo a'\n###\n/cron b spawn at 2020-01-01 09:00"
    (_, job_id), past = await apply("jobs.kanna", text)
    await client.until(lambda: client.said("kanna/job/removed"))
    *kept, (action, _) = await apply("jobs.kanna", f"{text}\n###\n/cron c spawn @yearly")
    assert (kept, past, action) == ([("keep", job_id), past], ("keep", None), "arm")

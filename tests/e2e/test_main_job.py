"""From a misspelt line to a completed run, as an editor sees it."""

import json


async def test_a_misspelt_line_is_marked_fixed_armed_and_run(client, sandbox):
    chat = await client.new_chat()
    uri, typed = f"kanna://chat/{chat.id}", "/cron check ci spwan @daily"

    (fault,) = await client.edit(uri, typed)
    marked = slice(fault["range"]["start"]["character"], fault["range"]["end"]["character"])
    assert typed[marked] == "spwan"

    (fix,) = await client.code_actions(uri)
    (edit,) = fix["edit"]["changes"][uri]
    start, end = (edit["range"][side]["character"] for side in ("start", "end"))
    line = typed[:start] + edit["newText"] + typed[end:]
    assert (line, fix["isPreferred"]) == ("/cron check ci spawn @daily", True)
    assert await client.edit(uri, line) == []

    job = await chat.arm(line.removeprefix("/cron "))
    run = await client.run_now(job)

    cards = [each["entry"] for each in client.said("kanna/chat/entry")]
    states = [each["state"] for each in cards if each["kind"] == "run"]
    assert list(dict.fromkeys(states)) == ["queued", "running", "completed"]
    spawned = await client.open_chat(run["chatId"])
    assert [each["text"] for each in spawned.entries()] == ["check ci", "echo: check ci"]
    assert spawned.state["jobId"] == job["id"]
    assert "check ci" in json.dumps(sandbox.anthropic.requests[-1]["body"]["messages"])

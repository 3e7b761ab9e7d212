"""What is deleted, and what never is."""

import asyncio
import json
import re
from contextlib import suppress
from datetime import timedelta
from functools import partial

import pytest
from attrs import evolve

from kanna_ls.chats.chats import Chats
from kanna_ls.chats.markdown import as_markdown, markdown_page
from kanna_ls.chats.retention import ChatRetention
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.dispatch import Dispatcher
from kanna_ls.model.chat import AssistantEntry, NoticeEntry, RunEntry
from kanna_ls.model.turn import Permissions
from tests.agents.rig import last_sent, until, write


def is_in_a_session(home, word):
    while True:
        with suppress(FileNotFoundError):  # The host is deleting some, so look again.
            return any(word.encode() in path.read_bytes() for path in home.rglob("*.jsonl"))


async def test_session_files_go_once_nothing_can_resume_them(shared_host, client, sandbox, agent):
    home = sandbox.home / f".{agent}"
    foreign = write(home / "projects/x/11111111-1111-1111-1111-111111111111.jsonl", "the ibis")

    holds = partial(is_in_a_session, home)

    chat, deleted = await client.new_chat(provider=agent), await client.new_chat(provider=agent)
    await deleted.turn("the stork")
    write(sandbox.home / ".claude/commands/greet.md", "Say hello to $ARGUMENTS")
    for text in ("the heron", "/compact", "/greet the heron"):
        await chat.turn(text)
    job = await chat.arm("the crane spawn @yearly")
    await until(lambda: holds("the heron") and holds("the stork"))
    await chat.turn("/clear")
    await deleted.call("delete")
    spawned = await client.open_chat((await client.run_now(job))["chatId"])
    await spawned.call("update", archived=True)
    await chat.turn("the egret")
    await until(lambda: not any(map(holds, ("the heron", "the stork", "the crane"))))
    assert holds("the egret")
    assert foreign.exists()
    await spawned.turn("go on")
    assert "echo: the crane" in last_sent(sandbox.api(agent))


@pytest.mark.long
async def test_a_chat_that_is_archived_while_in_use_loses_its_session_later(client, sandbox):
    holds = partial(is_in_a_session, sandbox.home / ".claude")
    chat, other = await client.new_chat(provider="claude"), await client.new_chat(provider="claude")
    await other.turn("the stork")
    check = "test ! -e worked || until test -e go; do sleep 0.05; done"
    line = f'the crane [[shell touch worked]] spawn @yearly permissions=auto verify="{check}"'
    job = await chat.arm(line)
    run_id = (await client.call("kanna/job/run", jobId=job["id"]))["run"]["id"]
    await client.until(lambda: "Checking the work" in (client.runs[run_id]["result"] or ""))
    await client.call("kanna/chat/update", chatId=client.runs[run_id]["chatId"], archived=True)
    await other.call("delete")
    await until(lambda: not holds("the stork"))
    assert holds("the crane")
    (sandbox.project / "go").touch()
    await until(lambda: not holds("the crane"))


async def test_the_session_that_our_summary_replaces_is_deleted(shared_host, client, sandbox):
    write(sandbox.home / ".claude/commands/compact.md", "It hides Claude Code's own.")
    holds = partial(is_in_a_session, sandbox.home / ".claude")
    chat = await client.new_chat(provider="claude")
    await chat.turn("the heron")
    await until(lambda: holds("the heron"))
    await chat.turn("/compact [[say the gist]]")
    await until(lambda: not holds("the heron"))
    assert holds("the gist")
    assert [each["kind"] for each in await chat.turn("go on")] == ["assistant"]
    assert last_sent(sandbox.api("claude")).count("the gist") == 1


@pytest.mark.long
@pytest.mark.parametrize("can_delete", [True, False])
async def test_a_failed_compaction_says_why_and_deletes_its_summarys_session(
    shared_host, client, sandbox, can_delete
):
    home = sandbox.home / ".claude"
    if not can_delete:
        write(sandbox.bin / "rm", "#!/bin/sh\nexit 1").chmod(0o755)
    write(home / "commands/compact.md", "It hides Claude Code's own.")
    # The chat's CLI dies as the one for the summary's session starts.
    hook = (
        "if test -e ~/pid; then kill -KILL $(cat ~/pid);"
        " while kill -0 $(cat ~/pid); do sleep 0.02; done; else echo $PPID > ~/pid; fi"
    )
    hooks = [{"matcher": "startup", "hooks": [{"type": "command", "command": hook}]}]
    write(home / "settings.json", json.dumps({"hooks": {"SessionStart": hooks}}))
    chat = await client.new_chat(provider="claude")
    await chat.turn("the heron")
    await until(lambda: is_in_a_session(home, "the heron"))
    (error,) = await chat.turn("/compact [[say the gist]]")
    assert (error["kind"], "delete" in error["text"]) == ("error", False)
    assert is_in_a_session(home, "the heron")
    assert is_in_a_session(home, "the gist") is not can_delete


@pytest.mark.long
async def test_a_job_keeps_the_sessions_of_twenty_runs_that_nobody_wrote_in(client, sandbox):
    def sessions():
        return {path.name for path in (sandbox.home / ".claude").rglob("*.jsonl")}

    chat = await client.new_chat(provider="claude")
    job = await chat.arm("the crane spawn @yearly")
    made = []
    for number in range(23):
        run = await client.run_now(job)
        if number == 0:
            await (await client.open_chat(run["chatId"])).turn("go on")
        await until(lambda: sessions() - set(made))
        made.extend(sessions() - set(made))
    assert len(made) == 23
    await until(lambda: sessions() == {made[0], *made[3:]})


async def test_keep_chats_takes_only_old_cards_and_unanswered_spawned_chats(host):
    store, add, chat = host.store, host.container[Transcripts].add, host.chat

    def spawn(written_in=False):
        made = host.container[Chats].add(
            chat.project, "", "claude", None, Permissions.ASK, job_id="j"
        )
        return store.chats.save(evolve(made, written_in=written_in))

    def run_card(text, state):
        add(RunEntry(chat.id, text, job_id="j", run_id="r", state=state, line=""))

    old, answered, with_job = spawn(), spawn(written_in=True), spawn()
    await host.arm("x spawn @yearly", with_job)
    for _ in range(150):
        run_card("old", "completed")
        add(NoticeEntry(chat.id, "delivery", job_id="j"))
    run_card("under way", "running")
    add(AssistantEntry(chat.id, "answer"))
    host.time += timedelta(days=31)
    run_card("new", "completed")
    new = spawn()

    await host.container[ChatRetention].maintain()
    assert len(store.entries.after(chat.id, 0, 1000)) == 303
    (host.folder / "config.toml").write_text('[jobs]\nkeep_chats = "30d"')
    await host.container[ChatRetention].maintain()
    texts = [each.text for each in store.entries.after(chat.id, 0, 1000)]
    assert texts == ["under way", "answer", "new"]
    kept = [bool(store.chats.find(each.id)) for each in (old, answered, with_job, new, chat)]
    assert kept == [False, True, True, True, True]


async def test_a_large_chat_exports_in_pages_and_leaves_nothing_when_deleted(host):
    store, chat = host.store, host.chat
    for n in range(120):
        words = " ".join(f"heron{n}x{m}" for m in range(2_000))
        host.container[Transcripts].add(AssistantEntry(chat.id, words))
    pages = [await markdown_page(store, chat, None)]
    while cursor := pages[-1][1]:
        pages.append(await markdown_page(store, chat, cursor))
    assert len(pages) > 2
    assert "".join(text for text, _ in pages) == await as_markdown(store, chat)

    before = store.value("PRAGMA page_count")
    await host.container[Dispatcher].delete_chat(chat.id)
    await until(lambda: store.value("PRAGMA page_count") < before / 10)
    store.execute("INSERT INTO entry_words (entry_words) VALUES ('integrity-check')")


async def test_a_sandboxed_runs_session_goes_with_its_chat(shared_host, client, sandbox, agent):
    script = "rm -r .git; git init; git -c user.name=a -c user.email=a@b commit --allow-empty -m a"
    made = await asyncio.create_subprocess_shell(script, cwd=sandbox.project, env=sandbox.env)
    assert await made.wait() == 0
    chat = await client.new_chat(provider=agent)
    run = await client.run_now(await chat.arm("the heron spawn @yearly sandbox"))
    assert run["status"] == "completed", run
    (session,) = (each for each in sandbox.data.rglob("*.jsonl") if "the heron" in each.read_text())
    spawned = await client.open_chat(run["chatId"])
    await spawned.turn("go on")
    assert "go on" in session.read_text()
    assert (await spawned.call("get"))["resumeCommand"] is None
    await spawned.call("delete")
    await until(lambda: not session.exists())


@pytest.mark.own_host
@pytest.mark.parametrize("provider", ["claude", "codex"])
async def test_a_session_that_the_user_went_on_with_outlasts_its_chat(sandbox, connect, provider):
    holds = partial(is_in_a_session, sandbox.home / f".{provider}")
    client = await connect()
    resumed, other = [await client.new_chat(provider=provider) for _ in range(2)]
    await resumed.turn("the heron")
    await other.turn("the crane")
    line = (await resumed.call("get"))["resumeCommand"]
    sandbox.stop_host()  # Codex lets only one process write to a thread.
    codex = f"{sandbox.codex_binary} exec --skip-git-repo-check resume"
    line = f"{line} -p" if provider == "claude" else re.sub(r"\S*codex resume", codex, line)
    user = await asyncio.create_subprocess_shell(f"{line} 'the stork' </dev/null", env=sandbox.env)
    assert await user.wait() == 0

    client = await connect()
    await (await client.open_chat(resumed.id)).turn("the egret")
    for chat in (resumed, other):
        await client.call("kanna/chat/delete", chatId=chat.id)
    await until(lambda: not holds("the crane"))
    sandbox.stop_host()  # It deals with every dead session before it leaves.
    assert holds("the stork")

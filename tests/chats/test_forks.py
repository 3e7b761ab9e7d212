"""Copying a chat, to edit a message and send it again."""

import asyncio

from attrs import evolve

from kanna_ls.chats.chats import COPIED_AT_ONCE, Chats
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.dispatch import Dispatcher
from kanna_ls.model.chat import AssistantEntry, ClearedEntry, UserEntry
from tests.support.in_process import open_host


async def test_a_fork_lets_others_work_and_is_whole(tmp_path, monkeypatch):
    async with open_host(tmp_path, monkeypatch) as host:
        add, old = host.container[Transcripts].add, host.chat.id
        add(ClearedEntry(old, "Context cleared"))
        asked = add(UserEntry(old, "count", state="completed"))
        for number in range(COPIED_AT_ONCE * 2):
            add(AssistantEntry(old, str(number), reply_to=asked.id))
        last = add(UserEntry(old, "again", state="completed"))
        others = asyncio.create_task(asyncio.sleep(0))

        chat = await host.container[Chats].fork(last)

        assert others.done()
        cleared, message, *answers = host.store.entries.read_on(chat.id, None, 1_000)
        assert [each.reply_to for each in answers] == [message.id] * COPIED_AT_ONCE * 2
        assert host.store.chats.get(chat.id).context_from == cleared.seq


async def test_attachments_last_as_long_as_their_message(tmp_path, monkeypatch):
    async with open_host(tmp_path, monkeypatch) as host:
        transcripts, dispatcher = host.container[Transcripts], host.container[Dispatcher]
        old, entries = host.chat.id, host.store.entries
        first = transcripts.add(UserEntry(old, "look", state="running", attachments=("log",)))
        entries.attach(first.id, "log", None, "a trace")
        transcripts.save(evolve(first, state="completed"))
        lost = transcripts.add(UserEntry(old, "and", state="completed", attachments=("Image 1",)))

        chat, _, attached = await dispatcher.fork(old, lost.id, None, {})
        await dispatcher.delete_chat(old)

        copy, notice = entries.read_on(chat.id, None, 1_000)
        assert (attached, entries.attachments(first.id)) == ([], [])
        assert entries.attachments(copy.id) == [("log", None, "a trace")]
        assert notice.text == "Attach these again, since they were not kept: Image 1."

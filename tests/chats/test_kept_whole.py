"""What the user reads is all that happened, and no more."""

import pytest
from acp.schema import ToolCallUpdate

from kanna_ls.agents import display
from kanna_ls.agents.acp.decoder import ToolCallState
from kanna_ls.chats import approvals
from kanna_ls.chats.attachments import mentioned
from kanna_ls.chats.markdown import _inert
from kanna_ls.clients.cli.service.managers import Systemd
from kanna_ls.clients.entries import whole_title
from kanna_ls.model.workspace import Workspace

LONG = f"echo {'x' * 100}; rm -r build"


async def test_a_steered_message_that_the_model_never_read_is_withdrawn(
    shared_host, client, sandbox, agent
):
    chat = await client.new_chat(provider=agent)
    await chat.send("[[shell touch a]]")
    await chat.entry("question")
    read = await chat.send("the heron [[shell touch b]]", steer=True)
    await chat.entry("user", id=read, steered=True)
    await chat.answer("Allow")
    await client.until(lambda: len(chat.entries("question")) == 2)
    unread = await chat.send("the crane", steer=True)
    await chat.entry("user", id=unread, steered=True)
    await chat.call("cancel")
    await chat.replies(unread)
    await chat.turn("go on")
    sent = sandbox.last_request(agent)
    assert ("the heron" in sent, "the crane" in sent) == (True, False)
    assert [each["id"] for each in chat.entries(withdrawn=True)] == [unread]
    assert [each["id"] for each in chat.entries(steered=True)] == [read]


@pytest.mark.parametrize(
    ("answer", "exported"),
    [
        ("So:\n```py\nif a < b", "So:\n```py\nif a < b\n```"),
        ("````\n```\n<a>\n", "````\n```\n<a>\n````"),
        ("- x\n  ~~~\n  a", "- x\n  ~~~\n  a\n  ~~~"),
        ("```\n```py\n<a>\n```\n<b> `<c>` ![", "```\n```py\n<a>\n```\n&lt;b> `<c>` !\\["),
    ],
)
def test_the_export_closes_a_code_block_that_an_answer_left_open(answer, exported):
    assert _inert(answer) == exported


def test_a_long_command_is_shown_whole_wherever_it_runs(tmp_path):
    def shell(**fields):
        call = ToolCallState(tmp_path)
        call.update(ToolCallUpdate(toolCallId="1", kind="execute", **fields))
        return call.as_tool()

    elsewhere = shell(rawInput={"command": LONG, "cwd": "src"})
    assert whole_title(elsewhere) == f"Shell (in src): {LONG}"
    assert whole_title(display.command("Bash", "echo (in a)")) == "Bash: echo (in a)"
    assert LONG in approvals.question(shell(title=LONG), None, "").items[0].text


def test_a_mention_that_can_be_no_path_is_text(tmp_path):
    assert mentioned("see @~\0x", Workspace(tmp_path, {})) == ([], [])


def test_systemd_expands_no_dollar_in_the_command():
    unit = Systemd().definition(["/my/${env}/python", "-m"], {}).decode()
    assert 'ExecStart=:"/my/${env}/python" "-m"\n' in unit

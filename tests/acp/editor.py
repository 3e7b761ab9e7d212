"""An ACP editor made of the protocol's official Python package."""

import asyncio
from contextlib import asynccontextmanager
from subprocess import PIPE

import acp
from acp import schema

from tests.acp.peers import check_messages
from tests.support.sandbox import KANNA_LS


class Editor:
    def __init__(self):
        self.sent, self.heard, self.asked = [], [], []
        # The kind of option that the user takes. None: they never answer.
        self.choice = "allow_once"
        self.session = None
        self._since = 0

    def observe(self, event):
        (self.heard if event.direction == "incoming" else self.sent).append(event.message)

    async def session_update(self, session_id, update, **_):
        pass

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asked.append(tool_call)
        if self.choice is None:
            await asyncio.Future()
        (option,) = (each for each in options if each.kind == self.choice)
        outcome = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
        return schema.RequestPermissionResponse(outcome=outcome)

    def forget(self):
        self._since, self.asked = len(self.heard), []

    def updates(self, kind):
        """Since the last prompt began."""
        notices = (
            each for each in self.heard[self._since :] if each.get("method") == "session/update"
        )
        updates = (each["params"]["update"] for each in notices)
        return [each for each in updates if each["sessionUpdate"] == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(each["content"]["text"] for each in self.updates(kind))

    async def prompt(self, text, *more):
        """The stop reason."""
        self.forget()
        blocks = [schema.TextContentBlock(type="text", text=text), *more]
        return (await self.agent.prompt(session_id=self.session, prompt=blocks)).stop_reason

    async def say(self, text, *more):
        """The reply."""
        assert await self.prompt(text, *more) == "end_turn"
        return self.text()

    async def choose(self, name, value):
        chosen = await self.agent.set_config_option(name, self.session, value)
        return {each.id: each.current_value for each in chosen.config_options}


@asynccontextmanager
async def acp_editor(sandbox):
    process = await asyncio.create_subprocess_exec(
        KANNA_LS, "acp", stdin=PIPE, stdout=PIPE, stderr=PIPE, env=sandbox.env, cwd=sandbox.root
    )
    editor = Editor()
    editor.agent = acp.connect_to_agent(
        editor, process.stdin, process.stdout, observers=[editor.observe]
    )
    try:
        editor.greeting = await editor.agent.initialize(protocol_version=1)
        yield editor
    finally:
        await editor.agent.close()
        _, complaints = await process.communicate(b"")
    assert (process.returncode, complaints.decode()) == (0, "")
    check_messages(editor.heard, editor.sent)

"""From sending a message to the model's API getting it, against claude-agent-sdk alone."""

import asyncio
import os
import time
from statistics import median
from unittest.mock import patch

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient

from tests.bench.wire import Wire

CHATS, TURNS = 10, 6


class Arrivals(list):
    """Stands in for the API's list of requests, and notes the time of each."""

    def append(self, request):
        if "/messages" in request["path"]:
            super().append(time.perf_counter())


def turns(sandbox):
    arrivals = sandbox.anthropic.requests = Arrivals()

    def lateness(began):
        late = (arrivals[0] - began) * 1000
        time.sleep(0.3)
        arrivals.clear()
        return late

    def ours(wire):
        chat_id = wire.new_chat()
        for _ in range(TURNS):
            began = time.perf_counter()
            wire.call("kanna/chat/send", chatId=chat_id, text="hello")
            wire.until(b'"kind":"user"', b'"state":"completed"')
            yield lateness(began)
        wire.call("kanna/chat/delete", chatId=chat_id)

    async def theirs():
        options = ClaudeAgentOptions(
            cwd=sandbox.project,
            system_prompt={"type": "preset", "preset": "claude_code"},
            include_partial_messages=True,
        )
        samples, began = [], time.perf_counter()
        async with ClaudeSDKClient(options) as client:
            for _ in range(TURNS):
                await client.query("hello")
                async for _ in client.receive_response():
                    pass
                samples.append(lateness(began))
                began = time.perf_counter()
        return samples

    with Wire(sandbox) as wire, patch.dict(os.environ, sandbox.env, clear=True):
        chats = [(list(ours(wire)), asyncio.run(theirs())) for _ in range(CHATS)]
    for name, part in (("first turn", slice(1)), ("later turns", slice(1, None))):
        sides = (
            [each for chat in side for each in chat[part]] for side in zip(*chats, strict=True)
        )
        yield f"Send to the API request, {name}, ms", *map(median, sides), 1.2

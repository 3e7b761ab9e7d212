"""`acp`: the command that an editor starts."""

import asyncio
import signal
from contextlib import suppress

import click

from kanna_ls.clients.acp.agent import Agent
from kanna_ls.clients.acp.editor import Editor

# For the requests that are still open when the editor leaves, and then for tidying up.
_LEAVING_SECONDS = 10


@click.command()
def acp() -> None:
    """Be an agent for Zed, JetBrains, CodeCompanion or any other ACP editor.

    It speaks the Agent Client Protocol on standard input and output. Each session is a chat.
    """
    asyncio.run(_serve())


async def _serve() -> None:
    editor = Editor()
    agent = Agent(editor)
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, editor.leave)
    await editor.serve(agent.handle)
    with suppress(TimeoutError):
        async with asyncio.timeout(_LEAVING_SECONDS):
            await asyncio.sleep(0)  # A prompt that came with the last lines has yet to begin.
            agent.let_go()
            await editor.handling.finish()
            await agent.close()

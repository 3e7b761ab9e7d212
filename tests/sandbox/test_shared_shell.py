"""The shell in which our own commands share one sandbox."""

import asyncio

import pytest

from kanna_ls.model.workspace import Program
from kanna_ls.processes import Output


@pytest.fixture
def shell(rig):
    return rig.children.shared_shell(rig.workspace())


def script(text, *words, **variables):
    return Program(("sh", "-c", text, "sh", *words), variables)


async def test_each_command_has_its_own_input_output_and_variables(rig, shell):
    (folder := rig.tree / "it's $(here)").mkdir()
    every_byte, word = b"-n %s" + bytes(range(256)) * 1000, '\'; touch ran; "$HOME"\n'
    echo = script('cat; printf %s "$1$WORD${PWD##*/}" >&2; exit 3', word, WORD=word)
    first, second = await asyncio.gather(
        shell.run(echo, folder, every_byte), shell.run(script('cat; printf %s "$WORD"'), rig.tree)
    )
    assert first == Output(every_byte, word + word + folder.name, 3)
    assert second == Output(b"", "", 0)


async def test_the_sandbox_lasts_until_a_close_a_leftover_or_a_cancellation(rig, shell):
    async def is_new():
        # Each start of a sandbox has an empty one.
        return not (await shell.run(script("mkdir /var/tmp/seen"), rig.tree)).exit_code

    assert await is_new()
    assert not await is_new()
    shell.close()
    assert await is_new()
    await shell.run(script("sleep 100 >/dev/null 2>&1 &"), rig.tree)
    assert await is_new()
    stuck = asyncio.create_task(shell.run(script("touch begun; sleep 100"), rig.tree))
    while not (rig.tree / "begun").exists():
        await asyncio.sleep(0.01)
    stuck.cancel()
    assert await is_new()

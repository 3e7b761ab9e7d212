"""From sending a message to the model's API getting it, against Claude Code with no host."""

import json
import subprocess
import time
from statistics import median

from kanna_ls.agents.claude.account import find_binary
from tests.bench.wire import Wire

CHATS, TURNS = 10, 6
BARE_FLAGS = (
    *("--input-format=stream-json", "--output-format=stream-json", "--verbose"),
    *("--include-partial-messages", "--permission-prompt-tool=stdio", "--permission-mode=default"),
)


class Arrivals(list):
    """Stands in for the API's list of requests, and notes the time of each."""

    def append(self, request):
        if "/messages" in request["path"]:
            super().append(time.perf_counter())


def turns(sandbox):
    arrivals = sandbox.anthropic.requests = Arrivals()
    for words in (["init", "-q"], ["commit", "-qm", "Begin", "--allow-empty"]):
        git = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.com", *words]
        subprocess.run(git, cwd=sandbox.project, env=sandbox.env, check=True)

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

    def theirs():
        prompt = json.dumps({"type": "user", "message": {"role": "user", "content": "hello"}})
        command, began = [find_binary(sandbox.env), *BARE_FLAGS], time.perf_counter()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=sandbox.project, env=sandbox.env, **pipes) as cli:
            for _ in range(TURNS):
                print(prompt, file=cli.stdin, flush=True)
                next(line for line in cli.stdout if json.loads(line)["type"] == "result")
                yield lateness(began)
                began = time.perf_counter()

    def size():
        return sandbox.host().memory_info().rss / 1e6

    with Wire(sandbox) as wire:
        wire.new_chat()
        before = size()
        chats = [(list(ours(wire)), list(theirs())) for _ in range(CHATS)]
        after = size()
    parts = (("first turn", slice(1), 1.2), ("later turns", slice(1, None), None))
    for name, part, target in parts:
        sides = (
            [each for chat in side for each in chat[part]] for side in zip(*chats, strict=True)
        )
        yield f"Send to the API request, {name}, ms", *map(median, sides), target
    yield "The host's memory after those turns, against before, MB", after, before, 1.1

"""What a person at the keyboard waits for. Each measure yields (name, ours, baseline, target)."""

import json
import time
from collections import defaultdict
from contextlib import contextmanager
from importlib.resources import files
from statistics import median

from tests.agents.rig import write
from tests.bench.stored import fill_database
from tests.bench.wire import BARE_PYGLS, Wire, p99
from tests.support import anthropic_api
from tests.support.sandbox import KANNA_LS

LINE = "/cron check the build and redo it spwan 0 9 * * 1-5 tz=Europe/Berlin"
EDITOR = json.loads(files("pytest_lsp.clients").joinpath("neovim_v0.11.0.json").read_text())[
    "capabilities"
]


@contextmanager
def timed(samples):
    began = time.perf_counter()
    yield
    samples.append((time.perf_counter() - began) * 1000)


def start(sandbox):
    def first_completion(command):
        """As an editor does it, which declares all that it can do and opens a file."""
        with timed(completed[command]):
            wire = Wire(sandbox, command, EDITOR)
            uri = (sandbox.project / "notes.kanna").as_uri()
            document = {"uri": uri, "languageId": "kanna", "version": 0, "text": "/cr"}
            wire.tell("textDocument/didOpen", textDocument=document)
            position = {"line": 0, "character": 3}
            found = wire.call(
                "textDocument/completion", textDocument={"uri": uri}, position=position
            )
        with wire:
            assert found["items"]

    bare, cold, warm, completed = [], [], [], defaultdict(list)
    for _ in range(31):
        sandbox.stop_host()
        for samples, options in ((bare, {"command": BARE_PYGLS}), (cold, {}), (warm, {})):
            with timed(samples):
                wire = Wire(sandbox, **options)
            with wire:
                time.sleep(0.2)
        sandbox.stop_host()
        for command in (BARE_PYGLS, (KANNA_LS,)):
            first_completion(command)
    yield "Start with a host running, ms", median(warm), median(bare), 0.1
    yield "Start with no host, ms", median(cold), median(bare), 1.2
    theirs, ours = map(median, completed.values())
    yield "The same, until an editor's first completion, ms", ours, theirs, None


def keystrokes(sandbox):
    def type_on(wire, uri, versions):
        samples = []
        for version in versions:
            time.sleep(0.02)
            wire.call("kanna/command/parse", text="")  # an editor reads all the while
            wire.unread.clear()
            with timed(samples):
                wire.type(uri, version, LINE[: 1 + version % len(LINE)])
                wire.until(b"publishDiagnostics", b'"version":%d' % version)
        return p99(samples)

    anthropic_api.DOT_SECONDS = 0.02
    with Wire(sandbox) as wire:
        uri = wire.open_draft(wire.new_chat(), "")
        type_on(wire, uri, range(1, 100))
        at_rest = type_on(wire, uri, range(100, 1100))
        for _ in range(10):
            chat_id = wire.new_chat()
            wire.call("kanna/chat/send", chatId=chat_id, text="[[sleep 600]]")
            wire.until(b"kanna/chat/delta", chat_id.encode())
        streaming = type_on(wire, uri, range(1100, 2100))
        assert wire.call("kanna/host/status")["turns"] == 10
    yield "Keystroke to diagnostics while 10 chats stream, p99 ms", streaming, at_rest, 3


def completion(sandbox):
    def complete(wire, text, samples):
        position = {"line": 0, "character": len(text)}
        with timed(samples):
            found = wire.call(
                "textDocument/completion", textDocument={"uri": uri}, position=position
            )
        return [item["label"].lstrip("/") for item in found["items"]]

    for number in range(1000):
        write(sandbox.home / f".claude/commands/command-{number}.md", f"Does thing {number}")
    ours, bare = [], []
    with Wire(sandbox) as wire, Wire(sandbox, BARE_PYGLS) as baseline:
        uri = wire.open_draft(wire.new_chat(), "/")
        complete(wire, "/", [])
        complete(baseline, "/", [])
        for number in range(1000):
            name = f"command-{number}"
            for step, text in enumerate((f"/{name[: number % len(name)]}", f"/{name}")):
                wire.type(uri, 2 * number + step + 1, text)
                offered = complete(wire, text, ours)
            assert name in offered
            complete(baseline, "/", bare)
    yield "Completion among 1,000 commands, p99 ms", p99(ours), p99(bare), 1
    yield "The same, median ms", median(ours), median(bare), 1


def history(sandbox):
    def fill(host):
        for size in (100, 100_000):
            chat = host.new_chat()
            with host.store.transaction():
                for number in range(size):
                    host.add_entry(chat, f"Reply {number}. " + "Some words. " * 40)
            yield chat.id

    chats = {chat_id: [] for chat_id in fill_database(sandbox, fill)}
    memory = {}
    with Wire(sandbox) as wire:
        for chat_id in chats:
            wire.call("kanna/chat/open", chatId=chat_id)
            memory[chat_id] = sandbox.host().memory_info().rss / 1e6
        for _ in range(200):
            for chat_id, samples in chats.items():
                with timed(samples):
                    wire.call("kanna/chat/open", chatId=chat_id)
    short, long = chats
    yield "Opening a chat of 100,000 entries, ms", median(chats[long]), median(chats[short]), 1.5
    yield "The host's memory after that, MB", memory[long], memory[short], 1.05

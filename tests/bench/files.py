"""How long one client's large `.kanna` file makes another client wait."""

import gc
import threading
import time
from contextlib import contextmanager

from tests.bench.wire import Wire

# The longest wait that nobody notices.
LIMIT_MS = 100


def jobs_text(count):
    line = "/cron check the build of part {0} and redo it spawn {1} 9 1 1 *"
    return "".join(f"### part-{n}\n{line.format(n, n % 60)}\n" for n in range(count))


@contextmanager
def waits_of(other):
    """Each round trip of a second client, in ms, for as long as the block lasts."""
    waits, done = [], threading.Event()

    def ask():
        while not done.wait(0.002):
            began = time.perf_counter()
            other.call("kanna/command/parse", text="")
            waits.append((time.perf_counter() - began) * 1000)
            other.unread.clear()

    thread = threading.Thread(target=ask)
    # This process holds every request to the API, so its own collections take up to 0.4 s.
    gc.disable()
    thread.start()
    try:
        yield waits
    finally:
        done.set()
        thread.join()
        gc.enable()


def type_in(wire, uri, text):
    """Ten keys at a typist's pace, and what an editor asks for after each."""
    document = {"uri": uri}
    opened = document | {"languageId": "kanna", "version": 0, "text": text}
    wire.tell("textDocument/didOpen", textDocument=opened)
    at = {"line": 1, "character": 6}
    screen = {"start": {"line": 0, "character": 0}, "end": {"line": 60, "character": 0}}
    for version in range(1, 11):
        change = {"range": {"start": at, "end": at}, "text": "x"}
        wire.tell(
            "textDocument/didChange",
            textDocument=document | {"version": version},
            contentChanges=[change],
        )
        time.sleep(0.1)
    wire.call("textDocument/completion", textDocument=document, position=at)
    wire.call("textDocument/hover", textDocument=document, position=at)
    wire.call("textDocument/inlayHint", textDocument=document, range=screen)
    wire.call("textDocument/codeLens", textDocument=document)
    here = {"start": at, "end": at}
    wire.call(
        "textDocument/codeAction", textDocument=document, range=here, context={"diagnostics": []}
    )
    wire.until(b"publishDiagnostics", b'"version":10')
    wire.tell("textDocument/didClose", textDocument=document)


def large_files(sandbox):
    path = sandbox.project / "jobs.kanna"
    with Wire(sandbox) as wire, Wire(sandbox) as other:
        type_in(wire, path.as_uri(), jobs_text(2))
        for name, count in (("1,000 jobs", 1_000), ("10,000 jobs", 10_000), ("1.7 MB", 21_500)):
            with waits_of(other) as waits:
                type_in(wire, path.as_uri(), jobs_text(count))
            yield f"Another client's longest wait, typing in {name}, ms", max(waits), LIMIT_MS, 1
        for count in (1_000, 10_000):
            project = sandbox.new_project(f"of-{count}")
            given = {"path": str(path), "text": jobs_text(count), "project": str(project)}
            with waits_of(other) as waits:
                assert len(wire.call("kanna/file/apply", **given)["changes"]) == count
            yield f"The same, applying {count:,} jobs, ms", max(waits), LIMIT_MS, 1
            wire.unread.clear()

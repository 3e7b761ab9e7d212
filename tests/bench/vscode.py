"""How far a chat in VS Code falls behind the host while a loop streams at full speed."""

import json
import re
import time
from bisect import bisect_left
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests.bench.wire import Wire
from tests.editors import vscode_driving as vscode
from tests.support.client import tool_call

ROUNDS, WORDS, LIMIT_MS = 25, 3_000, 1_000
GOAL = f"[[shell echo ok]] [[stream {WORDS}]]"

# At each frame after a change, notes the time, the last answer, and the last number in it.
WATCH = """() => {
  window.frames_drawn = [];
  let frame;
  new MutationObserver(() => {
    frame ??= requestAnimationFrame(() => {
      frame = undefined;
      const last = [...document.querySelectorAll("[data-kind=assistant]")].at(-1);
      if (last) frames_drawn.push([Date.now(), last.id, last.textContent.slice(-40)]);
    });
  }).observe(document.body, { subtree: true, childList: true, characterData: true });
}"""


def last_number(text):
    return int([-1, *re.findall(r"\d+", text)][-1])


def listen(wire):
    """Return when the host sent each piece of an answer, until the loop ends."""
    heard = []
    while b"kanna/job/removed" not in (body := wire.read()):
        if b"kanna/chat/delta" in body:
            heard.append((time.time() * 1000, body))
    return [(at, json.loads(body)["params"]) for at, body in heard]


def delays(sent, drawn):
    """Yield for each piece the time until a frame showed it, or something later."""
    order = {it: n for n, it in enumerate(dict.fromkeys(delta["entryId"] for _, delta in sent))}
    frames = [((order[it], last_number(text)), at) for at, it, text in drawn if it in order]
    for at, delta in sent:
        if (number := last_number(delta["text"])) >= 0:
            yield frames[bisect_left(frames, ((order[delta["entryId"]], number),))][1] - at


def measure(sandbox, window):
    with Wire(sandbox) as wire, ThreadPoolExecutor() as pool:
        fields = {"project": wire.project, "title": "A long loop", "permissions": "auto"}
        chat_id = wire.call("kanna/chat/create", **fields)["chat"]["id"]
        wire.call("kanna/chat/open", chatId=chat_id)
        window.command("Kanna: Open Chat…")
        window.pick("A long loop", "A long loop")
        expect(window.box).to_be_focused()
        window.box.evaluate(WATCH)
        loop = tool_call("setup_loop", goal=GOAL, verify_command="false", max_rounds=ROUNDS)
        wire.call("kanna/chat/send", chatId=chat_id, text=loop)
        sent = pool.submit(listen, wire).result()
    expect(window.entries("notice").last).to_contain_text(f"still fails after {ROUNDS} rounds")
    return list(delays(sent, window.box.evaluate("() => frames_drawn")))


def chat_view(sandbox):
    vsix = vscode.package(sandbox.root / "kanna.vsix")
    with vscode.code_server(sandbox, vsix) as address, vscode.chromium() as browser:
        late = measure(sandbox, vscode.Window(browser, address, sandbox.project))
    name = f"VS Code's longest delay behind the host, {ROUNDS} rounds of {WORDS:,} words, ms"
    yield name, max(late), LIMIT_MS, 1

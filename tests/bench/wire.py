"""A blocking LSP client that costs little, so that the server is what gets measured."""

import itertools
import json
import subprocess
import sys
from collections import deque
from pathlib import Path
from statistics import quantiles

from tests.support.sandbox import KANNA_LS

BARE_PYGLS = (sys.executable, str(Path(__file__).with_name("bare_pygls.py")))
NATIVE = {"experimental": {"kanna": {"version": 1}}}


def p99(samples):
    return quantiles(samples, n=100, method="inclusive")[-1]


class Wire:
    def __init__(self, sandbox, command=(KANNA_LS,), capabilities=NATIVE):
        self.project = str(sandbox.project)
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=sandbox.env,
            cwd=sandbox.root,
        )
        self.unread = deque()
        self._ids = itertools.count(1)
        self.call("initialize", rootUri=sandbox.project.as_uri(), capabilities=capabilities)
        self.tell("initialized")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def tell(self, method, number=None, /, **params):
        message = {"jsonrpc": "2.0", "method": method, "params": params}
        body = json.dumps(message | ({"id": number} if number else {})).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self.process.stdin.flush()

    def read(self):
        """The next message, unparsed."""
        size = int(self.process.stdout.readline().partition(b":")[2])
        while self.process.stdout.readline().strip():
            pass
        return self.process.stdout.read(size)

    def until(self, *parts):
        """Drop messages up to the first that holds all of these, and return it."""
        while True:
            body = self.unread.popleft() if self.unread else self.read()
            if all(part in body for part in parts):
                return json.loads(body)

    def call(self, method, /, **params):
        self.tell(method, next(self._ids), **params)
        while b'"method"' in (body := self.read())[:40]:
            self.unread.append(body)
        response = json.loads(body)
        assert "error" not in response, response
        return response["result"]

    def new_chat(self):
        chat_id = self.call("kanna/chat/create", project=self.project)["chat"]["id"]
        self.call("kanna/chat/open", chatId=chat_id)
        return chat_id

    def arm(self, schedules):
        """A spawn job for each, all in one open chat, whose id is returned."""
        chat_id = self.new_chat()
        fields = {"chatId": chat_id, "instruction": "check ci", "mode": "spawn"}
        for schedule in schedules:
            self.call("kanna/job/create", **fields, schedule=schedule)
            self.unread.clear()
        return chat_id

    def open_draft(self, chat_id, text):
        document = {"uri": f"kanna://chat/{chat_id}", "languageId": "kanna", "version": 0}
        self.tell("textDocument/didOpen", textDocument=document | {"text": text})
        return document["uri"]

    def type(self, uri, version, text):
        document = {"uri": uri, "version": version}
        self.tell("textDocument/didChange", textDocument=document, contentChanges=[{"text": text}])

"""An editor: pytest-lsp on the installed `kanna-ls`, with every message held to the schema."""

import asyncio
import itertools
import json
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest_lsp
from jsonschema_rs import Draft202012Validator
from pygls.protocol import default_converter
from pytest_lsp.protocol import LanguageClientProtocol

from tests.support.sandbox import KANNA_LS

SCHEMA = json.loads((Path(__file__).parents[2] / "spec/protocol.schema.json").read_text())
PATIENCE_SECONDS = int(os.environ.get("KANNA_TEST_PATIENCE", "60"))
OVER = ("completed", "failed", "cancelled")

converter = cache(default_converter)


@cache
def validator(table, method, part):
    return Draft202012Validator({**SCHEMA[table][method][part], "$defs": SCHEMA["$defs"]})


class Refused(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.code, self.message, self.data = error["code"], error["message"], error.get("data")


class _PlainJson(LanguageClientProtocol):
    """Tests see what is on the wire, not what lsprotocol makes of it."""

    def structure_message(self, data):
        return data

    def handle_message(self, message):
        self._server.receive(message)


class Client(pytest_lsp.LanguageClient):
    def __init__(self, sandbox):
        super().__init__(protocol_cls=_PlainJson, converter_factory=converter)
        self.sandbox = sandbox
        self.heard = []  # every notification and request: (method, params)
        self.responses = {}
        # The results of the server's requests. Any other gets null.
        self.answers = {
            "window/showDocument": {"success": True},
            "workspace/applyEdit": {"applied": True},
        }
        self.faults = []
        # Mirrors, kept from notifications as a real client keeps them.
        self.chats, self.jobs, self.runs, self.entries = {}, {}, {}, {}
        self._ids, self._versions = itertools.count(1), itertools.count(1)
        self._news = asyncio.Event()
        self.has_ended = False

    async def start(
        self, *, native=True, capabilities=(), root=None, env=None, command=(KANNA_LS,), bare=False
    ):
        """`capabilities` adds to ours, `env` replaces the sandbox's, `bare` skips `initialize`."""
        root = root or self.sandbox.project
        self.is_native = native
        await self.start_io(*command, env=env or self.sandbox.env, cwd=self.sandbox.root)
        if not bare:
            declared = {"experimental": {"kanna": {"version": 1}}} if native else {}
            self.greeting = await self.call(
                "initialize", rootUri=root.as_uri(), capabilities=declared | dict(capabilities)
            )
            self.tell("initialized")
        return self

    def receive(self, message):
        if method := message.get("method"):
            params = message.get("params")
            self.heard.append((method, params))
            if method in SCHEMA["notifications"] and self.is_native:
                self.faults += validator("notifications", method, "params").iter_errors(params)
            if "id" in message:
                self.write({"id": message["id"], "result": self.answers.get(method)})
            self._mirror(method, params)
        else:
            self.responses[message["id"]] = message
            # Here, since a delta may follow before the caller has seen the result.
            if isinstance(result := message.get("result"), dict) and {"chat", "entries"} <= {
                *result
            }:
                self.entries[result["chat"]["id"]] = {e["id"]: dict(e) for e in result["entries"]}
        self._news.set()

    def _mirror(self, method, params):
        match method:
            case "kanna/chat/entry":
                entry = dict(params["entry"])
                self.entries.setdefault(params["chatId"], {})[entry["id"]] = entry
            case "kanna/chat/delta":
                self.entries[params["chatId"]][params["entryId"]]["text"] += params["text"]
            case "kanna/chat/changed":
                self.chats[params["chat"]["id"]] = params["chat"]
            case "kanna/job/changed":
                self.jobs[params["job"]["id"]] = params["job"]
            case "kanna/job/removed":
                self.jobs.pop(params["jobId"], None)
            case "kanna/run/changed":
                self.runs[params["run"]["id"]] = params["run"]
            case "textDocument/publishDiagnostics":
                self.diagnostics[params["uri"]] = params["diagnostics"]

    async def server_exit(self, server):
        self.has_ended = True
        self._news.set()

    def report_server_error(self, error, source):
        self.faults.append(error)

    def write_bytes(self, data):
        self._server.stdin.write(data)

    def write(self, message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.write_bytes(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    def tell(self, method, /, **params):
        self.write({"method": method, "params": params})

    async def call(self, method, /, **params):
        """The result. Raises `Refused`."""
        number = next(self._ids)
        self.write({"id": number, "method": method, "params": params})
        response = await self.until(lambda: self.responses.pop(number, None))
        if "error" in response:
            raise Refused(response["error"])
        if method in SCHEMA["requests"]:
            validator("requests", method, "result").validate(response["result"])
        return response["result"]

    async def press(self, action):
        """A card's button, a lens, or a code action's command."""
        return await self.call(
            "workspace/executeCommand", command=action["command"], arguments=action["arguments"]
        )

    async def until(self, found):
        """Wait until `found()` is true, which is asked after every message, and return it."""
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                while not (value := found()):
                    if self.has_ended:
                        raise ConnectionError("the relay has ended")
                    self._news.clear()
                    await self._news.wait()
        except TimeoutError:
            last = "\n".join(str(each)[:400] for each in self.heard[-15:])
            raise AssertionError(
                f"It never came. Last heard:\n{last}\n{self.sandbox.log()}"
            ) from None
        return value

    async def settle(self):
        """Wait for the rest of the news that came with the last message."""
        await self.call("kanna/command/parse", text="")

    def said(self, method):
        return [params for name, params in self.heard if name == method]

    def popups(self, holding=""):
        return [each for each in self.said("window/showMessage") if holding in each["message"]]

    def runs_of(self, job, *statuses):
        runs = [run for run in self.runs.values() if run["jobId"] == job["id"]]
        return [run for run in runs if not statuses or run["status"] in statuses]

    async def every(self, method, field, **params):
        """All the pages of a list, oldest first."""
        items, before = [], None
        while True:
            page = await self.call(method, limit=1000, before=before, **params)
            items = page[field] + items
            if (before := page["cursor"]) is None:
                return items

    async def run_now(self, job):
        """Fire it, and return the run once it is over."""
        run = (await self.call("kanna/job/run", jobId=job["id"]))["run"]
        await self.until(lambda: self.runs[run["id"]]["status"] in (*OVER, "skipped"))
        await self.settle()
        return self.runs[run["id"]]

    async def new_chat(self, **fields):
        created = await self.call(
            "kanna/chat/create", **{"project": str(self.sandbox.project)} | fields
        )
        return await self.open_chat(created["chat"]["id"])

    async def open_chat(self, chat_id):
        opened = await self.call("kanna/chat/open", chatId=chat_id, limit=1000)
        self.chats.setdefault(chat_id, opened["chat"])
        return Chat(self, chat_id, {each["id"]: each["text"] for each in opened["entries"]})

    async def edit(self, uri, text):
        """Open or change a composer, and return its diagnostics."""
        document = {"uri": uri, "version": next(self._versions)}
        if uri in self.diagnostics:
            self.tell(
                "textDocument/didChange", textDocument=document, contentChanges=[{"text": text}]
            )
        else:
            self.tell(
                "textDocument/didOpen",
                textDocument=document | {"languageId": "kanna", "text": text},
            )
        published = lambda: self.said("textDocument/publishDiagnostics")  # noqa: E731
        await self.until(
            lambda: any(each.get("version") == document["version"] for each in published())
        )
        return self.diagnostics[uri]

    async def code_actions(self, uri, line=0, **context):
        at = {"line": line, "character": 0}
        return await self.call(
            "textDocument/codeAction",
            textDocument={"uri": uri},
            range={"start": at, "end": at},
            context={"diagnostics": [], **context},
        )

    async def close(self):
        """As a closed window does. Returns the relay's exit code."""
        self._server.stdin.close()
        await self._server.wait()
        with suppress(asyncio.IncompleteReadError):  # a host was killed in the middle of a frame
            await self.stop()
        return self._server.returncode


class Chat:
    """An open chat."""

    def __init__(self, client, chat_id, opened_with):
        self.client, self.id = client, chat_id
        self.opened_with = opened_with  # each entry's text, by id

    @property
    def state(self):
        return self.client.chats[self.id]

    def entries(self, kind=None, **fields):
        wanted = {"kind": kind, **fields} if kind else fields
        held = sorted(self.client.entries.get(self.id, {}).values(), key=lambda each: each["seq"])
        return [each for each in held if all(each.get(k) == v for k, v in wanted.items())]

    async def entry(self, kind=None, holding="", **fields):
        """Wait for one, and return the newest."""
        found = await self.client.until(
            lambda: [each for each in self.entries(kind, **fields) if holding in each["text"]]
        )
        await self.client.settle()
        return found[-1]

    async def call(self, verb, **params):
        return await self.client.call(f"kanna/chat/{verb}", chatId=self.id, **params)

    async def send(self, text, **params):
        """The id of its entry."""
        return (await self.call("send", text=text, **params))["entryId"]

    async def replies(self, entry_id):
        """Wait for that message's turn to end."""
        await self.client.until(lambda: self.entries(id=entry_id)[0]["state"] in OVER)
        await self.client.settle()
        return self.entries(replyTo=entry_id)

    async def turn(self, text):
        return await self.replies(await self.send(text))

    async def answer(self, label):
        """Wait for a question, and give each of its items this answer."""
        is_open = lambda each: each["state"] == "open"  # noqa: E731
        entry, *_ = await self.client.until(lambda: list(filter(is_open, self.entries("question"))))
        answers = {item["id"]: [label] for item in entry["question"]["items"]}
        await self.call("answer", entryId=entry["id"], answers=answers)
        return entry

    async def use(self, tool, **arguments):
        """Have the agent call one of its tools, and return that call."""
        await self.turn(tool_call(tool, **arguments))
        return [each["tool"] for each in self.entries("tool") if tool in each["tool"]["name"]][-1]

    async def jobs(self):
        return (await self.client.call("kanna/job/list", chatId=self.id))["jobs"]

    async def arm(self, line):
        """Send `/cron <line>`, and return the job."""
        card, *_ = await self.turn(f"/cron {line}")
        assert card["kind"] == "cronArmed", card["text"]
        jobs = [each["job"] for each in self.client.said("kanna/job/changed")]
        return next(job for job in jobs if job["id"] == card["jobId"])


def tool_call(name, **arguments):
    """Makes a stand-in model call one of the agent's tools."""
    return f"[[tool {name} {json.dumps(arguments)}]]"

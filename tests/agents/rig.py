"""What the provider tests share, and a rig that drives agents through `interface.py`."""

import asyncio
import json
from contextlib import suppress

import psutil

from kanna_ls.agents.interface import (
    SessionConfig,
    TextDelta,
    ToolResult,
    ToolSpec,
    ToolUpdate,
    TurnOptions,
    UserPrompt,
)
from kanna_ls.agents.registry import Providers
from kanna_ls.catalog.listing import Listing
from kanna_ls.config import Config
from kanna_ls.guardian import MARKER
from kanna_ls.model.turn import ApprovalAnswer, Permissions
from kanna_ls.model.workspace import Workspace
from tests.support.client import tool_call

NO_SKILLS = Listing()
NOTE_TOOL = ToolSpec(
    "take_note", "Take a note", {"type": "object", "properties": {"text": {"type": "string"}}}
)


async def until(condition):
    async with asyncio.timeout(60):
        while not (found := condition()):
            await asyncio.sleep(0.02)
    return found


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def write_skill(root, name):
    text = f"---\ndescription: Knows {name.upper()}\n---\nThe steps of {name}."
    return write(root / f".claude/skills/{name}/SKILL.md", text)


async def change_skills(client, change):
    """Call `change`, and wait until the picker shows it."""

    def listed():
        return client.call("kanna/command/list", project=str(client.sandbox.project))

    before = await listed()
    result = change()
    while True:
        told = len(client.said("kanna/command/changed"))
        if await listed() != before:
            return result
        await client.until(lambda told=told: len(client.said("kanna/command/changed")) > told)


def create_file(provider, path, lines=("one",)):
    """The directive that makes this agent write `path` with its tool for edits."""
    if provider == "codex":
        added = "".join(f"+{line}\n" for line in lines)
        patch = f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch"
        return f"[[tool apply_patch {json.dumps(patch)}]]"
    return tool_call("Write", file_path=str(path), content="".join(f"{line}\n" for line in lines))


def ask_user(provider, text, **choices):
    """The directive that makes this agent ask a question. `choices` map labels to descriptions."""
    options = [{"label": label, "description": words} for label, words in choices.items()]
    question = {"question": text, "header": "Choice", "options": options}
    if provider == "codex":
        return tool_call("request_user_input", questions=[question | {"id": "choice"}])
    return tool_call("AskUserQuestion", questions=[question | {"multiSelect": False}])


def in_background(provider, command):
    if provider == "codex":
        return tool_call("exec_command", cmd=command, yield_time_ms=250, login=False)
    return tool_call("Bash", command=command, run_in_background=True)


def subagent(provider, name, task):
    if provider == "codex":
        return tool_call("spawn_agent", task_name=name, message=task, fork_turns="none")
    return tool_call("Agent", description=name, prompt=task)


async def transcript_of(chat, text):
    """Send `text`, and return the kind and the text of each entry that answers it."""
    return [(entry["kind"], entry["text"]) for entry in await chat.turn(text)]


async def assert_echoes(chat, text):
    assert await transcript_of(chat, text) == [("assistant", f"echo: {text}")]


def model_requests(api):
    """Those that ask the model for a reply."""
    return [
        request
        for request in api.requests
        if request["path"].partition("?")[0].endswith(("/messages", "/responses"))
    ]


def last_sent(api):
    return json.dumps(model_requests(api)[-1]["body"], ensure_ascii=False)


def processes(sandbox, name=None):
    """The live agents of this sandbox and all that they started, orphans too."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if name in (None, process.name()):
                environment = process.environ()
                if MARKER in environment and environment.get("HOME") == str(sandbox.home):
                    found.append(process)
    return found


def kill_agent(sandbox):
    (agent,) = (each for each in processes(sandbox) if is_agent(each))
    agent.kill()
    return agent


def is_agent(process):
    with suppress(psutil.NoSuchProcess):
        is_named = process.name() in ("claude", "codex", "opencode")
        return is_named and MARKER not in process.parent().environ()
    return False


class Rig:
    def __init__(self, sandbox, children):
        self.sandbox = sandbox
        self.children, self.config = children, Config(sandbox.data / "config.toml", print)
        self.providers = Providers(self.config, children)
        self._talks = []

    async def open(self, provider, *, token=None, recap=None, api=None, environment=None, **config):
        defaults = {
            "workspace": Workspace(self.sandbox.project, environment or self.sandbox.env),
            "model": None,
            "trusted": True,
            "tools": (NOTE_TOOL,),
        }
        talk = Talk(api or self.sandbox.api(provider))
        talk.session = await self.providers.get(provider).open(
            SessionConfig(**defaults | config), talk, token=token, recap=recap
        )
        self._talks.append(talk)
        return talk

    async def close(self):
        for talk in self._talks:
            await talk.session.close()


class Talk:
    """A session and its listener. The lists hold what happened since the last turn began."""

    def __init__(self, api):
        self.api = api
        self.session = None
        self.token = None
        # None: the user never answers.
        self.allows = True
        self.reason = ""
        self.adopted = []
        self._forget()

    def _forget(self):
        self.events, self.approvals, self.questions, self.calls = [], [], [], []
        self.grants = []
        self.withdrawn = 0

    async def say(self, prompt, permissions="ask", **options):
        self._forget()
        prompt = UserPrompt(prompt) if isinstance(prompt, str) else prompt
        return await self.session.run(
            self, prompt, Permissions(permissions), NO_SKILLS, TurnOptions(**options)
        )

    def begin(self, turn):
        self._forget()
        return asyncio.create_task(turn)

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def text(self):
        return "".join(delta.text for delta in self.seen(TextDelta))

    @property
    def tools(self):
        """The last state of each call."""
        return list({update.item: update.tool for update in self.seen(ToolUpdate)}.values())

    @property
    def request(self):
        return model_requests(self.api)[-1]

    @property
    def sent(self):
        """All that the model was last sent."""
        return last_sent(self.api)

    def emit(self, event):
        self.events.append(event)

    def save(self, token):
        self.token = token

    async def approve(self, tool, grant=None):
        self.grants.append(grant)
        self.approvals.append(tool)
        if self.allows is None:
            try:
                await asyncio.Future()
            finally:
                self.withdrawn += 1
        return ApprovalAnswer(self.allows, self.reason)

    async def ask(self, items):
        self.questions += items
        return {item.id: [item.choices[-1].label] for item in items}

    async def call_tool(self, name, arguments):
        self.calls.append((name, arguments))
        return ToolResult(f"noted {arguments['text']}", failed=arguments["text"] == "badly")

    def adopt(self, turn):
        self.adopted.append(turn)
        return self, Permissions.READ

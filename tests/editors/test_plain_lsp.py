"""`*.kanna` files for a client that knows only standard LSP, over stdio."""

import asyncio
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from tests.support.client import Refused, tool_call

pytestmark = pytest.mark.usefixtures("shared_host")

ERROR, WARNING, INFO, HINT = 1, 2, 3, 4
MINIMAL = {"textDocument": {"completion": {}, "codeAction": {}}}
PROGRESS = {"window": {"workDoneProgress": True}}
SHOWS_HINTS = {"textDocument": {"inlayHint": {}}}
REFRESHES = {"workspace": {name: {"refreshSupport": True} for name in ("inlayHint", "codeLens")}}
CONTROLS = ["Pause", "Run now", "Show runs", "Remove"]


class File:
    """One that is open in `client`. Lines count from 0."""

    def __init__(self, client, name):
        self.client, self.uri = client, (client.sandbox.project / name).as_uri()

    async def write(self, text):
        return await self.client.edit(self.uri, text)

    async def ask(self, method, **params):
        document = {"uri": self.uri}
        return await self.client.call(f"textDocument/{method}", textDocument=document, **params)

    async def titles(self, line=0):
        return [each["title"] for each in await self.client.code_actions(self.uri, line)]

    async def action(self, title, line=0):
        offered = await self.client.code_actions(self.uri, line)
        [found] = [each for each in offered if each["title"].startswith(title)]
        return found

    async def do(self, title, line=0):
        await self.client.press((await self.action(title, line))["command"])

    async def page(self, title, line=0):
        """The text of the document that the action shows."""
        before = len(self.client.said("window/showDocument"))
        await self.do(title, line)
        [shown] = await self.client.until(lambda: self.client.said("window/showDocument")[before:])
        assert shown["uri"].endswith((".md", ".txt"))
        return await asyncio.to_thread(Path(unquote(urlsplit(shown["uri"]).path)).read_text)

    async def hints(self):
        whole = {"start": {"line": 0, "character": 0}, "end": {"line": 99, "character": 0}}
        return [each["label"] for each in await self.ask("inlayHint", range=whole)]

    async def diagnostic(self, holding):
        def found():
            return [d for d in self.client.diagnostics[self.uri] if holding in d["message"]]

        return (await self.client.until(found))[0]

    async def until_clean(self):
        await self.client.until(lambda: not self.client.diagnostics[self.uri])

    async def popup(self, holding):
        return (await self.client.until(lambda: self.client.popups(holding)))[-1]

    def progress(self):
        values = [each["value"] for each in self.client.said("$/progress")]
        return [(each["kind"], each.get("title") or each["message"]) for each in values]


@pytest.fixture
async def open_file(connect):
    clients = []

    async def opened(text, capabilities=PROGRESS, name="team.kanna"):
        clients.append(await connect(native=False, capabilities=capabilities))
        file = File(clients[-1], name)
        await file.write(text)
        return file

    yield opened
    heard = {method for each in clients for method, _ in each.heard}
    assert [method for method in heard if method.startswith("kanna/")] == []
    assert all(popup.keys() == {"type", "message"} for each in clients for popup in each.popups())


async def listed(client, what):
    return (await client.call(f"kanna/{what}/list"))[f"{what}s"]


async def test_each_message_has_diagnostics_completion_and_its_own_actions(client, open_file):
    lines = ["# Ours", "/cron a spawn @daily", "### two", "# Why", "/cron b spwan @daily"]
    file = await open_file("\r\n".join([*lines, "###", "hello", "###", "/cl"]))
    fault = await file.diagnostic("unknown mode")
    assert (fault["severity"], fault["range"]["start"]) == (ERROR, {"line": 4, "character": 8})
    [edit] = (await file.action("Change", 4))["edit"]["changes"][file.uri]
    assert (edit["range"], edit["newText"]) == (fault["range"], "spawn")

    offered = await file.ask("completion", position={"line": 8, "character": 3})
    assert offered["items"][0]["label"] == "/clear"
    by_line = [await file.titles(line) for line in (0, 1, 2, 5, 6)]
    assert by_line == [["Arm"], ["Arm"], [], ["Send"], ["Send"]]
    lenses = await file.ask("codeLens")
    placed = [(each["range"]["start"]["line"], each["command"]["title"]) for each in lenses]
    assert placed == [(1, "Arm"), (6, "Send"), (8, "Send")]
    assert await file.client.code_actions(file.uri, 1, triggerKind=2) == []
    assert (await listed(client, "job"), await listed(client, "chat")) == ([], [])


TWO_JOBS = "### nightly\n/cron check ci spawn @yearly\n###\n/cron tidy spawn @yearly"


async def test_a_line_is_armed_once_and_its_hint_and_actions_follow(client, open_file):
    file = await open_file(TWO_JOBS, SHOWS_HINTS | REFRESHES)
    assert [hint.rpartition(" · ")[2] for hint in await file.hints()] == ["not armed"] * 2
    arm = (await file.action("Arm"))["command"]
    await asyncio.gather(file.client.press(arm), file.client.press(arm))
    [job] = await listed(client, "job")
    await file.popup(f"Armed {job['id']}")
    await file.client.until(lambda: file.client.said("workspace/codeLens/refresh"))
    assert file.client.said("workspace/inlayHint/refresh")
    assert "· armed · next" in (await file.hints())[0]
    assert await file.titles() == [*CONTROLS, "Show the chat"]
    assert file.client.diagnostics[file.uri] == []


async def test_a_lines_job_is_paused_resumed_and_removed(client, open_file):
    file = await open_file(TWO_JOBS, SHOWS_HINTS | REFRESHES)
    await file.do("Arm")
    [job] = await listed(client, "job")
    await file.do("Pause")
    assert (await file.hints())[0].endswith("paused")
    hover = await file.ask("hover", position={"line": 0, "character": 6})
    assert f"`{job['id']}` paused" in hover["contents"]["value"]
    await file.do("Resume")
    assert await file.titles() == [*CONTROLS, "Show the chat"]
    await file.do("Remove")
    assert await file.titles() == ["Arm", "Show the chat"]
    assert await listed(client, "job") == []


async def test_a_file_has_the_same_jobs_in_every_editor_and_a_copy_has_its_own(client, open_file):
    file = await open_file(TWO_JOBS)
    await file.do("Arm")
    elsewhere = await open_file(TWO_JOBS)
    assert await elsewhere.titles() == [*CONTROLS, "Show the chat"]
    await elsewhere.do("Arm", 3)
    other = File(file.client, "other.kanna")
    await other.write(TWO_JOBS)
    await other.do("Arm")
    assert [each["title"] for each in await listed(client, "chat")] == ["team.kanna", "other.kanna"]
    assert len(await listed(client, "job")) == 3


@pytest.mark.parametrize("heading", ["### nightly", "###"])
async def test_a_changed_line_updates_its_job_and_a_deleted_one_is_flagged(
    client, open_file, heading
):
    file = await open_file(f"{heading}\n/cron check ci spawn @yearly tz=Europe/Berlin")
    await file.do("Arm")
    [before] = await listed(client, "job")

    [flag] = await file.write(f"{heading}\n/cron check ci spawn 0 9 1 1 *")
    assert (flag["severity"], "has changed" in flag["message"]) == (WARNING, True)
    await file.do("Update the job")
    await file.until_clean()
    [job] = await listed(client, "job")
    assert (job["id"], job["schedule"], job["options"]) == (before["id"], "0 9 1 1 *", {})

    [flag] = await file.write("# Nothing left")
    assert "no longer in this file" in flag["message"]
    await file.do(f"Remove {job['id']}")
    await file.until_clean()
    assert await listed(client, "job") == []


async def test_an_action_that_the_text_has_outgrown_is_refused(client, open_file):
    file = await open_file("### a\n/cron x spawn @yearly")
    arm = (await file.action("Arm"))["command"]
    for text, message in [
        ("### b\n/cron x spawn @yearly", "no longer has the message “a”"),
        ("### a\n/cron x spwan @yearly", "Line 2: unknown mode"),
    ]:
        await file.write(text)
        with pytest.raises(Refused, match=message):
            await file.client.press(arm)
    file.client.tell("textDocument/didClose", textDocument={"uri": file.uri})
    with pytest.raises(Refused, match="no open"):
        await file.client.press(arm)
    assert await listed(client, "chat") == []


async def test_hints_that_cannot_be_refreshed_leave_the_state_to_a_diagnostic(open_file):
    file = await open_file("/cron check ci spawn 0 9 * * *", SHOWS_HINTS)
    [hint] = await file.hints()
    assert hint == "every day at 09:00 (UTC) · 1 run a day"
    await file.do("Arm")
    assert (await file.diagnostic("armed · next"))["severity"] == HINT
    await file.do("Pause")
    await file.diagnostic("paused")
    assert await file.hints() == [hint]
    await file.do("Remove")
    await file.until_clean()


async def test_a_hover_is_plain_text_for_an_editor_that_renders_no_markdown(open_file):
    plain = {"textDocument": {"hover": {"contentFormat": ["plaintext"]}}}
    file = await open_file("/cron check ci spawn @daily", plain)
    shown = (await file.ask("hover", position={"line": 0, "character": 1}))["contents"]
    assert shown["kind"] == "plaintext"
    assert shown["value"].startswith("/cron <instruction> <inline|spawn> <schedule> [options]\n")


async def test_a_turn_shows_progress_asks_by_code_action_and_is_read_as_markdown(
    sandbox, open_file
):
    prompt = "[[shell touch made]] [[say all <done>]]"
    file = await open_file(f"{prompt}\n###\n[[fail 401]]\n###\n[[sleep 100]]")
    bystander = await open_file("hello", name="other.kanna")
    await file.do("Send")
    assert "touch made" in (await file.diagnostic("waiting for your answer"))["message"]
    assert file.progress() == [("begin", prompt)]
    lenses = await file.client.call("textDocument/codeLens", textDocument={"uri": file.uri})
    titles = [each["command"]["title"] for each in lenses]
    assert "Stop the turn" in titles
    assert not [each for each in titles if each.startswith("Allow")]
    await file.do("Allow —")
    reply = await file.popup("all <done>")
    assert reply["type"] == INFO
    assert (sandbox.project / "made").exists()
    await file.until_clean()
    await file.client.until(lambda: file.progress()[1:] == [("end", reply["message"])])
    page = await file.page("Show the chat")
    assert page.startswith("# team.kanna\n")
    assert f"```\n{prompt}\n```" in page
    assert "all &lt;done>" in page

    await file.do("Send", 2)
    await file.client.until(lambda: ERROR in [each["type"] for each in file.client.popups()])
    await file.do("Send", 4)
    await file.client.until(lambda: ("begin", "[[sleep 100]]") in file.progress())
    await file.do("Stop the turn")
    await file.popup("Stopped.")
    await file.client.until(lambda: file.progress()[-1] == ("end", "Stopped."))
    assert (bystander.progress(), bystander.client.popups("all <done>")) == ([], [])


async def test_a_spawned_run_is_answered_read_and_stopped_from_the_file(open_file):
    options = [{"label": label, "description": "a size"} for label in ("small", "large")]
    item = {"question": "Which?", "header": "Size", "options": options, "multiSelect": False}
    asks = tool_call("AskUserQuestion", questions=[item])
    file = await open_file(f"/cron {asks} spawn @yearly permissions=ask")
    await file.do("Arm")
    await file.do("Run now")
    await file.diagnostic("waiting for your answer")
    assert (await file.titles())[:2] == ["small — Which?", "large — Which?"]
    await file.do("large")
    assert "large" in (await file.popup("completed: tool result"))["message"]
    assert "tool result" in await file.page("Show the last run's chat")

    await file.do("Run now")
    await file.client.until(lambda: len(file.client.popups("waiting for your answer")) == 2)
    await file.do("Stop the run")
    await file.client.until(lambda: len(file.progress()) == 4)
    assert [kind for kind, _ in file.progress()] == ["begin", "end", "begin", "end"]
    newest, older = (await file.page("Show runs")).splitlines()[2:]
    assert ("cancelled" in newest, "completed" in older) == (True, True)


@pytest.mark.parametrize(
    ("options", "level"),
    [
        ('trigger="echo the news"', INFO),
        ('trigger="echo the news" to=notify', INFO),
        ('trigger="the news"', ERROR),
    ],
)
async def test_every_result_and_failure_pops_up_once(connect, open_file, options, level):
    script = await connect(
        capabilities={"experimental": {"kanna": {"version": 1, "popups": False}}}
    )
    file = await open_file(f"/cron inline @yearly {options}", capabilities={})
    await file.do("Arm")
    [job] = await listed(script, "job")
    await file.popup("Armed")
    for _ in range(2):
        await script.run_now(job)
    await file.titles()  # its answer comes after all that was sent before
    assert [each["type"] for each in file.client.popups("the news")[1:]] == [level, level]
    assert file.progress() == []


async def test_a_page_that_the_editor_will_not_show_is_named(open_file):
    file = await open_file("/cron check ci spawn @yearly", capabilities={})
    await file.do("Arm")
    refusals = [{"result": {"success": False}}, {"error": {"code": -32601, "message": "no"}}]
    write = file.client.write
    file.client.write = lambda message: write(
        {"id": message["id"], **refusals.pop()} if "result" in message else message
    )
    for title, name in [("Show the chat", "team-kanna.md"), ("Show runs", "runs-of-cron-")]:
        await file.do(title)
        path = Path((await file.popup(name))["message"].removeprefix("Open "))
        assert "check ci" in await asyncio.to_thread(path.read_text)


async def test_an_editor_that_leaves_during_a_run_harms_nothing(sandbox, client, open_file):
    file = await open_file(
        "/cron [[shell until test -e go; do sleep 0.05; done]] spawn @yearly permissions=auto"
    )
    await file.do("Arm")
    await file.do("Run now")
    await file.client.until(file.progress)
    await file.client.close()
    (sandbox.project / "go").touch()
    [job] = await listed(client, "job")
    await client.until(lambda: client.runs_of(job, "completed"))


async def test_trust_is_asked_for_and_given_in_the_file(sandbox, client, open_file):
    commands = sandbox.project / ".claude/commands"
    commands.mkdir(parents=True)
    (commands / "review.md").write_text("Review it.")
    file = await open_file("/cron check ci spawn @yearly")
    await file.do("Arm")
    await file.diagnostic("waiting for your answer")
    await file.do("Trust")
    await file.until_clean()
    assert (await client.call("kanna/project/get", project=str(sandbox.project)))["trusted"]
    assert len(await listed(client, "job")) == 1


async def test_an_editor_gets_only_what_it_has_declared(open_file):
    file = await open_file("/cron b spwan @daily\n###\nhello\n###\n/cl", MINIMAL)
    offered = await file.ask("completion", position={"line": 4, "character": 3})
    kinds = {each["documentation"]["kind"] for each in offered["items"] if "documentation" in each}
    assert kinds == {"plaintext"}

    await file.client.press(await file.action("Change"))
    [wish] = await file.client.until(lambda: file.client.said("workspace/applyEdit"))
    [edit] = wish["edit"]["changes"][file.uri]
    assert (edit["newText"], edit["range"]["start"]) == ("spawn", {"line": 0, "character": 8})

    await file.write("/cron a spawn @yearly")
    await file.client.press(await file.action("Arm"))
    await file.client.press(await file.action("Show runs"))
    await file.popup("Open /")
    assert file.client.said("window/showDocument") == []


@pytest.mark.parametrize(("encoding", "column"), [("utf-8", 7), ("utf-16", 4), ("utf-32", 3)])
async def test_a_findings_column_is_in_the_agreed_encoding(connect, sandbox, encoding, column):
    (sandbox.project / "a.py").write_text("one\n😀é x\n")
    client = await connect(capabilities={"general": {"positionEncodings": [encoding]}})
    chat = await client.new_chat()
    await client.run_now(await chat.arm("inline @yearly trigger='echo a.py:2:4: odd' to=problems"))
    uri = (sandbox.project / "a.py").as_uri()
    [finding] = await client.until(lambda: client.diagnostics.get(uri))
    assert finding["range"]["start"] == {"line": 1, "character": column}


@pytest.mark.parametrize(("shuts_down", "code"), [(True, 0), (False, 1)])
async def test_exit_without_shutdown_is_an_error(connect, shuts_down, code):
    client = await connect(native=False)
    if shuts_down:
        await client.call("shutdown")
    client.tell("exit")
    assert await client.close() == code


async def test_the_chats_settings_and_the_inbox_are_code_actions(client, open_file):
    file = await open_file(
        "/provider codex\n###\n/model small\n###\n/effort\n###\n/cron inline @yearly trigger=./gone"
    )
    await file.do("Send")
    await file.popup("Provider: codex")
    await file.do("Send", 2)
    assert "/effort high" in await file.page("Send", 4)
    await file.do("Set the chat's effort to high", 4)
    await file.do("Set the chat's permissions to read", 4)
    [chat] = await listed(client, "chat")
    settings = [chat[name] for name in ("provider", "model", "effort", "permissions")]
    assert settings == ["codex", "small", "high", "read"]

    await file.do("Arm", 6)
    await file.do("Run now", 6)
    await file.popup("failed")
    assert "The trigger could not be run" in await file.page("Show the inbox (1 job failed)")
    await file.do("Inbox: Dismiss")
    assert not [title for title in await file.titles() if "nbox" in title]


@pytest.mark.own_host
async def test_every_provider_is_a_code_action_however_many_there_are(sandbox, open_file):
    names = [f"agent{number}" for number in range(15)]
    sandbox.configure("".join(f'[providers.{name}]\nkind = "codex"\n' for name in names))
    file = await open_file("/provider codex")
    await file.do("Send")
    await file.popup("Provider: codex")
    assert {f"Set the chat's provider to {name}" for name in names} <= {*await file.titles()}

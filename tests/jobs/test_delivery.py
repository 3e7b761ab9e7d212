"""Where a run's result goes."""

import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from kanna_ls.jobs.results.webhooks import posting
from kanna_ls.jobs.results.webhooks.formats import Post
from kanna_ls.model.errors import UserError
from kanna_ls.projects.projects import Projects
from tests.support.client import tool_call


@pytest.fixture
def hook(sandbox):
    """A webhook named `team`. It answers with its `statuses` in turn, and then with 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.posts.append((self.headers, body))
            server.paths.append(self.path)
            self.send_response(server.statuses.pop(0) if server.statuses else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.paths, server.statuses = [], [], []
        server.settings = f"""
            [webhooks.team]
            url = "http://127.0.0.1:{server.server_port}/hook"
            token_env = "TEAM_TOKEN"
        """
        sandbox.env["TEAM_TOKEN"] = "dummy"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


async def test_output_goes_to_every_destination_with_no_model(hook, client, chat, sandbox):
    sandbox.configure(hook.settings)
    other = await client.new_chat()
    to = f"chat:{other.id},notify,webhook:team"
    job = await chat.arm(
        f"""inline @yearly trigger='echo "a \\"b\\""' template='Got {{output}}' to={to}"""
    )
    run = await client.run_now(job)

    assert (await other.entry("notice"))["text"] == 'Got a "b"'
    assert chat.entries("notice") == []
    assert chat.entries("run")[0]["state"] == "completed"
    await client.until(lambda: client.popups('Got a "b"'))
    ((headers, body),) = hook.posts
    assert (body["text"], body["jobId"], body["runId"]) == ('Got a "b"', job["id"], run["id"])
    assert (headers["Content-Type"], headers["Authorization"]) == (
        "application/json",
        "Bearer dummy",
    )
    assert sandbox.anthropic.requests == []


async def test_a_webhook_is_retried_and_its_failure_shows(hook, host, monkeypatch):
    monkeypatch.setattr(posting, "PAUSES_SECONDS", (0, 0))
    line, host.environment["TEAM_TOKEN"] = "inline @yearly trigger=date to=webhook:team", "dummy"
    host.container[Projects].record_environment(str(host.folder), host.environment)
    with pytest.raises(UserError, match=r"\[webhooks.team\]"):
        await host.arm(line)
    (host.folder / "config.toml").write_text(f'{hook.settings}events = "result"')
    job = await host.arm(line)
    for statuses, tries, reason in [
        ([503], 2, None),
        ([404], 1, "Not delivered to webhook:team: HTTP 404."),
        ([500] * 9, 3, "Not delivered to webhook:team: HTTP 500, on each of 3 tries."),
    ]:
        hook.posts, hook.statuses = [], statuses
        run = await host.run_now(job)
        assert (run.status, run.reason) == ("failed" if reason else "completed", reason)
        assert [headers["Idempotency-Key"] for headers, _ in hook.posts] == [run.id] * tries


async def test_a_webhook_goes_through_the_projects_proxy(hook, connect, sandbox):
    sandbox.configure('webhooks.team.url = "http://127.0.0.1:1/hook"')
    proxy = {"HTTP_PROXY": f"http://127.0.0.1:{hook.server_port}"}
    client = await connect(env=sandbox.env | proxy)
    await client.run_now(
        await (await client.new_chat()).arm("inline @yearly trigger=date to=webhook:team")
    )
    assert [headers["Host"] for headers, _ in hook.posts] == ["127.0.0.1:1"]


async def test_a_webhook_ignores_the_hosts_own_proxy(hook, monkeypatch):
    address = f"http://127.0.0.1:{hook.server_port}"
    monkeypatch.setenv("http_proxy", address)
    monkeypatch.setenv("no_proxy", "other.test")
    assert await posting.post(f"{address}/hook", Post(b"{}"), {}) is None
    assert hook.paths == ["/hook"]  # A proxy is sent the whole URL.


async def test_an_agents_answer_goes_the_same_ways(hook, client, chat, sandbox):
    sandbox.configure(hook.settings)
    to = f"chat:{chat.id},notify,webhook:team"
    await client.run_now(await chat.arm(f"[[say all green]] spawn @yearly to={to}"))
    assert (await chat.entry("notice"))["text"] == hook.posts[0][1]["text"] == "all green"
    await client.until(lambda: client.popups("all green"))


async def test_with_no_editor_notify_goes_to_the_desktop_and_shows_later(connect, sandbox):
    notifier, shown = sandbox.bin / "notify-send", sandbox.root / "shown"
    notifier.write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" > {shown}.new; mv {shown}.new {shown}')
    notifier.chmod(0o755)
    script = await connect(
        capabilities={"experimental": {"kanna": {"version": 1, "popups": False}}}
    )
    chat = await script.new_chat()
    await script.run_now(await chat.arm("""inline @yearly trigger="echo '-<b>$(id)'" to=notify"""))
    await sandbox.until(shown.exists)
    assert shown.read_text().splitlines()[-1] == f"{sandbox.project.name}: -&lt;b&gt;$(id)"

    editor = await connect()
    await editor.until(lambda: editor.popups("-<b>$(id)"))
    later = await connect()
    await later.settle()
    assert later.popups("$(id)") == script.popups() == []


async def test_attention_marks_the_card_and_a_quiet_run_leaves_no_mark(client):
    for attention in (False, True):
        chat = await client.new_chat(provider="codex")
        report = tool_call("report", summary="CI is red", attention=attention)
        job = await chat.arm(f"{report} inline @yearly")
        await chat.call("close")
        run = await client.run_now(job)
        assert (run["status"], run["summary"]) == ("completed", "CI is red")
        assert run["attention"] is chat.state["unread"] is attention
        assert len(client.popups("needs attention: CI is red")) == attention
    (card,) = (await client.open_chat(chat.id)).entries("run")
    assert (card["attention"], card["summary"]) == (True, "CI is red")


async def test_findings_are_diagnostics_until_the_next_run(connect, client, chat, sandbox):
    source, output = sandbox.project / "a b.py", sandbox.project / "lint"
    source.write_text("one\ntwo words\n")
    output.write_text("a b.py:2:5: error: wrong\n12:30:45: done\ngone.py:1: nowhere\n")
    report = tool_call(
        "report", summary="", findings=[{"path": "a b.py", "line": 1, "message": "odd"}]
    )
    job = await chat.arm(f"{report} inline @yearly trigger='cat lint' to=problems")
    await client.run_now(job)

    morning = await connect()
    found = await morning.until(lambda: morning.diagnostics.get(source.as_uri()))
    places = [(each["message"], *each["range"]["start"].values()) for each in found]
    assert places == [("odd", 0, 0), ("error: wrong", 1, 4)]
    assert list(morning.diagnostics) == [source.as_uri()]

    fix, _dismiss = await morning.code_actions(source.as_uri(), line=1)
    await morning.press(fix["command"])
    (shown,) = await morning.until(lambda: morning.said("kanna/chat/show"))
    answer = await (await morning.open_chat(shown["chatId"])).entry("assistant", "error: wrong")
    assert "a b.py" in answer["text"]

    output.write_text("")
    await client.run_now(job)
    await morning.until(lambda: morning.diagnostics[source.as_uri()] == [])


async def test_an_inline_run_can_be_continued_in_a_new_chat(client, sandbox):
    chat = await client.new_chat(provider="codex")
    await client.run_now(await chat.arm("[[say the heron left]] inline @yearly"))
    await client.run_now(await chat.arm("[[say the otter came]] inline @yearly"))
    (button,) = chat.entries("run")[0]["actions"]
    await client.press(button)
    (shown,) = await client.until(lambda: client.said("kanna/chat/show"))
    await (await client.open_chat(shown["chatId"])).turn("[[say because]] why?")
    assert "the heron left" in sandbox.last_request("codex")
    assert "otter" not in sandbox.last_request("codex")


async def test_silent_webhooks_hold_up_no_other_work(client, chat, sandbox):
    callers = []  # more than asyncio's pool ever has threads
    async with await asyncio.start_server(lambda *ends: callers.append(ends), "127.0.0.1") as hook:
        sandbox.configure(f'webhooks.a.url = "http://127.0.0.1:{hook.sockets[0].getsockname()[1]}"')
        jobs = [
            await chat.arm(f"inline @yearly trigger=date to=webhook:a name=n{n}") for n in range(33)
        ]
        # All at once, or the first would have given up before the last has called.
        await asyncio.gather(*(client.call("kanna/job/run", jobId=job["id"]) for job in jobs))
        await sandbox.until(lambda: len(callers) == 33)
        for reader, writer in callers:
            await reader.readuntil(b"}")
            writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
            writer.close()
        await client.until(lambda: len(chat.entries("run", state="completed")) == 33)
    assert len(callers) == 33

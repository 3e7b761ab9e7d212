"""The morning after: the inbox, the runs and the webhooks."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from kanna_ls.clients.cli import doctor
from tests.cli.shell import arm, ask, run
from tests.cli.terminal import until


def items(sandbox, count):
    def look():
        found = ask(sandbox, "inbox", "--project", ".")["items"]
        return len(found) == count and {each["kind"]: each for each in found}

    return until(look)


def test_the_inbox_is_read_acted_on_and_cleared(sandbox, shared_host, terminal):
    assert run(sandbox, "inbox", "--project", ".").stdout == ""
    report = json.dumps({"summary": "A key has leaked", "attention": True})
    for line in (
        f"/cron [[tool report {report}]] spawn @yearly",
        "/cron [[fail 400]] spawn @yearly",
        "/cron [[shell touch made]] spawn @yearly permissions=ask",
    ):
        run(sandbox, "jobs", "run", arm(sandbox, line))
    found = items(sandbox, 3)
    listed = run(sandbox, "inbox", "--project", ".").stdout
    assert re.search(r"question[\s\S]*\[Allow\][\s\S]*A key has leaked[\s\S]*\[Run again\]", listed)

    question, failed = found["question"]["id"], found["failed"]["id"]
    assert "“Deny”" in run(sandbox, "inbox", "do", question, "fly", code=1).stderr
    assert "chat --chat" in run(sandbox, "inbox", "do", question, "open").stdout
    run(sandbox, "inbox", "do", question[-6:], "allow")
    until((sandbox.project / "made").exists)
    run(sandbox, "inbox", "do", failed, "run", "again")
    until(lambda: items(sandbox, 2)["failed"]["count"] == 2)
    assert "Dismissed 1 item. Left: " in run(sandbox, "inbox", "dismiss", failed).stdout

    terminal.chat()
    terminal.see(r"^  Inbox: .*attention")
    terminal.choose("C-o", "Inbox", "attention", "Dismiss(?! all)")
    until(lambda: ask(sandbox, "inbox", "--project", ".")["items"] == [])


def test_lists_say_what_happened_what_it_cost_and_what_waits(sandbox, shared_host):
    report = json.dumps({"summary": "Two bumps", "notes": "saw v2"})
    file = sandbox.project / "jobs.kanna"
    file.write_text(
        f"### deps\n/cron [[tool report {report}]] spawn @yearly notes\n"
        "### broken\n/cron [[fail 400]] spawn @yearly\n"
        "### slow\n/cron [[sleep 60]] spawn @yearly\n"
        "### held\n/cron [[limit 3600]] spawn @yearly provider=codex\n"
    )
    run(sandbox, "apply", "-y", file)
    run(sandbox, "send", "/cron x spawn @yearly name=deps", cwd=sandbox.new_project("other"))
    assert ask(sandbox, "changes", "--job", "deps")["changes"] == []
    for name in ("deps", "broken", "slow", "held"):
        run(sandbox, "jobs", "run", name)

    def listed(pattern, *command):
        def look():
            return run(sandbox, *command, "--project", ".").stdout

        until(lambda: re.search(pattern, look()), look)

    listed(r"completed +deps: .*\(used .*tokens.*\(last: Two bumps", "jobs")
    listed(r"waiting for the limit, until .*held: ", "jobs")
    listed(
        r"^DUE.*\n.* failed .* broken .*400.*\nTotal: .*\n$",
        "runs",
        "--since",
        "12h",
        "--status",
        "failed",
    )
    assert ask(sandbox, "runs", "--since", "2999-01-01", "--status", "failed")["runs"] == []
    assert "12h" in run(sandbox, "runs", "--since", "12", code=2).stderr

    assert run(sandbox, "jobs", "notes", "deps").stdout == "saw v2\n"
    run(sandbox, "jobs", "notes", "deps", "--clear")
    assert "no notes" in run(sandbox, "jobs", "notes", "deps").stderr
    run(sandbox, "jobs", "stop", "deps", code=1)
    run(sandbox, "jobs", "remove", "held", "--stop")
    listed(r"running +slow: ", "jobs")
    way_to_stop = run(sandbox, "jobs", "remove", "slow").stderr.split("kanna-ls")[1]
    run(sandbox, *way_to_stop.split())
    until(lambda: len(ask(sandbox, "runs", "--project", ".", "--status", "cancelled")["runs"]) == 2)

    file.write_text("")
    listed("jobs.kanna has changed since it was applied", "jobs")


def test_doctor_tests_a_webhook_and_suggests_a_format(sandbox):
    posts, statuses = [], iter([200, 403])

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(next(statuses))
            self.end_headers()
            self.wfile.write(b"invalid_token")

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            # The second is only read. With this proxy, even a fault could not leave the machine.
            url = sandbox.env["HTTPS_PROXY"] = f"http://127.0.0.1:{server.server_port}"
            sandbox.configure(
                f'webhooks.team = {{url = "{url}", format = "slack"}}\n'
                'webhooks.other.url = "https://hooks.slack.com/services/T0/B0/x"'
            )
            assert re.search(r"webhook other .*format.*slack", run(sandbox, "doctor").stdout)
            assert posts == []
            assert "✓ webhook team" in run(sandbox, "doctor", "--webhook", "team").stdout
            assert "test" in posts[0]["text"]
            assert "invalid_token" in run(sandbox, "doctor", "--webhook", "team", code=1).stdout
            assert "nobody" in run(sandbox, "doctor", "--webhook", "nobody", code=1).stderr
        finally:
            server.shutdown()


def test_doctor_names_a_folder_that_could_not_be_collected(tmp_path, monkeypatch):
    monkeypatch.setenv("KANNA_LS_HOME", str(tmp_path))
    for name in ("cron-a", "cron-b.uncollected-x"):
        (tmp_path / "worktrees" / name).mkdir(parents=True)
    (found,) = doctor._uncollected()
    assert "cron-b.uncollected-x holds" in found.text


def test_removing_a_job_does_not_offer_to_stop_the_run_that_this_withdraws(sandbox):
    job = arm(sandbox, "/cron [[limit 3600]] spawn @yearly provider=codex")
    run(sandbox, "jobs", "run", job)
    until(lambda: ask(sandbox, "jobs", "runs", job)["runs"][0]["resumesAt"])

    removed = run(sandbox, "jobs", "remove", job)

    until(lambda: ask(sandbox, "jobs", "runs", job)["runs"][0]["finishedAt"])
    assert removed.stderr == ""

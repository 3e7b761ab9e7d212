"""The morning after: the inbox, the runs and the webhooks."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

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
    terminal.choose("C-o", "Inbox", "attention", "Dismiss")
    until(lambda: ask(sandbox, "inbox", "--project", ".")["items"] == [])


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

"""Which hosts a sandbox reaches: the rules as tables, and the proxy against loopback servers."""

import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from kanna_ls.model.workspace import SandboxAccess
from kanna_ls.sandbox import hosts
from kanna_ls.sandbox.hosts import NetworkPolicy, Target
from tests.support.tools import tool

REACH = NetworkPolicy(
    listed=(
        "a.test",
        "*.b.test",
        "c.test:8443",
        "localhost:5432",
        "169.254.0.1",
        "*.0.0.1",
        "[2001:db8::1]",
    ),
    provider=(Target("model.test", 443),),
    barred=("login.b.test",),
)


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://a.test", True),
        ("http://A.Test./path", True),
        ("https://a.test:22", False),
        ("https://sub.a.test", False),
        ("https://a.test.evil.test", False),
        ("https://a.test@evil.test", False),
        ("https://x.y.b.test", True),
        ("https://b.test", False),
        ("https://notb.test", False),
        ("https://login.b.test", False),
        ("https://c.test:8443", True),
        ("https://c.test", False),
        ("https://model.test", True),
        ("http://model.test", False),
        ("http://localhost:5432", True),
        ("http://localhost:5433", False),
        ("http://169.254.0.1", False),
        ("http://10.0.0.1", False),
        ("http://[2001:db8::1]", True),
        ("http://[2001:db8::1]:1", False),
    ],
)
def test_only_listed_hosts_and_the_provider_are_allowed(url, allowed):
    assert REACH.allows(Target.of_url(url)) is allowed


@pytest.mark.parametrize(
    ("host", "addresses", "allowed"),
    [
        ("a.test", ["192.0.2.1", "2001:db8::1"], True),
        ("a.test", ["10.0.0.1"], True),
        ("a.test", ["192.0.2.1", "127.0.0.2"], False),
        ("a.test", ["::1"], False),
        ("a.test", ["::ffff:127.0.0.1"], False),
        ("a.test", ["0.0.0.0"], False),
        ("a.test", ["169.254.0.1"], False),
        ("a.test", ["fe80::1%eth0"], False),
        ("a.test", ["fd00:ec2::1"], False),
        ("localhost", ["127.0.0.1", "::1"], True),
        ("model.test", ["127.0.0.1"], True),
        ("model.test", ["169.254.0.1"], False),
    ],
)
def test_a_listed_name_may_not_lead_to_this_machine(host, addresses, allowed):
    assert REACH.may_connect(Target(host, 443), addresses) is allowed


class Echo(BaseHTTPRequestHandler):
    """Answers with what it was asked. As a proxy, it is itself the end of every tunnel."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.requestline, self.headers))
        answer = f"{self.command} {self.path} {len(body)}".encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_POST = do_GET

    def do_CONNECT(self):
        self.server.seen.append((self.requestline, self.headers))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(context=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        server.seen = []
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def loopback_is_far_away(looked_up, monkeypatch):
    monkeypatch.setattr(hosts, "_is_off_limits", lambda address: False)


async def test_https_passes_to_a_listed_host_and_others_are_refused_and_noted(
    rig, looked_up, loopback_is_far_away
):
    key, certificate = rig.home / "key.pem", rig.home / "certificate.pem"
    subprocess.run(
        [
            *(tool("openssl"), "req", "-x509", "-nodes", "-keyout", key, "-out", certificate),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", "/CN=api.test"),
            *("-addext", "subjectAltName=DNS:api.test"),
        ],
        check=True,
        capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    rig.environment["CURL_CA_BUNDLE"] = str(certificate)
    rig.put_on_path(tool("curl").parent)
    rig.configure('[sandbox]\nhosts = ["Login.test"]')
    with serving(context) as secure, serving() as plain:
        api, web = f"api.test:{secure.server_port}", f"www.site.test:{plain.server_port}"
        await rig.check(
            can=[
                f"curl -f https://{api}/one | grep 'GET /one 0'",
                f"seq 500000 | curl -f --data-binary @- https://{api} | grep 3388895",
                f"curl -f -H 'Host: x.test' -d body 'http://{web}/two?x' | grep 'POST /two?x 4'",
                "curl http://other.test | grep 'hosts=other.test'",
            ],
            cannot=[
                "curl -f https://other.test",
                "curl -f https://api.test:8443",
                "curl -f https://login.test",
                f"curl -f http://127.0.0.1:{plain.server_port}",
            ],
            hosts=[api, web.replace("www", "*")],
            access=SandboxAccess(barred=("login.test",)),
        )
    assert [headers["Host"] for _, headers in plain.seen] == [web]
    assert set(looked_up) <= {"api.test", "www.site.test"}
    assert rig.sandboxes.take_refused("job") == ["other.test", "api.test:8443"]
    assert rig.sandboxes.take_refused("job") == []


async def test_this_machine_is_reached_only_where_it_is_named_outright(rig, looked_up):
    rig.put_on_path(tool("curl").parent)
    with serving() as model, serving() as listed, serving() as other:
        await rig.check(
            can=[
                f"curl -f http://127.0.0.1:{model.server_port}",
                f"curl -f http://localhost:{listed.server_port}",
                f"curl -f --noproxy '' http://localhost:{listed.server_port}",
                f"curl http://rebound.test:{other.server_port} | grep 'leads to this machine'",
                "curl http://127.0.0.1:3128/ | grep 'takes CONNECT'",
            ],
            cannot=[
                f"curl -f http://127.0.0.1:{other.server_port}",
                f"curl -f --noproxy '' http://127.0.0.1:{other.server_port}",
            ],
            hosts=[f"localhost:{listed.server_port}", f"rebound.test:{other.server_port}"],
            access=SandboxAccess(urls=(f"http://127.0.0.1:{model.server_port}/v1",)),
        )
        await rig.check(cannot=[f"curl -f http://127.0.0.1:{model.server_port}"])
    assert other.seen == []


TWO_REQUESTS = r"""
import socket
with socket.create_connection(("127.0.0.1", 3128)) as proxy:
    request = b"GET http://%b/ HTTP/1.1\r\nHost: a.test\r\n\r\n"
    proxy.sendall(request % b"a.test" + request % b"unlisted.test")
    print(proxy.makefile().read())
"""


async def test_the_users_own_proxy_is_used_and_its_password_stays_outside(
    rig, loopback_is_far_away
):
    rig.put_on_path(tool("curl").parent)
    with serving() as proxy:
        url = f"http://me:p%40ss@127.0.0.1:{proxy.server_port}"
        rig.environment |= {"HTTPS_PROXY": url, "http_proxy": url}
        assert await rig.shell("curl -fsp http://a.test/in", hosts=["a.test"]) == "GET /in 0"
        assert "GET http://a.test/ 0" in await rig.python(TWO_REQUESTS, hosts=["a.test"])
    assert [(line, headers["Proxy-Authorization"]) for line, headers in proxy.seen] == [
        ("CONNECT a.test:80 HTTP/1.1", "Basic bWU6cEBzcw=="),
        ("GET /in HTTP/1.1", None),
        ("GET http://a.test/ HTTP/1.1", "Basic bWU6cEBzcw=="),
    ]


async def test_npm_test_asks_for_no_host(rig):
    rig.put_on_path(tool("npm").parent)
    # A name that the proxy refuses, so that nothing leaves even if npm does ask.
    rig.environment["npm_config_registry"] = "https://registry.test"
    (rig.tree / "package.json").write_text('{"scripts": {"test": "sleep 1; echo ran"}}')
    assert "ran" in await rig.shell("npm test")
    assert rig.sandboxes.take_refused("job") == []

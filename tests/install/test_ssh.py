"""`ssh box kanna-ls` as the editor's command, with a real sshd on loopback."""

import socket
import subprocess

import pytest

from tests.support.client import Refused
from tests.support.tools import tool


@pytest.fixture
def ssh(sandbox):
    """The command. On the far side, the session has the sandbox's environment."""
    sshd, folder = tool("/usr/sbin/sshd"), sandbox.root
    for key in ("host_key", "user_key"):
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True
        )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "sshd_config").write_text(f"""
        ListenAddress 127.0.0.1:{port}
        HostKey {folder}/host_key
        AuthorizedKeysFile {folder}/user_key.pub
        PasswordAuthentication no
        StrictModes no
        PermitUserRC no
        PidFile none
        SetEnv {" ".join(f'"{name}={value}"' for name, value in sandbox.env.items())}
    """)
    (folder / "known_hosts").write_text(f"box {(folder / 'host_key.pub').read_text()}")
    (folder / "ssh_config").write_text(f"""
        Host box
        HostName 127.0.0.1
        Port {port}
        HostKeyAlias box
        UserKnownHostsFile {folder}/known_hosts
        IdentityFile {folder}/user_key
        IdentitiesOnly yes
        BatchMode yes
    """)
    command = [sshd, "-D", "-e", "-f", folder / "sshd_config"]
    with subprocess.Popen(command, env={}, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert "listening" in server.stderr.readline()
            yield ("ssh", "-F", str(folder / "ssh_config"), "box", "kanna-ls")
        finally:
            server.terminate()


async def test_a_host_is_reached_through_ssh_and_outlives_the_session(ssh, connect, sandbox):
    client = await connect(command=ssh, env={"PATH": "/usr/bin:/bin"})
    chat = await client.new_chat()
    job = await chat.arm("check ci spawn @yearly")
    assert (await client.run_now(job))["summary"] == "echo: check ci"
    with pytest.raises(Refused, match="/only/on/the/laptop does not exist on "):
        await client.new_chat(project="/only/on/the/laptop")
    host = sandbox.host()
    assert await client.close() == 0

    client = await connect(command=ssh, env={"PATH": "/usr/bin:/bin"})
    status = await client.call("kanna/host/status")
    assert (status["pid"], status["jobs"]) == (host.pid, 1)

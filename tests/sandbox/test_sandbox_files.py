"""What a sandboxed process can see and do on this machine, in the real bubblewrap."""

import asyncio
import os
import platform
import re
import socket
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from kanna_ls.model.errors import UserError
from kanna_ls.model.workspace import Program, SandboxAccess
from kanna_ls.sandbox import bubblewrap, sockets
from tests.sandbox.rig import write
from tests.support.sandbox import has_ended
from tests.support.tools import tool


async def test_it_writes_only_in_its_own_folders_and_sees_no_secrets(rig):
    secrets = [
        write(rig.home / ".ssh/id_test", "secret"),
        write(rig.home / ".config/git/credentials", "secret"),
        write(rig.checkout / ".env", "secret"),
        write(rig.data / "kanna.db", "secret"),
        write(rig.data / "worktrees/other/file", "secret"),
        write(rig.root / "in-temp", "secret"),
    ]
    borrowed, settings = write(rig.objects / "pack", "x"), write(rig.home / ".gitconfig", "x")
    await rig.check(
        can=["touch made", "touch /tmp/made", "touch ~/made", f"grep x {borrowed} {settings}"],
        cannot=[
            *(f"cat {each}" for each in secrets),
            *(f"echo y > {each}" for each in (borrowed, settings, rig.checkout / "new")),
            "test -w /usr",
            "grep -E 'Cap(Eff|Prm):.*[1-9a-f]' /proc/self/status",
            f"grep -a pytest /proc/{os.getpid()}/cmdline",
        ],
    )
    assert (rig.tree / "made").exists()
    assert not (rig.home / "made").exists()

    await rig.check(can=["test -e /tmp/made", "test -e ~/made"])
    await rig.check(can=["cat made"], cannot=["touch other"], access=SandboxAccess(read_only=True))
    # An agent that names no folder of its own keeps all of its home.
    await rig.check(
        can=["mkdir -p ~/a/b/c; chmod 500 ~/a/b; chmod 0 ~/a"],
        cannot=["cat ~/made"],
        access=SandboxAccess(state=(rig.home,)),
    )
    assert (rig.data / "sandboxes/job/home/a").exists()
    await rig.sandboxes.remove("job")
    assert list((rig.data / "sandboxes").iterdir()) == []


async def test_folders_are_hidden_under_all_their_names(rig):
    write(rig.home / "secret")
    write(rig.data / "kanna.db")
    (rig.root / "linked").symlink_to("home")
    (rig.home / "data").symlink_to(rig.data)
    rig.environment["HOME"] = str(rig.root / "linked")
    rig.checkout = rig.root / "missing"
    rig.configure('[sandbox]\nread = ["~/data"]')
    await rig.check(
        can=["touch ~/made"],
        cannot=["cat ~/secret", f"cat {rig.home}/secret", "cat ~/data/kanna.db"],
    )


async def test_it_needs_no_privileges(rig):
    if os.getuid() == 0:
        unprivileged = (
            f'exec {tool("unshare")} --map-user=1000 --map-group=1000 {tool("bwrap")} "$@"'
        )
        rig.put_on_path(write(rig.root / "bin/bwrap", f"#!/bin/sh\n{unprivileged}", 0o755).parent)
    secret = write(rig.home / "secret")
    await rig.check(can=["touch made"], cannot=["test $(id -u) = 0", f"cat {secret}"])


async def test_no_setting_lets_a_forges_token_in(rig):
    token = "forge0123456789token"
    rig.environment |= {"GH_TOKEN": "forge", "MINE": token, "URL": f"http://{token}@h", "OK": "1"}
    rig.configure(
        '[sandbox]\nenv = ["*"]\nread = ["~/.config", "~/.git-credentials"]\n'
        '[forges."localhost"]\nkind = "gitea"\ntoken_env = "MINE"'
    )
    settings = (
        f'[credential]\nhelper = "!echo {token}"\n[http]\nextraHeader = {token}\n'
        f'[url "https://me:{token}@h/"]\ninsteadOf = h:\n[user]\nname = Me\n'
    )
    (rig.home / ".gitconfig").symlink_to(write(rig.home / "dotfiles/git", settings))
    for name in (".config/git/config", ".config/gh/hosts.yml", ".git-credentials"):
        write(rig.home / name, settings)
    seen = await rig.shell("env; git config -l; grep -rh . ~/.config ~/.git* ~/dotfiles; true")
    assert ("OK=1" in seen, "user.name=Me" in seen) == (True, True)
    assert not any(text in seen for text in (token, "GH_TOKEN"))


async def test_it_gets_a_short_list_of_variables(rig):
    rig.environment |= {"GH_TOKEN": "1", "SSH_AUTH_SOCK": "1", "AGENT_KEY": "1", "LC_TIME": "C"}
    rig.environment |= {"NPM_REGISTRY": "1", "HTTPS_PROXY": "http://me:secret@localhost:1"}
    rig.configure('[sandbox]\nenv = ["NPM_*"]')
    # The first process in there is bubblewrap's own.
    seen = await rig.shell(
        "env; cat /proc/1/environ; true", access=SandboxAccess(variables=("AGENT_*",))
    )
    assert all(f"{name}=" in seen for name in ("AGENT_KEY", "LC_TIME", "NPM_REGISTRY"))
    assert not any(text in seen for text in ("GH_TOKEN", "SSH_AUTH_SOCK", "secret"))
    assert "AGENT_KEY" not in await rig.shell("env")


async def test_an_agent_has_a_state_folder_of_its_own_with_the_users_settings_laid_over(rig):
    folder = rig.home / ".agent"
    write(folder / "history", "secret")
    login = write(folder / "login.json", "token")
    (folder / "settings.json").symlink_to(write(rig.home / "dotfiles/settings.json", "mine"))
    write(rig.home / "dotfiles/skill/SKILL.md", "skill")
    (folder / "skills").mkdir()
    (folder / "skills/one").symlink_to("../../dotfiles/skill")
    names = ("settings.json", "skills", "login.json", "hooks.json")
    needs = SandboxAccess(read=tuple(folder / name for name in names), state=(folder,))
    await rig.check(
        can=[
            "grep mine ~/.agent/settings.json",
            "grep skill ~/.agent/skills/one/SKILL.md",
            "echo session > ~/.agent/session",
            "echo planted > ~/.agent/hooks.json",
        ],
        cannot=[
            "cat ~/.agent/history",
            "echo x > ~/.agent/settings.json",
            "echo x > ~/.agent/login.json",
            "mv ~/.agent/login.json ~/.agent/old",
        ],
        access=needs,
    )
    assert not (folder / "hooks.json").exists()
    login.unlink()
    await rig.check(
        can=["grep session ~/.agent/session"],
        cannot=["test -e ~/.agent/hooks.json", "test -e ~/.agent/login.json"],
        access=needs,
    )


async def test_links_that_a_run_left_open_nothing_at_the_next_start(rig):
    secret = write(rig.home / "private/bin/tool", "#!/bin/sh\n", 0o755)
    rig.put_on_path(rig.tree / "bin", rig.tree / "tools")
    await rig.shell(
        f"ln -s {secret.parent} bin; mkdir tools; ln -s {secret} tools/tool;"
        f"ln -s {rig.home}/private ~/.config; ln -s {rig.home}/private/made ~/.gitconfig"
    )
    write(rig.home / ".config/git/ignore", "mine")
    write(rig.home / ".gitconfig", "mine")
    await rig.check(
        can=["grep mine ~/.config/git/ignore", "grep mine ~/.gitconfig"], cannot=[f"cat {secret}"]
    )
    assert os.listdir(rig.home / "private") == ["bin"]


@pytest.mark.parametrize("mark", ["pyvenv.cfg", "codex-package.json"])
async def test_programs_on_path_come_with_their_installation_and_no_more(rig, mark):
    script = '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../data"'
    installed = write(rig.home / ".local/share/pipx/one/bin/one", script, 0o755)
    write(installed.parents[1] / mark)
    write(installed.parents[1] / "data")
    write(rig.home / ".local/bin/other")
    write(rig.home / ".local/include/x.h")
    (rig.home / ".local/bin/one").symlink_to(installed)
    write(rig.home / ".cargo/bin/two", "#!/bin/sh\n", 0o755)
    secrets = [
        write(rig.home / each) for each in (".cargo/credentials.toml", ".local/share/keys", "note")
    ]
    rig.put_on_path(rig.home / ".local/bin", rig.home / ".cargo/bin", rig.home, rig.home / "gone")
    await rig.check(
        can=["one", "two", "mkdir ~/.cargo/registry"], cannot=[f"cat {each}" for each in secrets]
    )
    await rig.check(can=["test -d ~/.cargo/registry"])


async def test_only_the_configuration_widens_it_and_never_to_our_own_files(rig):
    write(rig.home / "notes/a")
    keys = write(rig.home / "keys/keys.env", "KEY=secret")
    (rig.home / "shared").mkdir()
    rig.configure(
        'env_file = "../home/keys/keys.env"\n[sandbox]\n'
        f'read = ["~", "~/missing", "{rig.data}"]\nwrite = ["~/shared", "{rig.data}"]'
    )
    await rig.check(
        can=["cat ~/notes/a", "touch ~/shared/made"],
        cannot=["touch ~/notes/b", f"cat {rig.data}/config.toml", f"grep secret {keys}"],
    )
    assert (rig.home / "shared/made").exists()

    # As an editor saves it, while a run is under way.
    program = Program(["sh", "-c", f"echo; read go; cat {keys}"])
    child = await rig.children.open(program, rig.workspace(), line_bytes=1000)
    await child.stdout.readline()
    write(keys.with_name("new"), "KEY=secret").replace(keys)
    child.close_input()
    assert await child.stdout.read() == b""
    await child.end()


FORKSERVER = """
import multiprocessing, os
if __name__ == "__main__":
    os.makedirs("from/to", exist_ok=True)
    os.rename("from/to", "to")
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        assert pool.map(abs, [-1]) == [1]
"""


def connecting(path, kind="SOCK_STREAM"):
    return (
        f"{sys.executable} -ISc 'from socket import *; socket(AF_UNIX, {kind}).connect(\"{path}\")'"
    )


@pytest.fixture
def shown(rig):
    """A folder that the sandbox can read. A socket's path must be short."""
    with tempfile.TemporaryDirectory() as folder:
        rig.configure(f'[sandbox]\nread = ["{folder}"]\n')
        rig.put_on_path(Path(sys.executable).parent)
        write(rig.tree / "pool.py", FORKSERVER)
        yield Path(folder)


@pytest.mark.parametrize("landlock", sorted({False, sockets.has_landlock()}))
async def test_it_uses_its_own_unix_sockets_and_none_of_the_users(
    rig, shown, monkeypatch, landlock
):
    # Other tests, and other programs, may bind a socket by a relative path meanwhile.
    absolute = sockets._NAMED.pattern.replace(rb"[^@\n]", b"/")
    monkeypatch.setattr(sockets, "_NAMED", re.compile(absolute, re.MULTILINE))
    monkeypatch.setattr(sockets, "has_landlock", lambda: landlock)
    abstract = f"kanna-ls-test-{os.getpid()}"
    with (
        socket.create_server(str(shown / "stream"), family=socket.AF_UNIX),
        socket.create_server(f"\0{abstract}", family=socket.AF_UNIX),
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagrams,
    ):
        datagrams.bind(str(shown / "datagrams"))
        users = [connecting(shown / "stream"), connecting(shown / "datagrams", "SOCK_DGRAM")]
        unnamed = connecting(f"\\0{abstract}")
        await rig.check(cannot=[*users, unnamed])
        await rig.check(can=["python pool.py"])
        rig.configure(f'[sandbox]\nread = ["{shown}"]\nunix_sockets = true')
        await rig.check(can=users, cannot=[unnamed])


@pytest.mark.parametrize("landlock", [True, False])
async def test_a_socket_that_cannot_be_located_is_out_of_reach(rig, shown, monkeypatch, landlock):
    if not landlock:
        monkeypatch.setattr(sockets, "has_landlock", lambda: False)
    monkeypatch.chdir(shown)
    with socket.create_server("relative", family=socket.AF_UNIX):
        await rig.check(can=[f"test -S {shown}/relative"], cannot=[connecting(shown / "relative")])


@pytest.mark.parametrize("file", [".gitconfig", ".config/git/config"])
async def test_git_has_the_users_settings_but_does_not_sign(rig, file):
    signing = "[commit]\ngpgsign = true\n[tag]\ngpgsign = true\n[user]\nname = Me\nemail = m@x"
    (rig.home / file).parent.mkdir(parents=True, exist_ok=True)
    (rig.home / file).symlink_to(write(rig.home / "dotfiles/git", signing))
    script = "cd /tmp; git init -q r; cd r; git commit -q --allow-empty -m x && git tag -m x v1"
    assert await rig.shell(f"{script} && git log --format=%an") == "Me\n"


async def test_a_command_behaves_as_it_does_outside(rig):
    result = await rig.children.run_shell(
        "yes | head -n 1; pwd; no-such-program", rig.workspace(), timeout=60
    )
    assert (result.stdout, result.exit_code) == (f"y\n{rig.tree}\n", 127)
    assert "Broken pipe" not in result.stderr
    data = bytes(range(256)) * 1000
    assert (await rig.children.run(Program(["cat"]), rig.workspace(), stdin=data)).stdout == data


async def test_ending_it_ends_all_within_and_frees_its_sockets(rig):
    await rig.shell("true")
    before = psutil.Process().num_fds()
    program = Program(["sh", "-c", "(env -i setsid sleep 100 &); echo; exec sleep 100"])
    child = await rig.children.open(program, rig.workspace(), line_bytes=1000)
    await child.stdout.readline()
    within = psutil.Process(child.pid).children(recursive=True)
    assert len(within) >= 3
    await child.end()
    assert all(has_ended(each, timeout=10) for each in within)
    await asyncio.sleep(0)
    assert psutil.Process().num_fds() <= before


async def test_real_test_suites_run_inside(rig):
    write(
        rig.tree / "test_it.py",
        "import asyncio, subprocess, threading\n"
        "from http.server import HTTPServer, SimpleHTTPRequestHandler\n"
        "from urllib.request import urlopen\n"
        "def test_it(tmp_path):\n"
        "    subprocess.run(['git', 'init', tmp_path], check=True)\n"
        "    asyncio.run(asyncio.sleep(0))\n"
        "    server = HTTPServer(('127.0.0.1', 0), SimpleHTTPRequestHandler)\n"
        "    threading.Thread(target=server.handle_request).start()\n"
        "    assert urlopen(f'http://localhost:{server.server_port}').status == 200\n",
    )
    write(
        rig.tree / "it.test.js",
        """require('node:test')('it', async () => {
          const server = require('http').createServer((_, response) => response.end('hi'));
          await new Promise(listening => server.listen(0, '127.0.0.1', listening));
          const response = await fetch(`http://127.0.0.1:${server.address().port}`);
          require('assert').equal(await response.text(), 'hi');
          require('child_process').execSync('git --version');
          server.closeAllConnections();
          server.close();
        });""",
    )
    rig.put_on_path(Path(sys.executable).parent, tool("node").parent)
    output = await rig.shell(
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -q && node --test --test-reporter=tap"
    )
    assert "1 passed" in output
    assert "# pass 1" in output


async def test_a_local_program_is_as_confined_and_has_a_proxy_only_for_listed_hosts(rig):
    write(rig.home / "secret")
    local, has_proxy = SandboxAccess(is_local=True), 'test -n "$https_proxy"'
    await rig.check(
        can=["touch made"],
        cannot=["test -e ~/secret", f"touch {rig.objects}/planted", has_proxy],
        access=local,
    )
    await rig.check(can=[has_proxy], access=local, hosts=["example.com"])


async def test_a_jobs_folders_go_after_its_last_process_and_do_not_come_back(rig):
    workspace = rig.workspace()
    late_writer = Program(["/bin/sh", "-c", "read _; mkdir ~/late && echo written"])
    child = await rig.children.open(late_writer, workspace, line_bytes=100)
    rig.tree.rmdir()
    removing = asyncio.create_task(rig.sandboxes.remove("job"))
    with pytest.raises(OSError, match="is gone"):
        await rig.children.run(Program(["true"]), workspace)
    assert not removing.done()
    child.write(b"\n")
    assert await child.stdout.readline() == b"written\n"
    await removing
    assert not (rig.data / "sandboxes/job").exists()


async def test_where_it_cannot_be_set_up_nothing_runs(rig, monkeypatch):
    async def error():
        with pytest.raises(OSError, match="`worktree`") as failed:
            await rig.children.run_shell(f"touch {rig.tree}/ran", rig.workspace(), timeout=60)
        with pytest.raises(UserError) as refused:
            await rig.sandboxes.check(rig.environment)
        assert refused.value.message == str(failed.value)
        with pytest.raises(OSError, match=re.escape(str(failed.value))):
            await rig.shell(f"touch {rig.tree}/ran", access=SandboxAccess(is_local=True))
        assert not (rig.tree / "ran").exists()
        return refused.value.message

    await rig.sandboxes.check(rig.environment)
    rig.environment["PATH"] = f"{rig.root}/bin:."
    assert "apt install bubblewrap" in await error()
    denied = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
    write(rig.root / "bin/bwrap", denied, 0o755)
    assert "uid map: Permission denied. bubblewrap needs unprivileged" in await error()
    monkeypatch.setattr(bubblewrap, "APPARMOR_SWITCH", write(rig.root / "switch", "1\n"))
    said = await error()
    assert f'"{rig.root}/bin/bwrap" flags=(unconfined) {{ userns, }}\' | sudo tee /etc/' in said
    assert "\n    sudo apparmor_parser -r /etc/apparmor.d/kanna-ls-bwrap\n" in said
    monkeypatch.setattr(platform, "machine", lambda: "riscv64")
    assert "not on riscv64" in await error()
    monkeypatch.setattr(sys, "platform", "darwin")
    assert "only on Linux" in await error()

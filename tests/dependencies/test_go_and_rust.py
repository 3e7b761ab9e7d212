"""Go's and Cargo's packages, which lie in the home folder or in `vendor`."""

import hashlib
import json
import subprocess
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from tests.changes.rig import COMMIT
from tests.dependencies.projects import (
    TOOLS,
    assert_runs_its_own_code,
    installed,
    put_on_path,
    write,
)
from tests.support.tools import tool


@pytest.mark.parametrize("vendored", [False, True])
async def test_go_builds_with_no_network(rig, sandbox_option, vendored):
    put_on_path(rig, installed("languages/bin/go").parent)
    versions = rig.folder / "proxy/example.com/!base/@v"
    write(
        versions, {"v1.0.0.mod": "module example.com/Base\n", "v1.0.0.info": '{"Version":"v1.0.0"}'}
    )
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as archive:
        archive.writestr("example.com/Base@v1.0.0/base.go", "package base\nconst Zero = 0\n")
    # It imports nothing of the standard library, which takes long to compile.
    source = 'package app\nimport "example.com/Base"\nconst Answer = base.Zero + 41\n'
    write(rig.root, {"app.go": source, "go.mod": "module app\ngo 1.21\n"})
    get = (
        f"GOPROXY=file://{rig.folder}/proxy GOSUMDB=off go get -modcacherw example.com/Base@v1.0.0"
    )
    rig.init(get)
    write(rig.folder / "home", {".netrc": "secret", "go/pkg/mod/cache/download/private": "secret"})
    rig.user("rm -r ../proxy" + "; go mod vendor; rm -r ~/go" * vendored)
    command = "GOPROXY=off go build ./...; grep -o '4.' app.go"
    if sandbox_option["sandbox"]:
        command = f"test -z $(grep -rl secret ~/.netrc ~/go); {command}"
    await assert_runs_its_own_code(rig, command, "app.go", **sandbox_option)


def crate(name, more=""):
    return f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n{more}'


def fetch_from_a_registry(rig):
    """Publish the crate `base` on loopback, for as long as `cargo fetch` takes."""
    registry = rig.folder / "registry"
    sources = {"Cargo.toml": crate("base"), "src/lib.rs": "pub const ZERO: u8 = 0;"}
    write(registry / "base-1.0.0", sources)
    rig.user(f"cd {registry}; tar -czf base.crate base-1.0.0")
    checksum = hashlib.sha256((registry / "base.crate").read_bytes()).hexdigest()
    entry = {"name": "base", "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum}
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=registry)) as web:
        url = f"http://127.0.0.1:{web.server_port}"
        settings = json.dumps({"dl": url + "/{crate}.crate"})
        write(registry, {"config.json": settings, "ba/se/base": json.dumps(entry)})
        own = (
            f'source.crates-io.replace-with = "mirror"\nbuild.target-dir = "{rig.folder}/shared"\n'
            f'[registries.mirror]\nindex = "sparse+{url}/"\ntoken = "secret"\n'
        )
        write(rig.folder / "home/.cargo", {"config.toml": own, "credentials.toml": "# secret"})
        threading.Thread(target=web.serve_forever, args=(0.01,)).start()
        try:
            rig.user("cargo run -q")
        finally:
            web.shutdown()


async def test_cargo_builds_with_no_network_and_in_a_folder_of_its_own(rig, sandbox_option):
    rustc = own if (own := TOOLS / "languages/bin/rustc").exists() else tool("rustc")
    toolchain = subprocess.check_output([rustc, "--print", "sysroot"], text=True).strip()
    put_on_path(rig, Path(toolchain, "bin"))
    main = 'fn main() { println!("{}", base::ZERO + 41) }'
    write(rig.root, {"Cargo.toml": crate("app", '[dependencies]\nbase = "1"'), "src/main.rs": main})
    rig.init()
    rig.user(f"printf 'target\\nCargo.lock' > .gitignore; {COMMIT}")
    fetch_from_a_registry(rig)
    command = "cargo run -q"
    if sandbox_option["sandbox"]:
        command = f"test -z $(grep -rl secret ~/.cargo); {command}"
    await assert_runs_its_own_code(
        rig, command, "src/main.rs", [rig.folder / "shared"], **sandbox_option
    )

import json
import socket

import pytest

from tests.acp.peers import check_logs, installed
from tests.agents.rig import write
from tests.support.sandbox import Sandbox


@pytest.fixture
def opencode(sandbox, monkeypatch):
    """Puts OpenCode on PATH, against the stand-in, and checks all that it is sent."""
    binary, logs = installed("opencode-*/bin/opencode"), sandbox.root / "acp"
    logs.mkdir()
    # A sandbox hides the logs. Once OpenCode has gone, so must `tee`.
    wrapper = f"""#!/bin/bash
        test "$1" = acp -a -d {logs} || exec {binary} "$@"
        exec {binary} "$@" < <(exec tee {logs}/$$.ours >&1 2>&-) > >(exec tee {logs}/$$.theirs)
    """
    write(sandbox.bin / "opencode", wrapper).chmod(0o755)
    settings = {
        "model": "anthropic/claude-sonnet-4-5",
        "provider": {"anthropic": {"options": {"baseURL": f"{sandbox.anthropic.url}/v1"}}},
    }
    write(sandbox.home / ".config/opencode/opencode.json", json.dumps(settings))
    api = Sandbox.api
    monkeypatch.setattr(
        Sandbox, "api", lambda self, name: api(self, name.replace("opencode", "claude"))
    )
    # At its start it tries to install a package. This port refuses that.
    with socket.socket() as nowhere:
        nowhere.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{nowhere.getsockname()[1]}"
        sandbox.env |= {"HTTPS_PROXY": proxy, "npm_config_registry": proxy}
        sandbox.env |= {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_AUTOUPDATE": "1"}
        yield binary
    check_logs(logs)

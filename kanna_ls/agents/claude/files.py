"""The files that Claude Code keeps for a session."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from attrs import evolve

from kanna_ls.agents.interface import AgentError
from kanna_ls.model.workspace import Program, SandboxAccess, Workspace
from kanna_ls.processes import ProcessRunner
from kanna_ls.projects.trust import claude_folder

_SESSION_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# By a shell, because a sandboxed run's files must be deleted from inside its sandbox.
_DELETE = r"""
home=$1 temp=$2; shift 2
for id; do
    rm -rf -- "$home"/projects/*/"$id".jsonl "$home"/projects/*/"$id" "$temp"/*/"$id" \
        "$home/session-env/$id" "$home/file-history/$id" "$home/tasks/$id" || exit
done"""


async def delete_sessions(
    tokens: Sequence[str], workspace: Workspace, processes: ProcessRunner
) -> None:
    ids = [each for token in tokens if _SESSION_ID.fullmatch(each := token.partition(" ")[0])]
    home = claude_folder(workspace.environment)
    temp = f"{workspace.environment.get('CLAUDE_CODE_TMPDIR', '/tmp')}/claude-{os.getuid()}"
    words = ("/bin/sh", "-c", _DELETE, "sh", str(home), temp, *ids)
    if not workspace.sandbox:
        workspace = evolve(workspace, folder=Path("/"))  # The project may be gone.
    try:
        done = await processes.run(Program(words, access=SandboxAccess(state=(home,))), workspace)
    except OSError as error:
        raise AgentError(f"Could not delete Claude Code's sessions: {error}") from error
    if done.exit_code:
        raise AgentError(f"Could not delete Claude Code's sessions: {done.stderr.strip()}")

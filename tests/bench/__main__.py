import os
import sys
import tempfile
from pathlib import Path

from tests.bench import (
    chats,
    checks,
    commands,
    dependencies,
    editing,
    files,
    forges,
    scheduling,
    tasks,
    turns,
    vscode,
    worktrees,
    year,
)
from tests.support.sandbox import open_sandbox

MEASURES = {
    measure.__name__: measure
    for measure in (
        editing.start,
        commands.commands,
        editing.keystrokes,
        editing.completion,
        scheduling.burst,
        scheduling.restart,
        turns.turns,
        editing.history,
        scheduling.idle,
        files.large_files,
        chats.large_chats,
        vscode.chat_view,
        chats.oversize_job,
        year.year,
        worktrees.worktrees,
        worktrees.sandboxed,
        checks.checks,
        tasks.tasks,
        tasks.tasks_large,
        tasks.task_list,
        forges.pull_requests,
        dependencies.dependencies,
    )
}

if unknown := set(sys.argv[1:]) - MEASURES.keys():
    sys.exit(f"There is no measure {unknown.pop()}. There are: {', '.join(MEASURES)}.")
print("| Measure | kanna-ls | Baseline | Ratio | Target |\n|---|---|---|---|---|")
for chosen in sys.argv[1:] or MEASURES:
    os.sync()  # Or the disk is still busy with what the last measure wrote.
    with tempfile.TemporaryDirectory() as folder, open_sandbox(Path(folder)) as sandbox:
        for name, ours, baseline, target in MEASURES[chosen](sandbox):
            verdict = ", missed" if target and ours / baseline > target else ""
            cells = (
                name,
                f"{ours:.4g}",
                f"{baseline:.4g}",
                f"{ours / baseline:.3g}",
                f"{target or '-'}{verdict}",
            )
            print(f"| {' | '.join(cells)} |", flush=True)

"""Files that can run code or steer an agent without anybody asking, so a review points them out."""

import re

CI_FILE = "a CI file"
_KINDS = {
    "a git hook": (
        r"\.(husky|githooks|git-hooks|hooks|lefthook)/.*|\.?lefthook(-local)?\.\w+"
        r"|\.pre-commit-(config|hooks)\.ya?ml|\.lintstagedrc.*|\.overcommit\.yml"
    ),
    CI_FILE: (
        r"\.(github|gitea|forgejo)/(workflows|actions)/.*|\.(circleci|buildkite|woodpecker)/.*"
        r"|\.gitlab/ci/.*|\.(gitlab-ci|travis|drone|woodpecker)\.ya?ml|Jenkinsfile"
        r"|(azure|bitbucket)-pipelines\.ya?ml"
    ),
    "git's settings": r"\.gitattributes|\.gitmodules|\.lfsconfig|\.worktreeinclude",
    "an agent's settings": (
        r"\.(claude|codex|agents|gemini|opencode|cursor)/.*|\.mcp\.json|opencode\.jsonc?"
        r"|(CLAUDE|AGENTS|GEMINI)(\.\w+)?\.md|\.github/copilot-instructions\.md|[^/]*\.kanna"
    ),
    "run by an editor or a shell": (
        r"\.envrc|\.vscode/(tasks|settings|launch|mcp)\.json|\.nvim\.lua|\.nvimrc|\.exrc"
        r"|\.devcontainer/.*"
    ),
}
# In any folder, and in any letter case: on macOS `.Claude` is `.claude`.
_PATTERNS = {
    kind: re.compile(f"(^|/)({pattern})\\Z", re.IGNORECASE | re.DOTALL)
    for kind, pattern in _KINDS.items()
}


def caution(path: str, hooks_folder: str | None = None) -> str | None:
    """Return the kind of a sensitive file. `hooks_folder` is `core.hooksPath`, from the top."""
    if hooks_folder and path.startswith(f"{hooks_folder}/"):
        return "a git hook"
    return next((kind for kind, pattern in _PATTERNS.items() if pattern.search(path)), None)

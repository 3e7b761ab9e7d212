"""A published change in words: its branch's name, its commit's message and its pull request."""

import hashlib
import re
from collections.abc import Sequence

from kanna_ls.changes import descriptions, messages
from kanna_ls.model.change import Change
from kanna_ls.model.check import Check
from kanna_ls.publishing.leaks import SHORTEST_SECRET
from kanna_ls.syntax.messages import usage_words

WAITS = "Review it, and then Publish."
CLOSED_BEFORE = "A pull request with the same edit was closed, so it is not offered again."

# The places where a zero-width space keeps a forge, or one of its bots, from acting on text.
_ACTIVE = re.compile(
    r"""
      (?<=@)(?=\S)                          # a mention
    | (?<=[\#!])(?=\d) | (?<=\bGH-)(?=\d)   # an issue, which a word before it may close
    | (?<=/issues/)(?=\d) | (?<=/pull/)(?=\d) | (?<=/pulls/)(?=\d)
    | (?:^|(?<=\r))[ \t]*(?=/)              # a command
    | (?<=&)(?=\#|\w+;)                     # any of these as an entity
    | (?<=<)(?=[a-z!/?]) | (?<=!)(?=\[)     # HTML can hide the verdict, and an image calls a server
    | \[(?=skip|no.ci|ci.skip|actions.skip) | ^(?=skip-checks:|[\w-]+-by:)
    """,
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)


def inert(text: str) -> str:
    """Return an agent's text so that it mentions nobody, closes nothing and gives no command."""
    return _ACTIVE.sub("\\g<0>\u200b", text.replace("\0", ""))


def branch_stem(change: Change, base: str, prefix: str) -> str:
    """Name a series' branch. It has no id in it, so a host with no memory finds it again."""
    it = change.isolation
    name, subject = (it.name or it.title, it.subject) if it else (messages.title(change), change.id)
    words = [
        word
        for part in (name.replace("{item}", ""), subject if it else "")
        for word in re.findall(r"[a-z0-9]+", part.lower())[:5]
        if len(word) < SHORTEST_SECRET
    ]
    key = "\0".join([name, subject, base, prefix]).encode(errors="replace")
    slug = "-".join(words)[:60].rstrip("-") or "change"
    return f"kanna/{slug}-{hashlib.sha256(key).hexdigest()[:6]}"


def body(change: Change, check: Check | None) -> str:
    """Return the pull request's text. `check` is that of the tree which is pushed."""
    about = descriptions.description(change) or ""
    verify = change.isolation and change.isolation.verify
    facts = [f"**{check.text}**" if check else "**Not checked.**"]
    facts += [f"Check: `` {' '.join(verify.split())} ``"] if check and verify else []
    facts += [*(check.reasons if check else ()), *messages.cautions(change)]
    facts += [messages.UNFINISHED] if change.run_result.failed else []
    facts += [f"Cost: {usage_words(usage)}"] if (usage := change.run_result.usage).tokens else []
    # The verdict comes first, where nothing that the agent writes can hide it.
    lines = "\n".join(f"- {messages.printable(fact)}" for fact in facts)
    closes = f"Closes {it.closes}\n\n" if (it := change.isolation) and it.closes else ""
    return closes + inert(f"{lines}\n\n---\n\n{about}" if about else lines)


def conflict(change: Change, base: str, paths: Sequence[str]) -> str:
    advice = "Bring both together, and Update it." if change.isolation else "Commit it yourself."
    if change.isolation and change.isolation.base == base:
        advice = "Update has the agent resolve that."
    return (
        f"{change.id} conflicts with {base} in {messages.some_paths(paths)}: that branch has moved"
        f" on, or the change builds on work that you have not pushed. {advice}"
    )


def taken_over(branch: str, remote: str) -> str:
    return (
        f"Someone else has pushed to {branch} on {remote}, so kanna-ls leaves that branch alone."
        " Merge or close its pull request, or delete the branch, and then Publish."
    )

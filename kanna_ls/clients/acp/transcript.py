"""A chat's entries as ACP's updates. The host rewrites entries, where ACP can only append."""

from collections.abc import Callable, Sequence

from acp import schema

from kanna_ls.chats.markdown import fenced
from kanna_ls.clients.acp.markup import Buttons
from kanna_ls.clients.acp.tool_calls import tool_call
from kanna_ls.clients.entries import is_live
from kanna_ls.server.wire.chats import Entry, PlanStep

Chunk = type[schema.AgentMessageChunk | schema.AgentThoughtChunk | schema.UserMessageChunk]
_CHUNKS: dict[str, Chunk] = {
    "assistant": schema.AgentMessageChunk,
    "thinking": schema.AgentThoughtChunk,
}
_STEPS: dict[str, schema.PlanEntryStatus] = {"running": "in_progress", "completed": "completed"}
# What is left out when catching up, and how much of the rest is shown.
_DETAILS = ("tool", "thinking", "plan", "question")
_MOST_MISSED = 12


class UpdateStream:
    def __init__(self, project: str, buttons: Buttons, send: Callable[[object], None]) -> None:
        self._project = project
        self._buttons = buttons
        self._send = send
        # By entry: the text that the editor has.
        self._shown: dict[str, str] = {}
        self._streaming: dict[str, Chunk] = {}
        self._running_tools: set[str] = set()
        # What the editor's current paragraph belongs to. None at the start of a reply.
        self._speaker: str | None = None

    def begin_reply(self) -> None:
        self._speaker = None

    def say(self, markdown: str) -> None:
        self._chunk(schema.AgentMessageChunk, "", markdown)

    def replay(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            if entry.kind == "user" and entry.origin == "user" and not entry.withdrawn:
                self.skip(entry.id)
                self._speaker = None
                self._chunk(schema.UserMessageChunk, entry.id, entry.text)
                self._speaker = None
            else:
                self.show(entry)

    def catch_up(self, entries: Sequence[Entry]) -> None:
        """Show what came between two prompts, when an editor takes no messages."""
        missed = [each for each in entries if each.id not in self._shown and not is_live(each)]
        notable = [each for each in missed if each.kind not in _DETAILS]
        if len(notable) > _MOST_MISSED:
            self.say(
                f"*{len(notable) - _MOST_MISSED} earlier entries show when you reopen the chat.*"
            )
        left_out = {each.id for each in missed} - {each.id for each in notable[-_MOST_MISSED:]}
        for entry in entries:
            if entry.id in left_out:
                self._shown[entry.id] = entry.text
            else:
                self.show(entry)

    def skip(self, entry_id: str) -> None:
        """Leave out a message that the editor shows already."""
        self._shown[entry_id] = ""

    def show(self, entry: Entry) -> None:
        before = self._shown.get(entry.id)
        if entry.kind in _CHUNKS:
            self._streaming[entry.id] = _CHUNKS[entry.kind]
            self.append(entry.id, entry.text[len(before or "") :])
            return
        if entry.tool:
            if before is None:
                self._send(tool_call(schema.ToolCallStart, entry.id, entry.tool, self._project))
            elif entry.id in self._running_tools:
                self._send(tool_call(schema.ToolCallProgress, entry.id, entry.tool, self._project))
            (self._running_tools.add if is_live(entry) else self._running_tools.discard)(entry.id)
        elif entry.kind == "plan":
            if before != entry.text:
                self._send(schema.AgentPlanUpdate(entries=[*map(_step, entry.steps or ())]))
        elif entry.question or (entry.kind == "run" and is_live(entry)):
            return  # A question is asked, and a run's card waits for its result.
        elif before is None or (entry.kind == "notice" and before != entry.text):
            self.say(self._card(entry))
        self._shown[entry.id] = entry.text

    def append(self, entry_id: str, text: str) -> None:
        if text and (kind := self._streaming.get(entry_id)):
            self._shown[entry_id] = self._shown.get(entry_id, "") + text
            self._chunk(kind, entry_id, text)

    def _card(self, entry: Entry) -> str:
        if entry.kind == "user":
            who = "A job sent" if entry.origin == "run" else "You sent"
            return f"*{'Withdrawn' if entry.withdrawn else who}:*\n{fenced(entry.text)}"
        if entry.format == "markdown":
            return f"{entry.text}\n\n{self._buttons.card('', entry.actions)}".strip()
        if entry.fixes and entry.actions and entry.cause:
            # Each in a block of its own, to be copied, below its button.
            parts = [self._buttons.card(f"{entry.headline}\n{entry.cause}")]
            for fix, button in zip(entry.fixes, entry.actions, strict=False):
                parts += [self._buttons.card("", [button]), fenced(fix.line)]
            return "\n\n".join(parts)
        return self._buttons.card(entry.text, entry.actions)

    def _chunk(self, kind: Chunk, speaker: str, text: str) -> None:
        goes_on = self._speaker is None or (speaker and speaker == self._speaker)
        self._speaker = speaker
        self._send(kind(content=schema.TextContentBlock(text=text if goes_on else f"\n\n{text}")))


def _step(step: PlanStep) -> schema.PlanEntry:
    status = _STEPS.get(step.status, "pending")
    return schema.PlanEntry(content=step.text, priority="medium", status=status)

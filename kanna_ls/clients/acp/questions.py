"""The host's questions: an approval in the editor's own dialog, and any other in the chat."""

from attrs import evolve

from kanna_ls.chats.markdown import fenced
from kanna_ls.clients.acp.markup import literal
from kanna_ls.clients.acp.tool_calls import diffs, text_content, tool_call
from kanna_ls.clients.answers import how_to_answer, read_answer
from kanna_ls.clients.client import Json
from kanna_ls.server.wire.chats import Question

_OPTION_KINDS = {
    "Allow": "allow_once",
    "Allow for this chat": "allow_always",
    "Trust": "allow_always",
}


def permission_request(call_id: str, question: Question, project: str) -> Json:
    (item,) = question.items
    if question.tool:
        call = tool_call(call_id, evolve(question.tool, diff=question.diff), project)
    else:
        content = [text_content(fenced(item.text)), *diffs(question.diff or "", project)]
        call = {"toolCallId": call_id, "title": item.text.partition("\n")[0], "content": content}
    options = [
        {
            "optionId": choice.label,
            "name": f"{choice.label}: {choice.description}" if choice.description else choice.label,
            "kind": _OPTION_KINDS.get(choice.label, "reject_once"),
        }
        for choice in item.choices
    ]
    return {"toolCall": call | {"status": "pending"}, "options": options}


class QuestionFlow:
    """One of the agent's own questions. Each item ends a prompt, and the next one answers it."""

    def __init__(self, entry_id: str, question: Question) -> None:
        self.entry_id = entry_id
        self.answers: dict[str, list[str]] = {}
        self._unanswered = list(question.items)

    @property
    def is_complete(self) -> bool:
        return not self._unanswered

    def next_item(self) -> str:
        item = self._unanswered[0]
        choices = (
            f"{number}. {literal(f'{each.label}: {each.description}'.removesuffix(': '))}"
            for number, each in enumerate(item.choices, 1)
        )
        parts = (f"**{literal(item.text.strip())}**", "\n".join(choices), f"{how_to_answer(item)}.")
        return "\n\n".join(filter(None, parts))

    def take(self, typed: str) -> None:
        """Raises `Failure` if that is no answer."""
        item = self._unanswered[0]
        self.answers[item.id] = read_answer(item, typed)
        del self._unanswered[0]

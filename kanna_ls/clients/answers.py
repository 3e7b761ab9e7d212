"""Typed answers to a question."""

import sys
import termios
import time

import click
from attrs import define, field

from kanna_ls.clients.client import HostClient
from kanna_ls.clients.output import ClientError, Exit, remark
from kanna_ls.server.wire.chats import Answered, Question, QuestionItem

# For this long a new approval takes no answer, which would be one meant for the last.
SETTLE_SECONDS = 0.6


def read_answer(item: QuestionItem, typed: str) -> list[str]:
    """Read choices by their number or label, or else the user's own words, if allowed."""
    labels = {choice.label.casefold(): choice.label for choice in item.choices}
    labels |= {str(n): choice.label for n, choice in enumerate(item.choices, 1)}
    text = typed.strip()
    if text.casefold() in labels:
        return [labels[text.casefold()]]
    words = text.casefold().replace(",", " ").split()
    if item.multi_select and words and all(word in labels for word in words):
        return list(dict.fromkeys(labels[word] for word in words))
    if item.free_text and text:
        return [text]
    raise ClientError(how_to_answer(item))


def how_to_answer(item: QuestionItem) -> str:
    numbers = f"{'numbers' if item.multi_select else 'a number'} from 1 to {len(item.choices)}"
    ways = [numbers] * bool(item.choices) + ["your own words"] * item.free_text
    return f"Answer with {', or '.join(ways)}"


def item_lines(item: QuestionItem) -> list[str]:
    choices = enumerate(item.choices, 1)
    return [item.text, *(f"  {n}. {c.label}  {c.description}".rstrip() for n, c in choices)]


def question_lines(question: Question) -> list[str]:
    items = [line for item in question.items for line in item_lines(item)]
    return [question.diff, *items] if question.diff else items


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def ask_on_terminal(
    client: HostClient, chat_id: str, entry_id: str, question: Question, *, advice: str
) -> None:
    """Ask each item of a question, and send the answers. With no terminal, exit with `advice`."""
    if not can_ask():
        remark("\n".join([*question_lines(question), advice]))
        Exit.NEEDS_ANSWER.now()
    if question.diff:
        remark(question.diff)
    time.sleep(SETTLE_SECONDS if question.type != "choice" else 0)
    answers = {item.id: _prompt(item) for item in question.items}
    answered = client.request(
        "kanna/chat/answer", Answered, chatId=chat_id, entryId=entry_id, answers=answers
    )
    if not answered.accepted:
        remark("That question was no longer open.")


def _prompt(item: QuestionItem) -> list[str]:
    # What was typed before the question was shown cannot be meant for it.
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    remark("\n".join(item_lines(item)))
    while True:
        try:
            return read_answer(item, click.prompt(how_to_answer(item), err=True))
        except ClientError:
            continue


@define
class QuestionFlow:
    """A question whose items are answered one after the other."""

    entry_id: str
    question: Question
    answers: dict[str, list[str]] = field(factory=dict)

    @property
    def is_complete(self) -> bool:
        return len(self.answers) == len(self.question.items)

    @property
    def item(self) -> QuestionItem:
        return self.question.items[len(self.answers)]

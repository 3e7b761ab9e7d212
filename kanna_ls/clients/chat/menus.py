"""Lists to choose from: the answers to a question, and menus."""

from collections.abc import Awaitable, Callable

from attrs import define, field, frozen

from kanna_ls.clients.answers import QuestionFlow


@define
class OpenQuestion(QuestionFlow):
    """An open question, and how far the user is with it."""

    selected: int = 0
    ticked: set[int] = field(factory=set)
    # False while a draft from before is being typed: its keys must not answer by accident.
    has_keys: bool = False
    # Something has been printed between the question and its choices.
    is_parted: bool = False

    def chosen(self) -> list[str]:
        picks = sorted(self.ticked) or [self.selected]
        return [self.item.choices[each].label for each in picks] if self.item.choices else []

    def answer(self, answer: list[str]) -> None:
        self.answers[self.item.id] = answer
        self.selected, self.ticked, self.is_parted = 0, set(), False


# What a choice does. It may lead to another menu.
Step = Awaitable["Menu | None"]


@frozen
class Row:
    title: str
    detail: str
    act: Callable[[], Step]


@define
class Menu:
    title: str
    rows: list[Row] = field(factory=list)
    # With this the menu borrows the draft. Typing narrows the rows, and if none is left, Enter
    # passes on what was typed.
    typed: Callable[[str], Step] | None = None
    selected: int = 0

    def shown(self, draft: str) -> list[Row]:
        words = draft.casefold().split() if self.typed else []
        return [
            row
            for row in self.rows
            if all(word in f"{row.title} {row.detail}".casefold() for word in words)
        ]

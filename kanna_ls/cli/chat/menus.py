"""Lists to choose from: the answers to a question, and the buttons of cards and jobs."""

from attrs import define, field

from kanna_ls.cli.chat.session import Session
from kanna_ls.model.limits import one_line
from kanna_ls.server.wire.objects import Action, Question, QuestionItem

_RECENT_CARDS = 5


@define
class Asking:
    """An open question, and how far the user is with it."""

    entry_id: str
    question: Question
    answers: dict[str, list[str]] = field(factory=dict)
    selected: int = 0
    ticked: set[int] = field(factory=set)
    # False while a draft from before is being typed: its keys must not answer by accident.
    has_keys: bool = False

    @property
    def is_complete(self) -> bool:
        return len(self.answers) == len(self.question.items)

    @property
    def item(self) -> QuestionItem:
        return self.question.items[len(self.answers)]

    def chosen(self) -> list[str]:
        picks = sorted(self.ticked) or [self.selected]
        return [self.item.choices[each].label for each in picks] if self.item.choices else []

    def answer(self, answer: list[str]) -> None:
        self.answers[self.item.id] = answer
        self.selected, self.ticked = 0, set()


@define
class Buttons:
    """Each action with what it belongs to."""

    rows: list[tuple[Action, str]]
    selected: int = 0


def buttons_of(session: Session) -> Buttons:
    """The newest first. An action that several cards share is listed once."""
    # A question has its own menu, and a job's buttons are more up to date than its arming card's.
    cards = [
        each
        for each in session.transcript.entries.values()
        if each.actions and each.kind not in ("question", "cronArmed")
    ]
    offered = [
        (action, one_line(card.text))
        for card in cards[: -_RECENT_CARDS - 1 : -1]
        for action in card.actions
    ]
    for job in session.jobs_of(session.chat):
        offered += [(action, f"{job.id} {job.title}") for action in job.actions]
    for popup in reversed(session.popups):
        offered += [(action, one_line(popup.message)) for action in popup.actions]
    if session.trail:
        back = session.trail[-1]
        offered.insert(0, (Action("Go back", "kanna.chat.show", [{"chatId": back.id}]), back.title))
    rows: dict[str, tuple[Action, str]] = {}
    for action, owner in offered:
        rows.setdefault(repr((action.command, action.arguments)), (action, owner))
    return Buttons(list(rows.values()))

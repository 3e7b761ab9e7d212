"""A goal is a job that gives its chat turn after turn. A fire with `goal` sets one."""

from kanna_ls.jobs import traits
from kanna_ls.jobs.creation import new_job
from kanna_ls.jobs.delivery import destination_chats
from kanna_ls.jobs.machinery import Machinery
from kanna_ls.model.job import Job, JobKind
from kanna_ls.model.spec import JobSpec, Mode
from kanna_ls.store.store import Store

_INHERITED = ("provider", "model", "timeout", "failures")


def _goals_in(store: Store, chat_id: str) -> list[Job]:
    return [job for job in store.jobs.of_chat(chat_id) if job.kind is JobKind.GOAL]


def is_being_worked_on(store: Store, setter: Job) -> bool:
    """Setting it afresh at every fire would get round the cap on its turns."""
    goals = (goal for chat in destination_chats(setter) for goal in _goals_in(store, chat))
    return any(goal.set_by == setter.id and goal.is_active for goal in goals)


def set_goal(machinery: Machinery, setter: Job, text: str) -> None:
    """A chat has one goal, so this one replaces any other. Belongs inside a transaction."""
    store = machinery.services.store
    options = {
        "context": "keep",
        "runs": str(machinery.settings.goal_rounds),
        **{name: value for name, value in setter.spec.options.items() if name in _INHERITED},
    }
    spec = JobSpec(text.strip() or "(the trigger printed nothing)", Mode.INLINE, "", options)
    for chat in filter(None, map(store.chats.find, destination_chats(setter))):
        for old in _goals_in(store, chat.id):
            machinery.ledger.end(old, f"{setter.id} has set a new goal")
        goal = new_job(
            machinery,
            chat,
            JobKind.GOAL,
            spec,
            traits.permissions_of(setter),
            set_by=setter.id,
            root_id=setter.root_id or setter.id,
            verbatim=True,
        )
        machinery.cards.armed(store.jobs.save(goal), "Set the goal", (), None)

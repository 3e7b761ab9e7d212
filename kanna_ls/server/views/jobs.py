"""A job on the wire."""

from kanna_ls.jobs.clock import Clock, zone_named
from kanna_ls.jobs.results import cards, wording
from kanna_ls.jobs.rules import traits
from kanna_ls.model.job import Job
from kanna_ls.server.views.common import actions, time, usage
from kanna_ls.server.views.runs import run
from kanna_ls.server.wire import jobs as wire
from kanna_ls.store.store import Store


class JobViews:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock

    def job(self, it: Job) -> wire.Job:
        now, next_fire = self._clock.now(), it.cursor.next_fire
        last_run = self._store.runs.last_of(it)
        daily = traits.spend_per_day(it, now)
        return wire.Job(
            id=it.id,
            chat_id=it.chat_id,
            project=it.project,
            kind=it.kind.value,
            source=it.kind.source.value,
            title=wording.title(it),
            instruction=it.spec.instruction,
            mode=it.spec.mode.value,
            schedule=it.spec.schedule,
            description=wording.description(it),
            timezone=it.cursor.timezone,
            options=dict(it.spec.options),
            permissions=traits.permissions_of(it).value,
            paused=it.paused,
            paused_reason=it.paused_reason,
            next_fire=time(next_fire and next_fire.astimezone(zone_named(it.cursor.timezone))),
            last_run=run(last_run) if last_run else None,
            spend=wire.Spend(
                today=usage(traits.spent_today(it, now)),
                total=usage(it.tally.spend.total),
                per_day=usage(daily) if daily else None,
                text=wording.spend(it, now),
            ),
            edit_line=wording.edit_line(it),
            actions=actions(cards.controls(it)),
        )

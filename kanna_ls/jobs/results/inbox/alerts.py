"""Pop-ups for new inbox items, and the one pop-up that stands for a whole absence."""

from collections.abc import Callable, Collection
from datetime import datetime, timedelta

from attrs import define

from kanna_ls.chats.transcript import Transcripts
from kanna_ls.events import INBOX_ITEM_RAISED, INBOX_ITEM_RESOLVED, listens
from kanna_ls.jobs.results.inbox import messages
from kanna_ls.jobs.results.inbox.service import Inbox
from kanna_ls.model import actions
from kanna_ls.model.inbox import InboxItem, InboxKind
from kanna_ls.model.limits import one_line
from kanna_ls.model.popup import Level, Popup
from kanna_ls.store.store import Store

POPUP_CHARS = 400
# After a sleep every job misses fires at once, and that is one piece of news.
ONE_SLEEP = timedelta(minutes=1)
_LEVELS: list[Level] = ["info", "warning", "error"]


@define(eq=False, repr=False)
class Alerts:
    _store: Store
    _transcripts: Transcripts
    _inbox: Inbox
    _now: Callable[[], datetime]
    _told_of_misses_at: datetime | None = None

    @listens(INBOX_ITEM_RAISED)
    def _raised(self, item: InboxItem) -> None:
        if item.kind is InboxKind.MISSED:
            self._missed(item)
        elif item.job_id or not self._transcripts.is_open(item.chat_id):
            self._pop_up(item)

    def _pop_up(self, item: InboxItem) -> None:
        view = self._inbox.word(item)
        text, level = (
            one_line(view.text.partition("\n")[0], POPUP_CHARS),
            item.kind.level,
        )
        buttons = [actions.show_chat(item.chat_id)] if view.has_chat else []
        if item.change_id:
            buttons = list(view.actions[:1])
        self._store.pop_up(Popup(level, text, item.project, item.chat_id, tuple(buttons), item.id))

    def _missed(self, item: InboxItem) -> None:
        now, told_at = self._now(), self._told_of_misses_at
        if told_at and abs(now - told_at) < ONE_SLEEP:
            return None
        self._told_of_misses_at = now
        count = sum(each.kind is InboxKind.MISSED for each in self._store.inbox.view())
        if count == 1:
            return self._pop_up(item)
        text = "Jobs missed fires while kanna-ls was not running or the machine slept."
        return self._store.pop_up(Popup("info", text, None, None, (actions.show_inbox(),), item.id))

    @listens(INBOX_ITEM_RESOLVED)
    def _resolved(self, item: InboxItem) -> None:
        if item.kind is InboxKind.FAILED:
            text = messages.resolved_text(item, self._inbox.word(item).title)
            self._store.pop_up(Popup("info", text, item.project, item.chat_id, (), item.id))

    def after_absence(self, folders: Collection[str] = ()) -> Popup | None:
        """Return, once, the pop-up for all that was raised while no client was there."""
        if not (kept := self._store.popups.take()):
            return None
        items = self._inbox.items()
        present = {item.id for item in items}
        kept = [each for each in kept if each.item_id is None or each.item_id in present]
        others = [each for each in kept if each.item_id is None]
        if not kept or (len(kept) == 1 and len(items) <= (not others)):
            return kept[0] if kept else None
        news = [f"{messages.summary(items)}."] if items else []
        news += [each.text_in(folders) for each in reversed(others)]
        levels = [*(each.level for each in others), *(it.kind.level for it in items)]
        buttons = (actions.show_inbox(),) if items else others[-1].actions
        text = f"While you were away: {' · '.join(news)}"
        return Popup(max(levels, key=_LEVELS.index), text, actions=buttons)

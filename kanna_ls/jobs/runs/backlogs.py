"""A backlog's own run: it lists the items with `each=` or `issues=`, and queues the new ones."""

import asyncio
from collections.abc import Mapping
from functools import partial

from attrs import frozen

from kanna_ls.config import Config
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.jobs.runs.issues import Issues
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import Cause, Job
from kanna_ls.model.limits import BACKLOG_ITEMS, ITEM_CHARS, one_line
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ProcessRunner
from kanna_ls.store.store import Store
from kanna_ls.syntax.messages import duration_words, plural

ITEMS_PER_COMMIT = 200


@frozen
class Backlogs:
    _store: Store
    _config: Config
    _processes: ProcessRunner
    _issues: Issues

    async def refresh(self, job: Job, checkout: Workspace) -> Reason:
        """Make the queue match the list. If that fails, nothing is queued or dropped."""
        source = self._issues.items if traits.options_of(job).issues else self._list
        items = await source(job, checkout)
        known = self._store.tasks.texts(job.id)
        changed = [key for key in items | known if items.get(key) != known.get(key)]
        for start in range(0, len(changed), ITEMS_PER_COMMIT):
            keys = changed[start : start + ITEMS_PER_COMMIT]
            await self._store.write(partial(self._store_items, job, keys, items))
            await asyncio.sleep(0)
        return Reason.of(Cause.LISTED, plural(len(items), "item"), len(items.keys() - known.keys()))

    def _store_items(self, job: Job, keys: list[str], items: Mapping[str, str]) -> None:
        if self._store.jobs.get(job.id).ended:
            return
        for key in keys:
            if key in items:
                self._store.tasks.put(job, key, items[key])
            elif key:
                self._store.tasks.drop_unless_begun(job.id, key)

    async def _list(self, job: Job, checkout: Workspace) -> dict[str, str]:
        """Return each item's line by its key."""
        command, items = traits.options_of(job).each or "", dict[str, str]()
        timeout = traits.trigger_timeout_of(job, self._config.settings.jobs)
        try:
            async with (
                asyncio.timeout(timeout.total_seconds()),
                self._processes.stream_shell(command, checkout) as stream,
            ):
                async for printed in stream.lines():
                    if line := printed.replace("\0", " ").lstrip("\ufeff").strip()[:ITEM_CHARS]:
                        items.setdefault(line.partition("\t")[0].rstrip(), line)
                    if len(items) > BACKLOG_ITEMS:
                        raise _failed(f"lists more than {BACKLOG_ITEMS:,} items")
                result = await stream.wait()
        except TimeoutError:
            longer = "`trigger_timeout=` gives it longer"
            raise _failed(f"timed out after {duration_words(timeout)}. {longer}") from None
        except OSError as error:
            raise _failed(f"could not be started: {error}") from error
        if result.exit_code:
            cause = one_line(result.stderr, 300) or "if that is no error, end it with `|| true`"
            raise _failed(f"exited with {result.exit_code}: {cause.rstrip('.')}")
        return items


def _failed(how: str) -> UserError:
    return UserError("unavailable", f"The `each=` command {how}.")

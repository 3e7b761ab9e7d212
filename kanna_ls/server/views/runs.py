"""A run on the wire."""

from kanna_ls.model.job import Run
from kanna_ls.server.views.common import time, usage
from kanna_ls.server.wire import jobs as wire


def run(it: Run) -> wire.Run:
    return wire.Run(
        id=it.id,
        job_id=it.job_id,
        chat_id=it.chat_id,
        scheduled_at=it.scheduled_at.isoformat(),
        started_at=time(it.started_at),
        finished_at=time(it.finished_at),
        status=it.status.value,
        reason=it.reason,
        count=it.count,
        summary=it.summary,
        attention=it.attention,
        late=it.late,
        usage=usage(it.usage),
    )

"""A run on the wire."""

from datetime import datetime

from kanna_ls.jobs.results import messages
from kanna_ls.model.job import Job, Run
from kanna_ls.server.views.common import time, usage
from kanna_ls.server.wire import jobs as wire


def run(it: Run, job: Job, now: datetime) -> wire.Run:
    check = it.verification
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
        project=job.project,
        job_title=messages.task(job),
        job_name=job.name,
        label=messages.label(job, it, now),
        note=it.note,
        warnings=list(messages.run_warnings(it)),
        resumes_at=time(it.resumes_at),
        change_id=it.change_id,
        verified=check.passed if check else None,
        verify_output=check.output if check else None,
        refused_hosts=list(it.refused_hosts),
        base=it.base,
    )

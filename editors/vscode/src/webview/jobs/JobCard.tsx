import type { Job } from "../../shared/model";
import { capital, jobTitle } from "../../shared/words";
import { Grants } from "../chat/Grants";
import { tell } from "../host";
import { Advice, Icon, IconButton, Warning } from "../parts/basics";
import { JobControls, JobSchedule, JobStanding } from "../parts/job";
import { RunList, RunStrip } from "./runs";
import { useRuns } from "./useRuns";

interface Props {
  job: Job;
  chatTitle: string;
  showsRuns: boolean;
  onToggleRuns: () => void;
}

export function JobCard({ job, chatTitle, showsRuns, onToggleRuns }: Props) {
  const history = useRuns({ jobId: job.id });
  return (
    <li class="card job" id={job.id} aria-label={jobTitle(job.name, job.title)}>
      <header>
        <strong class="grow" title={job.instruction}>
          {jobTitle(job.name, job.title)}
        </strong>
        <JobControls job={job} onShowRuns={onToggleRuns} />
      </header>
      <div class="spread">
        <div class="facts">
          <JobSchedule job={job} />
          <JobStanding job={job} />
        </div>
        <RunStrip runs={history.runs} />
      </div>
      {job.pausedReason && <Warning text={capital(job.pausedReason)} />}
      {job.fileChanged && <Warning text={`${job.file ?? ""} has changed since it was applied.`} />}
      {job.lastSummary && (
        <p class="plain">
          <Advice text={job.lastSummary} />
        </p>
      )}
      {job.notes && (
        <details class="tool">
          <summary>
            <Icon name="note" /> Its notes <Icon name="chevron-right" />
          </summary>
          <p class="plain">{job.notes}</p>
        </details>
      )}
      <Grants grants={job.grants} holder="job" />
      <div class="facts">
        <button class="link" title="Open its chat" onClick={() => tell("showChat", job.chatId)}>
          <Icon name="comment" /> <span class="clipped">{chatTitle}</span>
        </button>
        <span title="Permissions">
          <Icon name="shield" /> {job.permissions}
        </span>
        <span>{job.id}</span>
      </div>
      <Spend spend={job.spend} />
      {showsRuns && <RunList history={history} />}
    </li>
  );
}

function Spend({ spend: { today, total, perDay } }: { spend: Job["spend"] }) {
  if (!total.inputTokens && !total.outputTokens) return null;
  const figures = { Today: today, "In all": total, "A day at this rate": perDay };
  return (
    <dl class="spend" aria-label="Spend">
      {Object.entries(figures).map(
        ([label, usage]) =>
          usage && (
            <div>
              <dt>{label}</dt>
              <dd>{usage.text}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

/** A card in a chat can ask for the runs of a job that is gone. */
export function EndedJob({ jobId, onClose }: { jobId: string; onClose: () => void }) {
  const history = useRuns({ jobId });
  const last = history.runs.at(-1);
  return (
    <section class="card job" id={jobId}>
      <header>
        <strong class="grow">{last ? jobTitle(last.jobName, last.jobTitle) : jobId}</strong>
        <span class="tag">Ended</span>
        <IconButton icon="close" label="Close" onClick={onClose} />
      </header>
      <RunList history={history} />
    </section>
  );
}

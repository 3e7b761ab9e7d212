/** The parts of a job that the footer panel and the jobs page share. */

import { COMMANDS, type Job } from "../../shared/model";
import { capital } from "../../shared/words";
import { tell } from "../host";
import { Countdown, Icon, IconButton, Pill } from "./basics";

const ICONS: Record<string, string> = {
  [COMMANDS.pause]: "debug-pause",
  [COMMANDS.resume]: "play",
  [COMMANDS.run]: "zap",
  [COMMANDS.showRuns]: "history",
  [COMMANDS.remove]: "trash",
};

export function JobControls({ job, onShowRuns }: { job: Job; onShowRuns?: () => void }) {
  // Keyed by place, so that the focus stays when Pause becomes Resume.
  const buttons = job.actions.map((action, index) => {
    const icon = ICONS[action.command];
    const own = action.command === COMMANDS.showRuns ? onShowRuns : undefined;
    const act = own ?? (() => tell("act", action));
    return icon ? (
      <IconButton key={index} icon={icon} label={action.title} onClick={act} />
    ) : (
      <button key={index} class="link" onClick={act}>
        {action.title}
      </button>
    );
  });
  const edit = (
    <IconButton key="edit" icon="edit" label="Edit" onClick={() => tell("editJob", job.id)} />
  );
  return (
    <div class="controls" role="group" aria-label={`Controls of ${job.title}`}>
      {buttons.toSpliced(-1, 0, edit)}
    </div>
  );
}

export function JobSchedule({ job }: { job: Job }) {
  return (
    <>
      <span>{capital(job.description)}</span>
      <span class="tag">{job.kind === "cron" ? job.mode : job.kind}</span>
    </>
  );
}

export function JobStanding({ job }: { job: Job }) {
  return (
    <>
      {job.paused && (
        <span class="pill" data-status="paused" title={job.pausedReason ?? undefined}>
          <Icon name="debug-pause" />
          Paused
        </span>
      )}
      {job.nextFire !== null && <Countdown to={job.nextFire} />}
      {job.lastRun && (
        <span
          title={`Last run: ${job.lastRun.reason ?? job.lastRun.summary ?? job.lastRun.status}`}
        >
          <Pill status={job.lastRun.status} />
        </span>
      )}
    </>
  );
}

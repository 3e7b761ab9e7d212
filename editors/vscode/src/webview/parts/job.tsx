/** The parts of a job that the footer panel and the jobs page share. */

import { type Action, COMMANDS, type Job, type Run } from "../../shared/model";
import { capital, runLook } from "../../shared/words";
import { tell } from "../host";
import { Advice, Countdown, Icon, IconButton, Pill } from "./basics";

const ICONS: Record<string, string> = {
  [COMMANDS.pause]: "debug-pause",
  [COMMANDS.resume]: "play",
  [COMMANDS.run]: "zap",
  [COMMANDS.showRuns]: "history",
  [COMMANDS.stop]: "stop-circle",
  [COMMANDS.clearNotes]: "clear-all",
  [COMMANDS.remove]: "trash",
};

function isSteady({ command }: Action): boolean {
  const { pause, resume, run, showRuns, remove } = COMMANDS;
  return [pause, resume, run, showRuns, remove].some((each) => each === command);
}

export function JobControls({ job, onShowRuns }: { job: Job; onShowRuns?: () => void }) {
  // Those that come and go stand first, so that no other button moves under the pointer.
  const ordered = job.actions
    .filter(({ command }) => command !== COMMANDS.revoke)
    .toSorted((a, b) => Number(isSteady(a)) - Number(isSteady(b)));
  // Pause and Resume share a key, so that the focus stays when one becomes the other.
  const buttons = ordered.map((action) => {
    const key = action.command === COMMANDS.resume ? COMMANDS.pause : action.command;
    const icon = ICONS[action.command];
    const own = action.command === COMMANDS.showRuns ? onShowRuns : undefined;
    const act = own ?? (() => tell("act", action));
    return icon ? (
      <IconButton key={key} icon={icon} label={action.title} onClick={act} />
    ) : (
      <button key={key} class="link" onClick={act}>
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
      <span>
        <Advice text={capital(job.description)} />
      </span>
      <span class="tag">{job.kind === "cron" ? job.mode : job.kind}</span>
    </>
  );
}

export function RunPill({ run }: { run: Run }) {
  return <Pill status={runLook(run.status, run)} label={run.label} />;
}

export function JobStanding({ job }: { job: Job }) {
  // A loop's standing names its round already.
  const isToldOf = job.standing && (job.lastRun?.resumesAt ?? job.lastRun?.round);
  return (
    <>
      {job.paused && (
        <span class="pill" data-status="paused" title={job.pausedReason ?? undefined}>
          <Icon name="debug-pause" />
          Paused
        </span>
      )}
      {job.standing ? (
        <span class="standing">{capital(job.standing)}</span>
      ) : (
        job.nextFire && <Countdown to={job.nextFire} />
      )}
      {job.attention && !job.lastRun?.attention && (
        <Pill status="attention" label="Needs attention" />
      )}
      {job.lastRun && !isToldOf && (
        <span title={`Last run: ${job.lastRun.result ?? job.lastRun.status}`}>
          <RunPill run={job.lastRun} />
        </span>
      )}
    </>
  );
}

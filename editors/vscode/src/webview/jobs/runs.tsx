/** A job's runs: the strip, and the list. */

import type { Run } from "../../shared/model";
import { clock, duration, runLook } from "../../shared/words";
import { tell } from "../host";
import { Advice, Time } from "../parts/basics";
import { RunPill } from "../parts/job";
import type { History } from "./useRuns";

const IN_STRIP = 24;

function about(run: Run): string {
  const marks = [run.count > 1 && `${run.count.toLocaleString()}×`, run.late && "late"];
  const check = run.check ? [run.check.text, ...run.check.reasons] : [];
  return [...marks, run.result, ...check, ...run.warnings].filter(Boolean).join(" · ");
}

export function RunStrip({ runs }: { runs: Run[] }) {
  const recent = runs.slice(-IN_STRIP);
  const label = `Recent runs: ${recent.map((run) => run.status).join(", ") || "none"}`;
  return (
    <span class="strip" role="img" aria-label={label}>
      {Array.from({ length: IN_STRIP - recent.length }, () => (
        <span />
      ))}
      {recent.map((run) => (
        <span
          key={run.id}
          data-status={runLook(run.status, run)}
          title={`${run.label}, ${clock(run.scheduledAt)}\n${about(run)}`.trim()}
          onClick={() => tell("showChat", run.chatId)}
        />
      ))}
    </span>
  );
}

export function RunList({ history, namesJobs }: { history: History; namesJobs?: boolean }) {
  const { runs, cursor, error, loadOlder } = history;
  return (
    <div class="runs">
      <ul>
        {runs.toReversed().map((run) => (
          <li key={run.id}>
            <span class="status">
              <RunPill run={run} />
            </span>
            <Time at={run.scheduledAt} />
            <span class="about">
              {namesJobs && <strong title={run.project}>{run.jobName ?? run.jobTitle} </strong>}
              <Advice text={about(run)} />
            </span>
            <span class="small-print">
              {run.startedAt && run.finishedAt && run.status !== "skipped" && (
                <span>{duration(Date.parse(run.finishedAt) - Date.parse(run.startedAt))}</span>
              )}
              {run.usage.outputTokens > 0 && <span>{run.usage.text}</span>}
            </span>
            {run.changeId && (
              <button
                class="link"
                onClick={() => run.changeId && tell("reviewChange", run.changeId)}
              >
                Review
              </button>
            )}
            <button class="link" onClick={() => tell("showChat", run.chatId)}>
              Open chat
            </button>
          </li>
        ))}
      </ul>
      {(error ?? !runs.length) && <p class="muted">{error ?? "No runs."}</p>}
      {cursor !== null && (
        <button class="link" onClick={loadOlder}>
          Earlier runs
        </button>
      )}
    </div>
  );
}

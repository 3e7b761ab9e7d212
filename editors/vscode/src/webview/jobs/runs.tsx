/** A job's runs: the strip, and the list. */

import type { Run } from "../../shared/model";
import { capital, clock, duration } from "../../shared/words";
import { tell } from "../host";
import { Icon, Pill, Time } from "../parts/basics";
import type { History } from "./useRuns";

const IN_STRIP = 24;

function about(run: Run): string {
  const marks = [run.count > 1 && `${run.count.toLocaleString()}×`, run.late && "late"];
  return [...marks, run.reason, run.summary].filter(Boolean).join(" · ");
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
          data-status={run.attention ? "waiting" : run.status}
          title={`${capital(run.status)}, ${clock(run.scheduledAt)}\n${about(run)}`.trim()}
          onClick={() => tell("showChat", run.chatId)}
        />
      ))}
    </span>
  );
}

export function RunList({ history }: { history: History }) {
  const { runs, cursor, error, loadOlder } = history;
  return (
    <div class="runs">
      <ul>
        {runs.toReversed().map((run) => (
          <li key={run.id}>
            <span class="status">
              <Pill status={run.status} />
            </span>
            <Time at={run.scheduledAt} />
            <span class="about">
              {run.attention && <Icon name="warning" />} {about(run)}
            </span>
            <span class="small-print">
              {run.startedAt && run.finishedAt && run.status !== "skipped" && (
                <span>{duration(Date.parse(run.finishedAt) - Date.parse(run.startedAt))}</span>
              )}
              {run.usage.outputTokens > 0 && <span>{run.usage.text}</span>}
            </span>
            <button class="link" onClick={() => tell("showChat", run.chatId)}>
              Open chat
            </button>
          </li>
        ))}
      </ul>
      {(error ?? !runs.length) && <p class="muted">{error ?? "No runs yet."}</p>}
      {cursor !== null && (
        <button class="link" onClick={loadOlder}>
          Earlier runs
        </button>
      )}
    </div>
  );
}

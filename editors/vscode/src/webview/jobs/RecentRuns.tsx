/** What happened and what it cost, across all jobs. */

import { useMemo, useState } from "preact/hooks";
import { RunList } from "./runs";
import { useRuns } from "./useRuns";

const HOUR = 3_600_000;
const SPANS = { "12 hours": 12 * HOUR, "24 hours": 24 * HOUR, "7 days": 168 * HOUR };

export function RecentRuns() {
  const [span, setSpan] = useState(SPANS["24 hours"]);
  const [status, setStatus] = useState<"failed" | null>(null);
  const since = useMemo(() => new Date(Date.now() - span).toISOString(), [span, status]);
  const history = useRuns({ since, status });
  return (
    <section class="card job recent" aria-label="Recent runs">
      <div class="spread">
        <span>
          <strong>Runs</strong> <span class="muted">{history.usage?.text}</span>
        </span>
        <div class="facts">
          {Object.entries(SPANS).map(([label, length]) => (
            <button class="link" aria-pressed={length === span} onClick={() => setSpan(length)}>
              {label}
            </button>
          ))}
          <label>
            <input
              type="checkbox"
              onChange={(event) => setStatus(event.currentTarget.checked ? "failed" : null)}
            />
            Only failed
          </label>
        </div>
      </div>
      <RunList history={history} namesJobs />
    </section>
  );
}

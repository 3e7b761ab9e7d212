import { useEffect, useRef, useState } from "preact/hooks";
import type { JobsNews } from "../../shared/bridge";
import type { Run, RunListParams, Usage } from "../../shared/model";
import { messageOf } from "../../shared/words";
import { ask, useNews } from "../host";

/** A page left open beside a fast job must not grow for ever. */
const MOST_HELD = 500;
const TOTAL_DELAY = 500;

export interface History {
  runs: Run[];
  cursor: string | null;
  /** Of all that match, also those on older pages. */
  usage?: Usage;
  error?: string;
  loadOlder: () => void;
}

function matches(run: Run, { jobId, status, since }: RunListParams): boolean {
  const isRecent = !since || Date.parse(run.scheduledAt) >= Date.parse(since);
  return isRecent && run.jobId === (jobId ?? run.jobId) && run.status === (status ?? run.status);
}

/** Runs, oldest first, kept current. The page mounts anew with each connection. */
export function useRuns(filter: RunListParams): History {
  const [page, setPage] = useState<Pick<History, "runs" | "cursor">>({ runs: [], cursor: null });
  const [usage, setUsage] = useState<Usage>();
  const [error, setError] = useState<string>();
  const totalTimer = useRef<number>(undefined);
  const fail = (failure: unknown) => setError(messageOf(failure));
  const load = (before: string | null) => {
    ask("listRuns", { ...filter, before }).then(({ runs, cursor, usage }) => {
      setError(undefined);
      setUsage(usage);
      setPage((held) => {
        if (before === null) return { runs, cursor };
        return held.cursor === before ? { runs: [...runs, ...held.runs], cursor } : held;
      });
    }, fail);
  };
  const loadTotalSoon = () => {
    totalTimer.current ??= setTimeout(() => {
      totalTimer.current = undefined;
      ask("listRuns", filter).then((newest) => setUsage(newest.usage), fail);
    }, TOTAL_DELAY);
  };
  useEffect(() => {
    load(null);
    return () => {
      clearTimeout(totalTimer.current);
      totalTimer.current = undefined;
    };
  }, [JSON.stringify(filter)]);

  const drop = (runId: string) => {
    if (!page.runs.some((run) => run.id === runId)) return;
    setPage((held) => ({ ...held, runs: held.runs.filter((run) => run.id !== runId) }));
  };
  const put = (run: Run) => {
    if (page.runs.length >= MOST_HELD) load(null);
    // A job's card has its own spend.
    if (!filter.jobId) loadTotalSoon();
    setPage(({ runs, cursor }) => {
      const index = runs.findIndex(({ id }) => id === run.id);
      return { runs: index < 0 ? [...runs, run] : runs.with(index, run), cursor };
    });
  };
  useNews((news: JobsNews) => {
    if (news.type === "runRemoved") drop(news.runId);
    else if (news.type === "run" && matches(news.run, filter)) put(news.run);
    else if (news.type === "run") drop(news.run.id);
  });
  return { ...page, usage, error, loadOlder: () => load(page.cursor) };
}

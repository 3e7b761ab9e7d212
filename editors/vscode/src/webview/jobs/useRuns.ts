import { useEffect, useState } from "preact/hooks";
import type { JobsNews } from "../../shared/bridge";
import type { RunPage } from "../../shared/model";
import { messageOf } from "../../shared/words";
import { ask, useNews } from "../host";

/** A page left open beside a fast job must not grow for ever. */
const MOST_HELD = 500;

export interface History extends RunPage {
  error?: string;
  loadOlder: () => void;
}

/** A job's runs, oldest first, kept current. The page mounts anew with each connection. */
export function useRuns(jobId: string): History {
  const [page, setPage] = useState<RunPage>({ runs: [], cursor: null });
  const [error, setError] = useState<string>();
  const load = (before: string | null) => {
    ask("listRuns", jobId, before).then(
      ({ runs, cursor }) => {
        setError(undefined);
        setPage((held) => {
          if (before === null) return { runs, cursor };
          return held.cursor === before ? { runs: [...runs, ...held.runs], cursor } : held;
        });
      },
      (failure: unknown) => setError(messageOf(failure)),
    );
  };
  useEffect(() => load(null), [jobId]);

  useNews((news: JobsNews) => {
    if (news.type === "runRemoved" && page.runs.some((run) => run.id === news.runId)) {
      setPage((held) => ({ ...held, runs: held.runs.filter((run) => run.id !== news.runId) }));
    } else if (news.type === "run" && news.run.jobId === jobId) {
      if (page.runs.length >= MOST_HELD) load(null);
      setPage(({ runs, cursor }) => {
        const index = runs.findIndex((run) => run.id === news.run.id);
        return { runs: index < 0 ? [...runs, news.run] : runs.with(index, news.run), cursor };
      });
    }
  });
  return { ...page, error, loadOlder: () => load(page.cursor) };
}

import { render } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { JobsNews, JobsState } from "../../shared/bridge";
import { counted } from "../../shared/words";
import { tell, useNews, useReady } from "../host";
import { Icon } from "../parts/basics";
import { Offline } from "../parts/Offline";
import { EndedJob, JobCard } from "./JobCard";
import { RecentRuns } from "./RecentRuns";

const LOADING: JobsState = { status: { state: "connecting" }, projects: [], chatTitles: {} };

function JobsPage() {
  const [{ status, projects, chatTitles }, setState] = useState(LOADING);
  /** The job whose runs are listed. */
  const [unfolded, unfold] = useState<string | null>(null);
  useNews((news: JobsNews) => {
    if (news.type === "state") setState(news.state);
    else if (news.type === "showRuns") unfold(news.jobId);
  });
  useReady();
  useEffect(() => {
    if (unfolded) document.getElementById(unfolded)?.scrollIntoView({ block: "nearest" });
  }, [unfolded]);

  if (status.state !== "connected") {
    return (
      <main class="jobs-page">
        <h1>Cron Jobs</h1>
        <Offline status={status} />
      </main>
    );
  }
  const jobs = projects.flatMap((project) => project.jobs);
  const paused = jobs.filter((job) => job.paused).length;
  return (
    <main class="jobs-page">
      <header class="spread">
        <div>
          <h1>Cron Jobs</h1>
          <span class="muted">
            {counted(jobs.length, "job")}
            {projects.length > 1 && ` in ${projects.length} projects`}
            {paused > 0 && `, ${paused} paused`}
          </span>
        </div>
        <div class="actions">
          <button
            class="secondary"
            disabled={paused === jobs.length}
            onClick={() => tell("pauseAll")}
          >
            <Icon name="debug-pause" /> Pause All
          </button>
          <button class="primary" onClick={() => tell("newJob")}>
            <Icon name="add" /> New Job
          </button>
        </div>
      </header>
      <RecentRuns />
      {unfolded !== null && !jobs.some((job) => job.id === unfolded) && (
        <EndedJob jobId={unfolded} onClose={() => unfold(null)} />
      )}
      {projects.map(({ folder, name, jobs }) => (
        <section key={folder}>
          <h2 title={folder}>
            <Icon name="root-folder" /> {name}
          </h2>
          <ul>
            {jobs.map((job) => (
              <JobCard
                key={job.id}
                job={job}
                chatTitle={chatTitles[job.chatId] ?? "Its chat"}
                showsRuns={unfolded === job.id}
                onToggleRuns={() => unfold(unfolded === job.id ? null : job.id)}
              />
            ))}
          </ul>
        </section>
      ))}
      {!jobs.length && (
        <div class="welcome">
          <Icon name="watch" />
          <h2>Nothing is scheduled</h2>
          <p class="muted">
            Send a line like this in any chat. It keeps firing when the editor is closed.
          </p>
          <code>/cron summarise the new commits spawn @daily permissions=read</code>
        </div>
      )}
    </main>
  );
}

render(<JobsPage />, document.body);

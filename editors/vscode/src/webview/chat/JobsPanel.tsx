/** The chat's jobs, above the message box. */

import { useState } from "preact/hooks";
import type { Job } from "../../shared/model";
import { counted, jobTitle } from "../../shared/words";
import { tell } from "../host";
import { Icon } from "../parts/basics";
import { JobControls, JobSchedule, JobStanding } from "../parts/job";

/** More would take the transcript's room. */
const MOST_UNFOLDED = 2;

export function JobsPanel({ jobs }: { jobs: Job[] }) {
  const [chosen, choose] = useState<boolean>();
  const isOpen = chosen ?? jobs.length <= MOST_UNFOLDED;
  const toggle = (event: Event) => {
    event.preventDefault();
    choose(!isOpen);
  };
  if (!jobs.length) return null;
  return (
    <div class="panel jobs-panel">
      <details open={isOpen}>
        <summary onClick={toggle}>
          <Icon name="chevron-right" /> {counted(jobs.length, "job")}
        </summary>
        <ul>
          {jobs.map((job) => (
            <li key={job.id}>
              <span class="title clipped" title={`${job.id}: ${job.instruction || job.title}`}>
                {jobTitle(job.name, job.title)}
              </span>
              <JobControls job={job} />
              <div class="facts">
                <JobSchedule job={job} />
                <JobStanding job={job} />
              </div>
            </li>
          ))}
        </ul>
      </details>
      <button class="link all" onClick={() => tell("showJobs")}>
        All jobs
      </button>
    </div>
  );
}

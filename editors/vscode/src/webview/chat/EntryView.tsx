/** One entry, by its kind. A kind that is not known here still shows its text and its buttons. */

import { useMemo } from "preact/hooks";
import type { Entry, Job } from "../../shared/model";
import { Actions, CopyButton, Icon, Pill } from "../parts/basics";
import { Markdown } from "../parts/Markdown";
import { ArmedCard, CronErrorCard, ErrorCard, Remark, RunCard } from "./cards";
import { QuestionCard } from "./QuestionCard";
import { ToolCall } from "./ToolCall";

export function EntryView({ entry, job }: { entry: Entry; job: Job | undefined }) {
  // Preact skips a tree that it has seen, so a streamed word redraws one entry.
  return useMemo(
    () => (
      <article class="entry" data-kind={entry.kind}>
        {body(entry, job)}
      </article>
    ),
    [entry, job],
  );
}

function body(entry: Entry, job: Job | undefined) {
  if (entry.tool) return <ToolCall tool={entry.tool} />;
  if (entry.question) return <QuestionCard entry={entry} question={entry.question} />;
  switch (entry.kind) {
    case "user":
      return <UserMessage entry={entry} />;
    case "assistant":
      return (
        <>
          <Markdown text={entry.text} />
          {entry.state === "done" && <CopyButton text={entry.text} />}
        </>
      );
    case "cleared":
    case "compacted":
      return <Divider entry={entry} />;
    case "cronArmed":
      return <ArmedCard entry={entry} job={job} />;
    case "cronError":
      return <CronErrorCard entry={entry} />;
    case "run":
      return <RunCard entry={entry} />;
    case "error":
      return <ErrorCard entry={entry} />;
    default:
      return <Remark entry={entry} />;
  }
}

function UserMessage({ entry }: { entry: Entry }) {
  const { state, note, usage } = entry;
  const about = [new Date(entry.at).toLocaleString(), usage?.text].filter(Boolean).join(" · ");
  return (
    <div class="message" data-state={state}>
      <div class="bubble" title={about}>
        {entry.origin === "run" && <Icon name="watch" />}
        {entry.text}
      </div>
      <div class="small-print">
        {note}
        {(state === "queued" || state === "cancelled") && <Pill status={state} />}
        {state === "queued" && <Actions actions={entry.actions} />}
      </div>
    </div>
  );
}

function Divider({ entry }: { entry: Entry }) {
  if (!entry.summary) return <div class="divider">{entry.text}</div>;
  return (
    <details>
      <summary class="divider">
        {entry.text} <Icon name="chevron-right" />
      </summary>
      <div class="card">
        <Markdown text={entry.summary} />
      </div>
    </details>
  );
}

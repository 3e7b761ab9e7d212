/** One entry, by its kind. A kind that is not known here still shows its text and its buttons. */

import { useMemo } from "preact/hooks";
import type { Entry, Job } from "../../shared/model";
import { tell } from "../host";
import { Actions, CopyButton, Icon, IconButton, Pill, StatusIcon } from "../parts/basics";
import { Markdown } from "../parts/Markdown";
import { ArmedCard, CronErrorCard, ErrorCard, Remark, RunCard } from "./cards";
import { ChangeCard } from "./ChangeCard";
import { QuestionCard } from "./QuestionCard";
import { ToolCall } from "./ToolCall";

interface Props {
  entry: Entry;
  job: Job | undefined;
  /** A search has led here. */
  isMarked: boolean;
}

export function EntryView({ entry, job, isMarked }: Props) {
  // Preact skips a tree that it has seen, so a streamed word redraws one entry.
  return useMemo(
    () => (
      <article
        class={entry.parentId ? "entry nested" : "entry"}
        id={entry.id}
        data-kind={entry.kind}
        aria-current={isMarked}
      >
        {body(entry, job)}
      </article>
    ),
    [entry, job, isMarked],
  );
}

function body(entry: Entry, job: Job | undefined) {
  if (entry.tool) return <ToolCall tool={entry.tool} />;
  if (entry.question) return <QuestionCard entry={entry} question={entry.question} />;
  if (entry.kind === "change" && entry.changeId) {
    return <ChangeCard entry={entry} changeId={entry.changeId} />;
  }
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
    case "thinking":
      return <Thinking entry={entry} />;
    case "plan":
      return <Plan entry={entry} />;
    case "switched":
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
  const { note, usage } = entry;
  const unfinished = entry.withdrawn ? "withdrawn" : "stopped";
  const state = entry.state === "cancelled" ? unfinished : entry.state;
  const about = [new Date(entry.at).toLocaleString(), usage?.text].filter(Boolean).join(" · ");
  return (
    <div class="message" data-state={state}>
      {entry.origin === "user" && (
        <IconButton
          icon="edit"
          label="Edit and resend in a new chat"
          onClick={() => tell("resend", entry.id)}
        />
      )}
      <div class="bubble" title={about}>
        {entry.origin === "run" && <Icon name="watch" />}
        {entry.text}
      </div>
      <div class="small-print">
        {entry.attachments?.map((label) => (
          <span class="tag clipped">{label}</span>
        ))}
        {entry.steered && <span>Joined the turn</span>}
        {note}
        {(state === "queued" || state === unfinished) && <Pill status={state} />}
        {state === "queued" && <Actions actions={entry.actions} />}
      </div>
    </div>
  );
}

function Thinking({ entry }: { entry: Entry }) {
  const isStreaming = entry.state === "streaming";
  return (
    <details class="tool thinking">
      <summary>
        <Icon name={isStreaming ? "loading" : "lightbulb"} />{" "}
        {isStreaming ? "Thinking…" : "Thought"}
        <Icon name="chevron-right" />
      </summary>
      <Markdown text={entry.text} />
    </details>
  );
}

function Plan({ entry }: { entry: Entry }) {
  return (
    <ul class="card plan" aria-label="Plan">
      {entry.steps?.map(({ text, status }) => (
        <li class="note" data-status={status} title={status}>
          {status === "running" ? <Icon name="arrow-right" /> : <StatusIcon status={status} />}
          <span class="grow">{text}</span>
        </li>
      ))}
    </ul>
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

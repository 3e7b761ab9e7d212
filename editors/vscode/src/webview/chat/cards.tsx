/** The cards of jobs. They lay out the server's words and add none. */

import { COMMANDS, type Entry, type Job } from "../../shared/model";
import { runLook } from "../../shared/words";
import { Actions, Advice, CopyButton, Icon, Pill, Time, Warning } from "../parts/basics";
import { WithFiles } from "../parts/FileLink";
import { Markdown } from "../parts/Markdown";
import { CheckResult } from "./CheckResult";

const isControl = (command: string) => Object.values<string>(COMMANDS).includes(command);

/** The server indents what a command printed. */
const INDENTED_LINES = /((?:^ {2}.*\n?)+)/m;

const REMARK_ICONS: Record<string, string> = {
  skipped: "debug-step-over",
  missed: "history",
};

/** While the job lives, the buttons are its present ones: the card was written before any pause. */
export function ArmedCard({ entry, job }: { entry: Entry; job: Job | undefined }) {
  return (
    <section class="card">
      <header>
        <Icon name="watch" />
        <strong class="grow">{entry.headline}</strong>
      </header>
      <div class="muted plain">
        {entry.detail
          ?.split(INDENTED_LINES)
          .map((text, index) =>
            index % 2 ? <pre class="quoted">{text}</pre> : <Advice text={text} />,
          )}
      </div>
      <Warnings entry={entry} />
      <Actions
        actions={[
          ...entry.actions.filter(({ command }) => !job || !isControl(command)),
          ...(job?.actions ?? []),
        ]}
      />
    </section>
  );
}

export function CronErrorCard({ entry }: { entry: Entry }) {
  return (
    <section class="card bad">
      <header>
        <Icon name="error" />
        <strong class="grow">{entry.headline}</strong>
      </header>
      <div class="line">
        <code class="grow">{entry.line}</code>
      </div>
      <p class="plain">
        <Advice text={entry.cause ?? ""} />
      </p>
      {entry.fixes?.map(({ title, line }) => (
        <div class="line fix" title={title}>
          <code class="grow">{line}</code>
          <CopyButton text={line} />
        </div>
      ))}
      <Actions actions={entry.actions} urgent />
    </section>
  );
}

export function RunCard({ entry }: { entry: Entry }) {
  return (
    <section
      class={entry.attention ? "card attention" : "card"}
      title={entry.headline ?? undefined}
    >
      <header>
        <Icon name={entry.attention ? "warning" : "play-circle"} />
        <div class="grow">
          <Pill status={runLook(entry.state ?? "", entry)} label={entry.label} />
          <strong>{entry.line}</strong>
        </div>
      </header>
      {entry.cause && (
        <p class="plain">
          <Advice text={entry.cause} />
        </p>
      )}
      {entry.summary && (
        <p class="plain">
          <Advice text={entry.summary} part={WithFiles} />
        </p>
      )}
      {entry.check && <CheckResult check={entry.check} output={entry.verifyOutput} />}
      <Warnings entry={entry} />
      <footer>
        <span class="small-print grow">
          <Time at={entry.at} />
          {entry.usage && <span>{entry.usage.text}</span>}
        </span>
        <Actions actions={entry.actions} />
      </footer>
    </section>
  );
}

export function ErrorCard({ entry }: { entry: Entry }) {
  return (
    <section class="card bad">
      <header>
        <Icon name="error" />
        <p class="grow plain">
          <Advice text={entry.text} />
        </p>
      </header>
      <Actions actions={entry.actions} />
    </section>
  );
}

export function Remark({ entry }: { entry: Entry }) {
  return (
    <div class="remark">
      <Icon name={REMARK_ICONS[entry.kind] ?? "info"} />
      <div class="grow">
        {entry.format === "markdown" ? (
          <Markdown text={entry.text} />
        ) : (
          <div class="plain">
            <Advice text={entry.text} part={WithFiles} />
          </div>
        )}
        <Actions actions={entry.actions} />
      </div>
    </div>
  );
}

function Warnings({ entry }: { entry: Entry }) {
  return (
    <>
      {entry.warnings?.map((warning) => (
        <Warning text={warning} />
      ))}
    </>
  );
}

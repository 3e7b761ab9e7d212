/** What the server says about the draft: underlines, the problem, its fix, and the schedule. */

import type { ComponentChildren } from "preact";
import type { Analysis, Fix, Problem } from "../../shared/bridge";
import { Advice, Icon } from "../parts/basics";
import { Markdown } from "../parts/Markdown";

const ICONS = { error: "error", warning: "warning", hint: "info" };

/** An invisible copy of the text, behind the real one. It gives the box its height too. */
export function Underlines({ text, analysis }: { text: string; analysis: Analysis | null }) {
  // While the server catches up, underlines hold as far as the text is unchanged.
  const holds = ({ end, severity }: Problem) =>
    severity !== "hint" && analysis?.text.slice(0, end) === text.slice(0, end);
  const parts: ComponentChildren[] = [];
  let done = 0;
  for (const problem of (analysis?.problems ?? [])
    .filter(holds)
    .sort((a, b) => a.start - b.start)) {
    if (problem.start < done) continue;
    parts.push(text.slice(done, problem.start));
    parts.push(<mark class={problem.severity}>{text.slice(problem.start, problem.end)}</mark>);
    done = problem.end;
  }
  return (
    <div class="underlines" aria-hidden="true">
      {parts}
      {text.slice(done)}
      {"\u200b"}
    </div>
  );
}

export function Feedback({
  analysis,
  onFix,
}: {
  analysis: Analysis | null;
  onFix: (fix: Fix) => void;
}) {
  return (
    <div class="feedback" id="feedback" aria-live="polite">
      {analysis?.problems.map(({ severity, message }) => (
        <div class={`note ${severity}`}>
          <Icon name={ICONS[severity]} />
          <span class="grow">
            <Advice text={message} />
          </span>
        </div>
      ))}
      {analysis?.fixes.map((fix) => (
        <button class="note fix" title={fix.title} onClick={() => onFix(fix)}>
          <Icon name={fix.isPreferred ? "lightbulb-autofix" : "lightbulb"} />
          <span class="grow">
            <code>{fix.text}</code>
            <div class="muted">{fix.title}</div>
          </span>
          {fix.isPreferred && <kbd>Tab</kbd>}
        </button>
      ))}
      {analysis?.hint && (
        <div class="note hint">
          <Icon name="symbol-parameter" />
          <span class="grow">{analysis.hint}</span>
        </div>
      )}
      {analysis?.preview && (
        <div class="note preview">
          <Icon name="watch" />
          <Markdown text={analysis.preview} />
        </div>
      )}
    </div>
  );
}

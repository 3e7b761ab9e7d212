/** What a turn or a run did to the files. */

import { useEffect, useState } from "preact/hooks";
import type { Change, Entry } from "../../shared/model";
import { revealed } from "../../shared/text";
import { baseOf, capital } from "../../shared/words";
import { ask } from "../host";
import { Actions, Icon, Pill, Warning } from "../parts/basics";
import { FileLink } from "../parts/FileLink";
import { Remark } from "./cards";
import { CheckResult } from "./CheckResult";
import { LineCounts } from "./Diff";

const FILES_SHOWN = 8;

export function ChangeCard({ entry, changeId }: { entry: Entry; changeId: string }) {
  const [change, setChange] = useState<Change | null>();
  useEffect(() => {
    ask("getChange", changeId).then(setChange, () => setChange(null));
  }, [entry]);
  // The card's own text outlives a change that has been pruned.
  if (!change) return <Remark entry={entry} />;
  const { files, fileCount, check, verifyOutput } = change;
  const base = baseOf(change);
  return (
    <section class="card change" aria-label={change.title}>
      <header>
        <Icon name="diff-multiple" />
        <div class="grow">
          <Pill status={change.state} />
          <strong>{change.title}</strong>
        </div>
      </header>
      {change.description && (
        <p class="muted clipped" title={change.description}>
          {change.description}
        </p>
      )}
      {check && <CheckResult check={check} output={verifyOutput} />}
      <ul>
        {files.slice(0, FILES_SHOWN).map(({ path, status, binary, added, removed, judge }) => (
          <li key={path} title={capital(status)}>
            <Icon name={`diff-${status === "deleted" ? "removed" : status}`} />
            <span class="grow clipped">
              <FileLink
                place={change.state === "applied" ? { path: `${change.root}/${path}` } : null}
              >
                {revealed(path)}
              </FileLink>
            </span>
            {judge && (
              <span class="muted" title="This file decides the check">
                judge
              </span>
            )}
            {binary ? <span class="muted">binary</span> : <LineCounts {...{ added, removed }} />}
          </li>
        ))}
        {fileCount > FILES_SHOWN && <li class="muted">and {fileCount - FILES_SHOWN} more</li>}
      </ul>
      {change.failed && <Warning text="The run that made this change failed." />}
      {change.warnings.map((warning) => (
        <Warning text={warning} />
      ))}
      {base && (
        <div class="facts">
          <Icon name="git-commit" /> Based on {base}
        </div>
      )}
      {change.branch && (
        <div class="facts">
          <Icon name="git-branch" /> {change.branch}
        </div>
      )}
      {change.pullRequest && (
        <div class="facts">
          <Icon name="git-pull-request" />{" "}
          <a href={change.pullRequest.url?.match(/^https?:\/\/.*/)?.[0]}>
            {capital(change.pullRequest.text)}
          </a>
        </div>
      )}
      <Actions actions={change.actions} urgent={change.state === "open"} />
    </section>
  );
}

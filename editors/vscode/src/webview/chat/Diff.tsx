import { revealed } from "../../shared/text";
import { Icon } from "../parts/basics";
import { FileLink } from "../parts/FileLink";
import { type DiffLine, diffLines } from "./diffLines";

const SIGNS: Partial<Record<DiffLine["kind"], string>> = { added: "+", removed: "−" };

export function Diff({ diff }: { diff: string }) {
  const rows = diffLines(diff);
  return (
    <div class="diff">
      {rows.map(({ kind, text, number }, index) =>
        kind === "file" ? (
          <div class="file-name">
            <Icon name="diff" />
            <FileLink place={{ path: text, line: rows.slice(index).find(isChange)?.number }}>
              {revealed(text)}
            </FileLink>
          </div>
        ) : (
          <div class={`row ${kind}`}>
            <span class="number">{number}</span>
            <span class="sign">{SIGNS[kind]}</span>
            <span class="text">{revealed(text)}</span>
          </div>
        ),
      )}
    </div>
  );
}

export function DiffSize({ diff }: { diff: string }) {
  const rows = diffLines(diff);
  const count = (kind: string) => rows.filter((row) => row.kind === kind).length;
  return <LineCounts added={count("added")} removed={count("removed")} />;
}

export function LineCounts({ added, removed }: { added: number; removed: number }) {
  return (
    <span class="diff-size">
      <span class="added">+{added}</span> <span class="removed">−{removed}</span>
    </span>
  );
}

function isChange(row: DiffLine): boolean {
  return row.kind in SIGNS;
}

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
  return (
    <span class="diff-size">
      <span class="added">+{count("added")}</span> <span class="removed">−{count("removed")}</span>
    </span>
  );
}

function isChange(row: DiffLine): boolean {
  return row.kind in SIGNS;
}

export interface DiffLine {
  kind: "file" | "gap" | "added" | "removed" | "same";
  text: string;
  number?: number;
}

/** A unified diff, as rows. Counting a hunk's lines tells a removed `-- x` from a file's header. */
export function diffLines(diff: string): DiffLine[] {
  const rows: DiffLine[] = [];
  let [before, after, beforeLeft, afterLeft] = [0, 0, 0, 0];
  let oldName = "";
  for (const line of diff.replace(/\n$/, "").split(/\r?\n/)) {
    const hunk = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/.exec(line);
    const inHunk = beforeLeft > 0 || afterLeft > 0;
    const text = line.slice(1);
    if (hunk) {
      if (rows.length && rows.at(-1)?.kind !== "file") rows.push({ kind: "gap", text: "⋯" });
      [before, beforeLeft] = [Number(hunk[1]), Number(hunk[2] ?? 1)];
      [after, afterLeft] = [Number(hunk[3]), Number(hunk[4] ?? 1)];
    } else if (!inHunk && line.startsWith("--- ")) {
      oldName = line.slice(4);
    } else if (!inHunk && line.startsWith("+++ ")) {
      const name = line === "+++ /dev/null" ? oldName : line.slice(4);
      rows.push({ kind: "file", text: name.replace(/^[ab]\//, "") });
    } else if (line.startsWith("+")) {
      rows.push({ kind: "added", text, number: after++ });
      afterLeft -= 1;
    } else if (line.startsWith("-")) {
      rows.push({ kind: "removed", text, number: before++ });
      beforeLeft -= 1;
    } else if (line.startsWith(" ")) {
      rows.push({ kind: "same", text, number: after++ });
      [before, beforeLeft, afterLeft] = [before + 1, beforeLeft - 1, afterLeft - 1];
    } else {
      rows.push({ kind: "gap", text: line });
    }
  }
  return rows;
}

/** Pure work on text that came from a person, a model or a script. */

import type { Edit, Place } from "./bridge";

/** Notifications turn `[a](command:b)` into a link that runs a command. */
export function withoutLinks(text: string): string {
  return text.replaceAll("](", "]\u200b(");
}

export const IN_BACKTICKS = /`([^`\n]+)`/g;

/** Rows and notifications have no style for code, so it is put in quotes. */
export function withoutBackticks(text: string): string {
  return text.replace(IN_BACKTICKS, "‘$1’");
}

/** Quick picks turn `$(name)` into an icon. */
export function withoutIcons(text: string): string {
  return text.replaceAll("$(", "$\u200b(");
}

/** Browsers hide control characters and obey direction marks, so a command could pose as another. */
export function revealed(text: string): string {
  return text.replace(
    /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu,
    (mark) => `‹U+${mark.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}›`,
  );
}

export function applyEdits(text: string, edits: Edit[]): string {
  return edits
    .toSorted((a, b) => b.start - a.start)
    .reduce((done, edit) => done.slice(0, edit.start) + edit.text + done.slice(edit.end), text);
}

export function offsetAt(text: string, position: { line: number; character: number }): number {
  const lines = text.split("\n");
  const above = lines.slice(0, position.line).reduce((sum, line) => sum + line.length + 1, 0);
  const column = Math.min(position.character, lines[position.line]?.length ?? 0);
  return Math.min(above + column, text.length);
}

export function positionAt(text: string, offset: number): { line: number; character: number } {
  const lines = text.slice(0, offset).split("\n");
  return { line: lines.length - 1, character: lines.at(-1)?.length ?? 0 };
}

/** A code block that nothing inside can close. */
export function fenced(code: string, language: string): string {
  const longest = (code.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${code.replaceAll("\r\n", "\n").replace(/\n$/, "")}\n${fence}`;
}

export function mention(path: string): string {
  return /\s/.test(path) ? `@"${path}" ` : `@${path} `;
}

/** Reads `a/b.py`, `a/b.py:3:7`, `a/b.py:3-9` and `a/b.py#L3`. A URL is not a place. */
export function readPlace(text: string): Place | null {
  const match = /^([^:#\n]{1,400})(?:(?::|#L)(\d+)(?::(\d+)|-L?\d+)?)?$/.exec(text);
  const [, path, line, column] = match ?? [];
  if (path === undefined || path.startsWith("//") || path.includes("\\")) return null;
  return { path, ...(line && { line: Number(line) }), ...(column && { column: Number(column) }) };
}

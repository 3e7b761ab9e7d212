/** Times and names, as the views show them. */

import type { Change, Run } from "./protocol";

const UNITS = [
  ["d", 86_400],
  ["h", 3_600],
  ["m", 60],
  ["s", 1],
] as const;

/** The largest `parts` units of a length of time: "2h 5m". */
export function duration(milliseconds: number, parts = 2): string {
  const seconds = Math.max(0, Math.ceil(milliseconds / 1000));
  const first = UNITS.findIndex(([, size]) => seconds >= size);
  const shown = first < 0 ? UNITS.slice(-1) : UNITS.slice(first, first + parts);
  let rest = seconds;
  return shown
    .map(([unit, size]) => {
      const count = Math.floor(rest / size);
      rest -= count * size;
      return `${count}${unit}`;
    })
    .join(" ");
}

export function countdown(time: string, now: number): string {
  const left = Date.parse(time) - now;
  return left > 0 ? `in ${duration(left)}` : "now";
}

export function age(time: string, now: number): string {
  const passed = now - Date.parse(time);
  return passed < 60_000 ? "just now" : `${duration(passed, 1)} ago`;
}

/** The time of day, with the date unless that is today's. */
export function clock(time: string): string {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, {
    ...(isToday ? { second: "2-digit" } : { month: "short", day: "numeric" }),
    hour: "2-digit",
    minute: "2-digit",
    hourCycle: "h23",
  });
}

export function capital(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function baseName(path: string): string {
  return path.split("/").findLast(Boolean) ?? path;
}

/** The end of a folder's path, as long as it must be to tell it from the `others`. */
export function folderName(folder: string, others: Iterable<string>): string {
  const parts = folder.split("/").filter(Boolean);
  const rivals = [...others].filter((other) => other !== folder);
  const endings = parts.map((_, index) => parts.slice(-1 - index).join("/"));
  return endings.find((end) => !rivals.some((other) => other.endsWith(`/${end}`))) ?? folder;
}

export function chatTitle(chat: { title: string } | undefined): string {
  return chat === undefined || chat.title === "" ? "New chat" : chat.title;
}

export function jobTitle(name: string | null, title: string): string {
  return name === null ? title : `${name}: ${title}`;
}

/** What its job's `verify=` made of a change, if it has one. */
export function verdict({ check }: Pick<Change, "check">): string | null {
  return check?.label ?? null;
}

/** The status whose colour a run gets. Only one that has succeeded may look so. */
export function runLook(
  status: string,
  { attention, check, round }: Partial<Pick<Run, "attention" | "check" | "round">>,
): string {
  if (status !== "completed") return status;
  if (check?.verdict === "failed") return "failed";
  if (attention || check?.verdict === "unproven") return "attention";
  return round && !check ? "ended" : status;
}

export function baseOf(change: Pick<Change, "isolated" | "base" | "baseCommit">): string | null {
  const { isolated, base, baseCommit } = change;
  return isolated && base && baseCommit ? `${base} (${baseCommit.slice(0, 7)})` : null;
}

export function shortened(text: string, most: number): string {
  const characters = Array.from(text);
  return characters.length > most
    ? `${characters
        .slice(0, most - 1)
        .join("")
        .trimEnd()}…`
    : text;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

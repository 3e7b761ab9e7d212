/** The part of a transcript that the page holds. */

import type { TranscriptNews } from "../../shared/bridge";
import type { Entry, EntryPage } from "../../shared/model";

export function withNews(held: EntryPage, news: TranscriptNews): EntryPage {
  const { entries, cursor } = held;
  switch (news.type) {
    case "transcript":
      return { entries: news.entries, cursor: news.cursor };
    case "older":
      if (news.before !== cursor) return held;
      return { entries: [...news.entries, ...entries], cursor: news.cursor };
    case "delta": {
      const append = (entry: Entry) =>
        entry.id === news.entryId ? { ...entry, text: entry.text + news.text } : entry;
      return { entries: entries.map(append), cursor };
    }
    case "entry": {
      // It will come with its page. Shown now, it would hide the gap above the held ones.
      if (cursor !== null && news.entry.seq < (entries[0]?.seq ?? 0)) return held;
      const others = entries.filter((entry) => entry.id !== news.entry.id);
      return { entries: [...others, news.entry].sort((a, b) => a.seq - b.seq), cursor };
    }
  }
}

/** A message sent during a turn is older than the rest of that turn, but reads better after it. */
export function inReadingOrder(entries: Entry[]): Entry[] {
  const ordered: Entry[] = [];
  const lastReply = new Map(entries.map((entry) => [entry.replyTo, entry.seq]));
  const waiting: Entry[] = [];
  let busyUntil = 0;
  const place = (entry: Entry) => {
    ordered.push(entry);
    busyUntil = Math.max(busyUntil, lastReply.get(entry.id) ?? 0);
  };
  for (const entry of entries.filter((each) => !isQueued(each))) {
    const asked = waiting.findIndex((each) => each.id === entry.replyTo);
    if (asked >= 0) waiting.splice(asked, 1).forEach(place);
    while (waiting.length && entry.seq > busyUntil) waiting.splice(0, 1).forEach(place);
    if (entry.kind === "user" && entry.seq < busyUntil) waiting.push(entry);
    else place(entry);
  }
  return [...ordered, ...waiting, ...entries.filter(isQueued)];
}

export function isQueued(entry: Entry): boolean {
  return entry.kind === "user" && entry.state === "queued";
}

/** How an entry stands once the host has been stopped, which ends all work. */
export function interrupted(entry: Entry): Entry {
  const { tool, state } = entry;
  if (tool?.status === "running") return { ...entry, tool: { ...tool, status: "interrupted" } };
  return state === "running" ? { ...entry, state: "interrupted" } : entry;
}

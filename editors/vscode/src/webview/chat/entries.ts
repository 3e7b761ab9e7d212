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

export function inReadingOrder(entries: Entry[]): Entry[] {
  return entries.toSorted((a, b) => (a.place ?? 0) - (b.place ?? 0) || a.seq - b.seq);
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

/** The scrolling list of entries. It follows the newest unless the reader has scrolled away. */

import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Mark } from "../../shared/bridge";
import type { Chat, EntryPage, Job } from "../../shared/model";
import { tell } from "../host";
import { Icon, IconButton } from "../parts/basics";
import { inReadingOrder, isQueued } from "./entries";
import { EntryView } from "./EntryView";

const NEAR_END = 24;

interface Props {
  held: EntryPage;
  chat: Chat | null;
  jobs: Job[];
  isConnected: boolean;
  /** Rises when the user sends, which brings the end into view. */
  sends: number;
  mark: Mark | undefined;
}

export function Transcript({ held, chat, jobs, isConnected, sends, mark }: Props) {
  const { entries, cursor } = held;
  const { scroller, content, onScroll, isAway, toEnd, toEntry } = useFollowing(entries[0]?.id);
  const older = useRef<HTMLButtonElement>(null);
  const ordered = useMemo(() => inReadingOrder(entries), [entries]);
  useEffect(toEnd, [sends]);

  const isMarkAbove = mark !== undefined && cursor !== null && mark.seq < (entries[0]?.seq ?? 0);
  useEffect(() => {
    if (isMarkAbove) tell("loadOlder", cursor);
    else if (mark) toEntry(mark.entryId);
  }, [mark, isMarkAbove && cursor]);

  useEffect(() => {
    if (cursor === null || !older.current || !isConnected) return;
    const observer = new IntersectionObserver(
      (seen) => {
        if (!seen.some((each) => each.isIntersecting)) return;
        observer.disconnect();
        tell("loadOlder", cursor);
      },
      { root: scroller.current, rootMargin: "400px 0px" },
    );
    observer.observe(older.current);
    return () => observer.disconnect();
  }, [cursor, isConnected]);

  const rows = ordered.map((entry) => (
    <EntryView
      key={entry.id}
      entry={entry}
      isMarked={entry.id === mark?.entryId}
      job={entry.kind === "cronArmed" ? jobs.find((job) => job.id === entry.jobId) : undefined}
    />
  ));
  const queued = ordered.filter(isQueued).length;
  const working = chat?.status === "running" && isConnected && (
    <div key="working" class="working">
      <Icon name="loading" /> Working…
    </div>
  );
  return (
    <div class="transcript">
      <div class="scroller" ref={scroller} onScroll={onScroll} tabIndex={0} aria-label="Transcript">
        <div class="column" ref={content} role="log" aria-busy={chat?.status === "running"}>
          {cursor !== null && (
            <button class="link older" ref={older} onClick={() => tell("loadOlder", cursor)}>
              Earlier messages
            </button>
          )}
          {[...rows.slice(0, rows.length - queued), working, ...rows.slice(rows.length - queued)]}
        </div>
      </div>
      {isAway && <IconButton icon="arrow-down" label="Go to the end" onClick={toEnd} />}
    </div>
  );
}

function useFollowing(firstId: string | undefined) {
  const scroller = useRef<HTMLDivElement>(null);
  const content = useRef<HTMLDivElement>(null);
  const last = useRef({ follows: true, top: 0, height: 0 }).current;
  const [isAway, setAway] = useState(false);

  const settle = () => {
    const box = scroller.current;
    if (!box) return;
    if (last.follows) box.scrollTop = box.scrollHeight;
    Object.assign(last, { top: box.scrollTop, height: box.scrollHeight });
    setAway(!last.follows);
  };
  const onScroll = () => {
    const box = scroller.current;
    if (!box?.clientHeight) return;
    const isAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_END;
    // Text that arrives also leaves the end behind. Only scrolling up means to.
    last.follows = isAtEnd || (last.follows && box.scrollTop >= last.top);
    last.top = box.scrollTop;
    setAway(!last.follows);
  };

  useLayoutEffect(() => {
    const observer = new ResizeObserver(settle);
    for (const each of [scroller.current, content.current]) if (each) observer.observe(each);
    // Unfolding something must not scroll it out of sight.
    content.current?.addEventListener("click", ({ target }) => {
      if (!(target as Element).closest("summary")) return;
      last.follows = false;
      requestAnimationFrame(onScroll);
    });
    return () => observer.disconnect();
  }, []);

  // The browser keeps the reader's place when a page is added above, except at the very top.
  useLayoutEffect(() => {
    const box = scroller.current;
    if (box?.scrollTop === 0 && !last.follows) box.scrollTop = box.scrollHeight - last.height;
  }, [firstId]);

  const toEnd = () => {
    last.follows = true;
    settle();
  };
  const toEntry = (id: string) => {
    const entry = document.getElementById(id);
    last.follows = false;
    entry?.querySelector<HTMLElement>("details:not([open]) > summary")?.click();
    entry?.scrollIntoView({ block: "center" });
  };
  return { scroller, content, onScroll, isAway, toEnd, toEntry };
}

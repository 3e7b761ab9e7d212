/** The way to the extension. */

import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import type { Call, Calls, ChatNews, JobsNews, Reply, ToPage } from "../shared/bridge";

type News = ChatNews | JobsNews;

const vscode = acquireVsCodeApi();
const awaited = new Map<number, (reply: Reply) => void>();
const listeners = new Set<(news: News) => void>();
let lastId = 0;

window.addEventListener("message", ({ data }: MessageEvent<ToPage[]>) => {
  try {
    for (const news of data) take(news);
  } finally {
    tell("taken");
  }
});

function take(news: ToPage): void {
  if (news.type === "reply") {
    awaited.get(news.id)?.(news);
    awaited.delete(news.id);
  } else {
    for (const listener of listeners) listener(news);
  }
}

/** The extension reports a failure. */
export function tell<Name extends keyof Calls>(name: Name, ...args: Parameters<Calls[Name]>): void {
  vscode.postMessage({ name, args } satisfies Call);
}

export function ask<Name extends keyof Calls>(name: Name, ...args: Parameters<Calls[Name]>) {
  const id = ++lastId;
  vscode.postMessage({ id, name, args } satisfies Call);
  return new Promise<ReturnType<Calls[Name]>>((resolve, reject) => {
    awaited.set(id, ({ result, error }) => {
      if (error === undefined) resolve(result as ReturnType<Calls[Name]>);
      else reject(new Error(error));
    });
  });
}

// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- a page gets one kind
export function useNews<Kind extends News>(listener: (news: Kind) => void): void {
  const latest = useRef(listener);
  latest.current = listener;
  useLayoutEffect(() => {
    const forward = (news: News) => latest.current(news as Kind);
    listeners.add(forward);
    return () => void listeners.delete(forward);
  }, []);
}

/** For a page's root. By now every part of it listens. */
export function useReady(): void {
  useEffect(() => {
    // Again at each focus, since a laptop may have travelled.
    const tellZone = () => tell("setTimezone", Intl.DateTimeFormat().resolvedOptions().timeZone);
    tellZone();
    tell("ready");
    window.addEventListener("focus", tellZone);
    return () => window.removeEventListener("focus", tellZone);
  }, []);
}

/** What the editor hands back when it restores this tab. */
export function remember(state: { chatId: string | null }): void {
  vscode.setState(state);
}

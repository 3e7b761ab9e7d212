/** The most pressing thing: a question, the inbox, work under way, or the next fire. */

import { isDeepStrictEqual } from "node:util";
import * as vscode from "vscode";
import type { Status } from "../shared/bridge";
import { chatTitle, countdown } from "../shared/words";
import type { Services } from "./services";

interface Look {
  text: string;
  tooltip: string;
  command: string;
  chatId?: string;
  isUrgent?: boolean;
  ticks?: boolean;
}

const OFFLINE: Record<Exclude<Status["state"], "connected">, Look> = {
  connecting: { text: "$(loading~spin) Kanna", tooltip: "Connecting…", command: "kanna.showLog" },
  missing: {
    text: "$(warning) Kanna: not installed",
    tooltip: "kanna-ls was not found. Click to see how to install it.",
    command: "kanna.focusChat",
  },
  stopped: {
    text: "$(debug-disconnect) Kanna: stopped",
    tooltip: "No job fires until kanna-ls runs again. Click to start it.",
    command: "kanna.connect",
  },
  failed: {
    text: "$(error) Kanna: not running",
    tooltip: "kanna-ls could not start. Click to see why.",
    command: "kanna.focusChat",
    isUrgent: true,
  },
};

export function showStatusBar(services: Services): void {
  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right, 50);
  let timer: NodeJS.Timeout | undefined;
  let drawn: Look | undefined;
  const draw = () => {
    const wanted = look(services);
    const { text, tooltip, command, chatId, isUrgent, ticks } = wanted;
    clearTimeout(timer);
    if (ticks) timer = setTimeout(draw, 1000 - (Date.now() % 1000));
    // Each assignment is a message to the window, even of the same value.
    if (isDeepStrictEqual(wanted, drawn)) return;
    drawn = wanted;
    item.text = text;
    item.tooltip = tooltip;
    item.command = { title: "Show", command, arguments: chatId ? [chatId] : [] };
    item.backgroundColor = isUrgent
      ? new vscode.ThemeColor("statusBarItem.warningBackground")
      : undefined;
  };
  item.name = "Kanna";
  draw();
  item.show();
  services.context.subscriptions.push(item, services.mirror.onChange(draw), {
    dispose: () => clearTimeout(timer),
  });
}

function look({ connection, mirror }: Services): Look {
  if (connection.status.state !== "connected") return OFFLINE[connection.status.state];
  const chatsThatAre = (status: string, icon: string, words: string): Look | undefined => {
    const chats = [...mirror.chats.values()].filter((chat) => chat.status === status);
    return (
      chats[0] && {
        text: `$(${icon}) Kanna: ${chats.length} ${words}`,
        tooltip: chats.map(chatTitle).join("\n"),
        command: "kanna.openChat",
        chatId: chats[0].id,
        isUrgent: status === "waiting",
      }
    );
  };
  const { items, summary } = mirror.inbox;
  const text = `$(inbox) Kanna: ${items.length} in the inbox`;
  const pressing =
    chatsThatAre("waiting", "bell-dot", "waiting for you") ??
    (items[0] && { text, tooltip: summary, command: "kanna.showInbox" }) ??
    chatsThatAre("running", "play-circle", "running");
  if (pressing) return pressing;
  const [next] = [...mirror.jobs.values()]
    .flatMap(({ nextFire, name, title, standing }) =>
      nextFire === null || standing ? [] : { nextFire, title: name ?? title },
    )
    .sort((a, b) => Date.parse(a.nextFire) - Date.parse(b.nextFire));
  if (!next) return { text: "$(comment) Kanna", tooltip: "Open Kanna", command: "kanna.focusChat" };
  return {
    text: `$(watch) Kanna: next ${countdown(next.nextFire, Date.now())}`,
    tooltip: `Next: ${next.title}`,
    command: "kanna.showJobs",
    ticks: true,
  };
}

/** The Inbox view: what needs the user. It shows only while something does, with a badge. */

import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import { type Action, CHANGE_COMMANDS, COMMANDS, type InboxItem } from "../shared/model";
import { withoutBackticks, withoutIcons } from "../shared/text";
import { clock } from "../shared/words";
import { offerActions, runAction } from "./actions";
import { attempt, notify } from "./notify";
import type { Services } from "./services";

const VIEW = "kanna.inbox";
const NOTE_LASTS = 4000;
const REVEAL_TRIES = 50;
const REVEAL_DELAY = 100;

const ICONS: Record<string, string> = {
  question: "bell-dot",
  change: "diff-multiple",
  edited: "edit",
  failed: "error",
  attention: "warning",
  missed: "history",
  stopped: "debug-pause",
};
const COLOURS: Record<string, string> = {
  error: "list.errorForeground",
  warning: "list.warningForeground",
};
/** The server's actions that have a button on the row. The menu has them all. */
const BUTTONS = {
  update: CHANGE_COMMANDS.update,
  apply: CHANGE_COMMANDS.apply,
  run: COMMANDS.run,
  resume: COMMANDS.resume,
  dismiss: COMMANDS.dismiss,
};

function actionOf(item: InboxItem, command: string) {
  return item.actions.find((action) => action.command === command);
}

/**
 * When a view goes, the editor makes the others equally tall. It has no call that sizes one, but
 * a view that comes back gets its own size again, and the chat gets the rest.
 */
function giveChatTheRoom(): void {
  for (const isHidden of [true, false])
    void vscode.commands.executeCommand("setContext", "kanna.hidesChats", isHidden);
}

export class InboxView implements vscode.TreeDataProvider<InboxItem> {
  private items: InboxItem[] = [];
  private readonly view: vscode.TreeView<InboxItem>;
  private readonly changed = new vscode.EventEmitter<undefined>();
  readonly onDidChangeTreeData = this.changed.event;

  constructor(private readonly services: Services) {
    this.view = vscode.window.createTreeView(VIEW, { treeDataProvider: this });
    services.context.subscriptions.push(
      this.view,
      services.mirror.onChange(() => this.draw()),
      services.wire.onShowInbox(() => attempt(() => this.show())),
    );
  }

  get commands() {
    const press = (command: string) => async (item?: InboxItem) => {
      const action = item && actionOf(item, command);
      if (action?.command === COMMANDS.dismiss && item) await this.dismiss(item, action);
      else if (action) await runAction(this.services, action);
      else if (item) await this.offer(item);
    };
    return {
      "kanna.showInbox": () => this.show(),
      "kanna.clearInbox": () => this.clear(),
      "kanna.item.open": (item: InboxItem) => this.open(item),
      "kanna.item.menu": (item?: InboxItem) => item && this.offer(item),
      ...Object.fromEntries(
        Object.entries(BUTTONS).map(([verb, command]) => [`kanna.item.${verb}`, press(command)]),
      ),
    };
  }

  getChildren(parent?: InboxItem): InboxItem[] {
    return parent ? [] : this.items;
  }

  getParent(): undefined {
    return undefined;
  }

  getTreeItem(item: InboxItem): vscode.TreeItem {
    const colour = COLOURS[item.level];
    const buttons = Object.entries(BUTTONS).filter(([, command]) => actionOf(item, command));
    // The verdict comes first, since a narrow view cuts off the rest.
    const title = this.services.projects.titled(item.project, item.title);
    const label = item.verdict ? `${item.verdict} · ${title}` : title;
    // In a command that awaits approval, a backtick is the shell's.
    const detail = item.kind === "question" ? item.detail : withoutBackticks(item.detail);
    return Object.assign(new vscode.TreeItem(withoutIcons(label)), {
      id: item.id,
      description: detail,
      tooltip: `${item.text}\n\n${this.services.projects.name(item.project)} · ${clock(item.at)}`,
      accessibilityInformation: { label: item.text },
      iconPath: new vscode.ThemeIcon(
        ICONS[item.kind] ?? "info",
        colour ? new vscode.ThemeColor(colour) : undefined,
      ),
      contextValue: ["menu", ...buttons.map(([verb]) => verb)].join(" "),
      command: { title: "Open", command: "kanna.item.open", arguments: [item] },
    });
  }

  private draw(): void {
    const { items, summary } = this.services.mirror.inbox;
    if (items === this.items) return;
    const hasEmptied = this.items.length > 0 && !items.length;
    this.items = items;
    this.view.badge = items.length ? { value: items.length, tooltip: summary } : undefined;
    this.view.description = summary;
    this.changed.fire(undefined);
    void vscode.commands.executeCommand("setContext", "kanna.hasInbox", items.length > 0);
    if (hasEmptied) giveChatTheRoom();
  }

  private async load(): Promise<void> {
    await this.services.connection.ensure();
    await this.services.mirror.loadInbox();
    this.draw();
  }

  private async show(): Promise<void> {
    await this.load();
    if (this.items.length) await this.focusRow(0);
    else vscode.window.setStatusBarMessage("Nothing in the inbox needs you.", NOTE_LASTS);
  }

  /** The editor tells nobody when it has drawn the rows, and until then revealing one fails. */
  private async focusRow(index: number): Promise<void> {
    for (let tries = 1; ; tries++) {
      const item = this.items[index] ?? this.items.at(-1);
      try {
        if (item) await this.view.reveal(item, { focus: true, select: false });
        return;
      } catch (error) {
        if (tries === REVEAL_TRIES) throw error;
        await sleep(REVEAL_DELAY);
      }
    }
  }

  /** The next row takes the place of the one that goes, so that the same key can follow. */
  private async dismiss(item: InboxItem, action: Action): Promise<void> {
    const index = this.items.findIndex(({ id }) => id === item.id);
    await runAction(this.services, action);
    await this.load();
    await this.focusRow(Math.max(index, 0));
  }

  private async clear(): Promise<void> {
    const { connection, wire } = this.services;
    await connection.ensure();
    await wire.dismiss({});
    const { summary } = await wire.listInbox({});
    if (summary) void notify("info", `Left, since only you can settle it: ${summary}.`);
  }

  /** A question and a change are read whole before anything is decided. */
  private async open(item: InboxItem): Promise<void> {
    const review = actionOf(item, COMMANDS.review);
    if (item.kind === "question")
      await vscode.commands.executeCommand("kanna.openChat", item.chatId);
    else if (item.kind === "change" && review) await runAction(this.services, review);
    else await this.offer(item);
  }

  private async offer(item: InboxItem): Promise<void> {
    await offerActions(
      this.services,
      this.services.projects.titled(item.project, item.text),
      item.actions,
    );
  }
}

/** The Chats view: projects, their chats, and the chats that jobs spawned. */

import * as vscode from "vscode";
import type { Chat } from "../shared/model";
import { age, chatTitle } from "../shared/words";
import { ALL_CHATS, type ChatFilter } from "./mirror";
import { attempt } from "./notify";
import type { Services } from "./services";

const VIEW = "kanna.chats";
const SCHEME = "kanna-chat";
const AGES_REDRAWN = 60_000;

const STATUSES: Record<string, { icon: string; color: string; words: string }> = {
  running: { icon: "loading~spin", color: "progressBar.background", words: "running" },
  waiting: { icon: "bell-dot", color: "list.warningForeground", words: "waiting for you" },
};

export class Node extends vscode.TreeItem {
  children: Node[] = [];
  parent?: Node;
  chatId?: string;
  project?: string;
}

export class ChatTree implements vscode.TreeDataProvider<Node> {
  private roots: Node[] = [];
  private readonly chatNodes = new Map<string, Node>();
  private drawn = "";
  private readonly view: vscode.TreeView<Node>;
  private readonly changed = new vscode.EventEmitter<undefined>();
  readonly onDidChangeTreeData = this.changed.event;

  constructor(private readonly services: Services) {
    const timer = setInterval(() => this.draw(), AGES_REDRAWN);
    this.view = vscode.window.createTreeView(VIEW, { treeDataProvider: this });
    services.context.subscriptions.push(
      this.view,
      { dispose: () => clearInterval(timer) },
      services.mirror.onChange(() => this.draw()),
      vscode.window.registerFileDecorationProvider({ provideFileDecoration: decorate }),
      vscode.commands.registerCommand("kanna.showMoreChats", (filters: ChatFilter[]) =>
        attempt(() => services.connection.ensure().then(() => services.mirror.loadChats(filters))),
      ),
    );
  }

  getTreeItem(node: Node): Node {
    return node;
  }

  getChildren(node?: Node): Node[] {
    return node?.children ?? this.roots;
  }

  getParent(node: Node): Node | undefined {
    return node.parent;
  }

  async select(chatId: string): Promise<void> {
    this.draw();
    const node = this.chatNodes.get(chatId);
    if (node && this.view.visible) await this.view.reveal(node);
  }

  private draw(): void {
    const { mirror, projects } = this.services;
    const chats = mirror.newestChats();
    const byProject = groupBy(chats, (chat) => chat.project);
    this.chatNodes.clear();
    const folders = projects.sorted(byProject.keys());
    this.roots = folders.map((project) =>
      this.projectNode(project, projects.name(project), byProject.get(project) ?? []),
    );
    if (ALL_CHATS.some((filter) => mirror.hasOlder(filter))) this.roots.push(olderNode(ALL_CHATS));
    // A redraw closes tooltips and drops clicks, so there is none for what does not show.
    const drawn = JSON.stringify(this.roots, (key, field: unknown) =>
      key === "parent" ? null : field,
    );
    if (drawn !== this.drawn) this.changed.fire(undefined);
    this.drawn = drawn;
  }

  private projectNode(project: string, label: string, chats: Chat[]): Node {
    const { mirror, projects } = this.services;
    const node = groupNode(project, label, "root-folder", chats);
    const current = chats.filter((chat) => !chat.archived);
    for (const [id, group] of groupBy(current, (chat) => chat.jobId ?? chat.id)) {
      const [newest] = group as [Chat];
      adopt(node, newest.jobId === null ? this.chatNode(newest) : this.jobNode(id, group));
    }
    const archived = chats.filter((chat) => chat.archived);
    if (archived.length) {
      const archive = groupNode(`${project}:archived`, "Archived", "archive", archived);
      for (const chat of archived) adopt(archive, this.chatNode(chat));
      adopt(node, archive);
    }
    const own = { project, spawned: false };
    if (mirror.hasOlder(own)) adopt(node, olderNode([own]));
    if (projects.open.includes(project) || !projects.open.length) {
      node.collapsibleState = vscode.TreeItemCollapsibleState.Expanded;
    }
    return Object.assign(node, { project, tooltip: project, contextValue: "project" });
  }

  /** The job's title stands once, above what tells its runs apart. */
  private jobNode(jobId: string, chats: Chat[]): Node {
    const { mirror } = this.services;
    const job = mirror.jobs.get(jobId);
    const label = job?.name ?? job?.title ?? chats[0]?.jobTitle ?? jobId;
    const node = groupNode(jobId, label, "history", chats);
    for (const chat of chats) adopt(node, this.chatNode(chat, chat.runLabel ?? undefined));
    const hasOlder = mirror.hasOlder({ spawned: true }) && !mirror.hasAll({ jobId });
    if (hasOlder) adopt(node, olderNode([{ jobId }]));
    return node;
  }

  private chatNode(chat: Chat, label = chatTitle(chat)): Node {
    const title = chatTitle(chat);
    const status = STATUSES[chat.status];
    const facts = [status?.words, chat.unread && "unread", chat.hasActiveJob && "has a job"];
    const node = new Node(label);
    node.id = node.chatId = chat.id;
    node.description = status?.words ?? (chat.runLabel ? "" : age(chat.updatedAt, Date.now()));
    node.iconPath = status
      ? new vscode.ThemeIcon(status.icon, new vscode.ThemeColor(status.color))
      : new vscode.ThemeIcon("comment");
    node.resourceUri = marks(chat);
    node.tooltip = `${title}\n${[chat.provider, chat.model].filter(Boolean).join(" · ")}`;
    node.accessibilityInformation = { label: [title, ...facts].filter(Boolean).join(", ") };
    node.contextValue = chat.archived ? "archivedChat" : "chat";
    node.command = { title: "Open", command: "kanna.openChat", arguments: [chat.id] };
    this.chatNodes.set(chat.id, node);
    return node;
  }
}

function groupNode(id: string, label: string, icon: string, chats: Chat[]): Node {
  const node = new Node(label, vscode.TreeItemCollapsibleState.Collapsed);
  node.id = id;
  node.tooltip = label;
  node.iconPath = new vscode.ThemeIcon(icon);
  node.resourceUri = marks({ unread: chats.some(wantsAttention), hasActiveJob: false });
  return node;
}

function olderNode(filters: ChatFilter[]): Node {
  const node = new Node("Show older chats");
  node.iconPath = new vscode.ThemeIcon("ellipsis");
  node.command = { title: "Show", command: "kanna.showMoreChats", arguments: [filters] };
  return node;
}

function wantsAttention(chat: Chat): boolean {
  return !chat.archived && (chat.unread || chat.status === "waiting");
}

function adopt(parent: Node, child: Node): void {
  parent.children.push(child);
  child.parent = parent;
}

/** A row gets a badge only through a URI, so the URI spells out the badge. */
function marks(chat: Pick<Chat, "unread" | "hasActiveJob">): vscode.Uri {
  const path = `/marks${chat.hasActiveJob ? "-job" : ""}${chat.unread ? "-unread" : ""}`;
  return vscode.Uri.from({ scheme: SCHEME, path });
}

function decorate({ scheme, path }: vscode.Uri): vscode.FileDecoration | undefined {
  const [hasJob, unread] = [path.includes("-job"), path.includes("-unread")];
  if (scheme !== SCHEME || !(hasJob || unread)) return undefined;
  return new vscode.FileDecoration(
    `${hasJob ? "⚑" : ""}${unread ? "●" : ""}`,
    [hasJob && "Has an active job", unread && "Unread"].filter(Boolean).join(" · "),
    unread ? new vscode.ThemeColor("list.highlightForeground") : undefined,
  );
}

function groupBy<Item>(items: Item[], keyOf: (item: Item) => string): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}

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
/** A redraw is of every row, and a loop changes its chat twice in each round. */
const BETWEEN_REDRAWS = 1000;

/** No icon spins: the editor would repaint for as long as any job works. */
const STATUSES: Record<string, { icon: string; color: string; words: string }> = {
  running: { icon: "play-circle", color: "progressBar.background", words: "running" },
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
  private drawnAt = 0;
  private pending: NodeJS.Timeout | undefined;
  private hasNoChats = false;
  private readonly view: vscode.TreeView<Node>;
  private readonly changed = new vscode.EventEmitter<undefined>();
  readonly onDidChangeTreeData = this.changed.event;

  constructor(private readonly services: Services) {
    const timer = setInterval(() => this.draw(), AGES_REDRAWN);
    this.view = vscode.window.createTreeView(VIEW, { treeDataProvider: this });
    services.context.subscriptions.push(
      this.view,
      { dispose: () => clearInterval(timer) },
      services.mirror.onChange(() => this.drawSoon()),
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

  private drawSoon(): void {
    const wait = Math.max(0, this.drawnAt + BETWEEN_REDRAWS - performance.now());
    this.pending ??= setTimeout(() => this.draw(), wait);
  }

  private draw(): void {
    clearTimeout(this.pending);
    this.pending = undefined;
    const { mirror, projects } = this.services;
    const chats = mirror.newestChats();
    const byProject = groupBy(chats, (chat) => chat.project);
    this.chatNodes.clear();
    const folders = projects.sorted(byProject.keys());
    this.roots = folders.flatMap((project) => {
      const rows = this.rowsOf(project, byProject.get(project) ?? []);
      if (projects.isOnly(project)) return rows;
      return this.projectNode(project, byProject.get(project) ?? [], rows);
    });
    const hasNoChats = !chats.length && ALL_CHATS.every((filter) => mirror.hasAll(filter));
    if (hasNoChats !== this.hasNoChats)
      void vscode.commands.executeCommand("setContext", "kanna.hasNoChats", hasNoChats);
    this.hasNoChats = hasNoChats;
    if (ALL_CHATS.some((filter) => mirror.hasOlder(filter)))
      this.roots.push(olderNode(ALL_CHATS, "Show older chats of all projects"));
    // A redraw closes tooltips and drops clicks, so there is none for what does not show.
    const drawn = JSON.stringify(this.roots, (key, field: unknown) =>
      key === "parent" ? null : field,
    );
    if (drawn === this.drawn) return;
    [this.drawn, this.drawnAt] = [drawn, performance.now()];
    this.changed.fire(undefined);
  }

  private projectNode(project: string, chats: Chat[], rows: Node[]): Node {
    const { projects } = this.services;
    const node = groupNode(project, projects.name(project), "root-folder", chats, rows);
    if (projects.open.includes(project) || !projects.open.length) {
      node.collapsibleState = vscode.TreeItemCollapsibleState.Expanded;
    }
    return Object.assign(node, { project, tooltip: project, contextValue: "project" });
  }

  /** All that jobs have spawned is one row, or a night's runs would bury the user's own chats. */
  private rowsOf(project: string, chats: Chat[]): Node[] {
    const archived = chats.filter((chat) => chat.archived);
    const spawned = chats.filter((chat) => !chat.archived && chat.jobId !== null);
    const own = chats.filter((chat) => !chat.archived && chat.jobId === null);
    const jobs = [...groupBy(spawned, (chat) => chat.jobId ?? "")].map((group) =>
      this.jobNode(...group),
    );
    const inArchive = archived.map((chat) => this.chatNode(chat));
    const filter = { project, spawned: false };
    return [
      jobs.length ? groupNode(`${project}:runs`, "Runs of jobs", "history", spawned, jobs) : [],
      own.map((chat) => this.chatNode(chat)),
      archived.length
        ? groupNode(`${project}:archived`, "Archived", "archive", archived, inArchive)
        : [],
      this.services.mirror.hasOlder(filter) ? olderNode([filter]) : [],
    ].flat();
  }

  /** The job's title stands once, above what tells its runs apart. */
  private jobNode(jobId: string, chats: Chat[]): Node {
    const { mirror } = this.services;
    const job = mirror.jobs.get(jobId);
    const label = job?.name ?? job?.title ?? chats[0]?.jobTitle ?? jobId;
    const rows = chats.map((chat) => this.chatNode(chat, chat.runLabel ?? undefined));
    const hasOlder = mirror.hasOlder({ spawned: true }) && !mirror.hasAll({ jobId });
    if (hasOlder) rows.push(olderNode([{ jobId }]));
    return groupNode(jobId, label, "watch", chats, rows);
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

function groupNode(id: string, label: string, icon: string, chats: Chat[], rows: Node[]): Node {
  const node = new Node(label, vscode.TreeItemCollapsibleState.Collapsed);
  node.id = id;
  node.children = rows;
  for (const row of rows) row.parent = node;
  node.tooltip = label;
  node.iconPath = new vscode.ThemeIcon(icon);
  node.resourceUri = marks({ unread: chats.some(wantsAttention), hasActiveJob: false });
  return node;
}

function olderNode(filters: ChatFilter[], label = "Show older chats"): Node {
  const node = new Node(label);
  node.iconPath = new vscode.ThemeIcon("ellipsis");
  node.command = { title: "Show", command: "kanna.showMoreChats", arguments: [filters] };
  return node;
}

function wantsAttention(chat: Chat): boolean {
  return !chat.archived && (chat.unread || chat.status === "waiting");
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

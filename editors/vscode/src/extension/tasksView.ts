/** The Tasks view: every task and backlog item, grouped by state. */

import { isDeepStrictEqual } from "node:util";
import * as vscode from "vscode";
import { CHANGE_COMMANDS, type Task, type TaskCount, TASK_COMMANDS } from "../shared/model";
import { withoutBackticks, withoutIcons } from "../shared/text";
import { offerActions, runAction } from "./actions";
import { notify } from "./notify";
import type { Review } from "./review";
import type { Services } from "./services";

const VIEW = "kanna.tasks";
const PAGE = 50;
/** Every step of every run is news, and one redraw does for all that come close together. */
const REDRAW_DELAY = 200;

type State = Task["state"];
type Group = TaskCount & { tasks: Task[] };
type Node = Task | Group | { moreOf: State };

const LOOKS: Record<State, [label: string, icon: string, colour?: string]> = {
  question: ["With a question", "bell-dot", "list.warningForeground"],
  review: ["To review", "diff-multiple"],
  failed: ["Failed", "error", "list.errorForeground"],
  working: ["Working", "play-circle"],
  queued: ["Queued", "circle-large-outline"],
  done: ["Done", "check"],
};
/** The server's actions that have a button on the row. The menu has them all. */
const BUTTONS = { update: CHANGE_COMMANDS.update, apply: CHANGE_COMMANDS.apply, ...TASK_COMMANDS };

function actionOf(task: Task, command: string) {
  return task.actions.find((action) => action.command === command);
}

export class TasksView implements vscode.TreeDataProvider<Node> {
  private groups: Group[] = [];
  /** By state: how many rows the user has asked to see. */
  private readonly wanted = new Map<State, number>();
  /** Where the last review stood among those that wait. Once it is settled, the next is there. */
  private place = 0;
  private timer: NodeJS.Timeout | undefined;
  private readonly view: vscode.TreeView<Node>;
  private readonly changed = new vscode.EventEmitter<undefined>();
  readonly onDidChangeTreeData = this.changed.event;

  constructor(
    private readonly services: Services,
    private readonly review: Review,
  ) {
    const { context, connection, wire } = services;
    const loadSoon = () => {
      this.timer ??= setTimeout(() => {
        this.timer = undefined;
        connection.inBackground(() => this.load());
      }, REDRAW_DELAY);
    };
    this.view = vscode.window.createTreeView(VIEW, { treeDataProvider: this });
    context.subscriptions.push(
      this.view,
      connection.onChange(loadSoon),
      wire.onTasksChanged(loadSoon),
      wire.onChangeChanged(loadSoon),
    );
  }

  get commands() {
    const onTask = (work: (task: Task) => unknown) => (node?: Node) =>
      node && "id" in node && work(node);
    const offer = (task: Task) => offerActions(this.services, task.title, task.actions);
    const press = (command: string) =>
      onTask((task) => {
        const action = actionOf(task, command);
        return action ? runAction(this.services, action) : offer(task);
      });
    return {
      "kanna.showTasks": () => this.show(),
      "kanna.nextReview": () => this.nextReview(),
      "kanna.row.open": onTask((task) => this.open(task) ?? offer(task)),
      "kanna.row.menu": onTask(offer),
      "kanna.row.more": (state: State) => {
        this.wanted.set(state, (this.wanted.get(state) ?? PAGE) + PAGE);
        return this.load();
      },
      ...Object.fromEntries(
        Object.entries(BUTTONS).map(([verb, command]) => [`kanna.row.${verb}`, press(command)]),
      ),
    };
  }

  getChildren(parent?: Node): Node[] {
    if (!parent) return this.groups;
    if (!("count" in parent)) return [];
    const { state, count, tasks } = parent;
    return count > tasks.length ? [...tasks, { moreOf: state }] : tasks;
  }

  getTreeItem(node: Node): vscode.TreeItem {
    if ("moreOf" in node) {
      const command = { title: "More", command: "kanna.row.more", arguments: [node.moreOf] };
      return Object.assign(new vscode.TreeItem("Show more…"), { command });
    }
    const [group, icon, colour] = LOOKS[node.state];
    if ("count" in node) {
      const { Collapsed, Expanded } = vscode.TreeItemCollapsibleState;
      const isQuiet = node.state === "queued" || node.state === "done";
      const item = new vscode.TreeItem(group, isQuiet ? Collapsed : Expanded);
      return Object.assign(item, { id: node.state, description: node.count.toLocaleString() });
    }
    const { title, verdict, usage, detail, project } = node;
    const facts = [detail && withoutBackticks(detail), usage?.text].filter(Boolean).join(" · ");
    const buttons = Object.entries(BUTTONS).filter(([, command]) => actionOf(node, command));
    const conflicts = actionOf(node, CHANGE_COMMANDS.update);
    const tint = conflicts ? "list.warningForeground" : colour;
    const name = this.services.projects.titled(project, title);
    // The verdict comes first, since a narrow view cuts off the rest.
    return Object.assign(
      new vscode.TreeItem(withoutIcons(verdict ? `${verdict} · ${name}` : name)),
      {
        id: `${node.state} ${node.id}`,
        description: facts,
        tooltip: [title, verdict, facts, this.services.projects.name(project)]
          .filter(Boolean)
          .join("\n"),
        iconPath: new vscode.ThemeIcon(
          conflicts ? "git-merge" : icon,
          tint ? new vscode.ThemeColor(tint) : undefined,
        ),
        contextValue: ["menu", ...buttons.map(([verb]) => verb)].join(" "),
        command: { title: "Open", command: "kanna.row.open", arguments: [node] },
      },
    );
  }

  private async load(): Promise<void> {
    const { connection, wire } = this.services;
    const page = connection.isUp ? await wire.listTasks({ limit: 1 }) : undefined;
    const groups = await Promise.all(
      (page?.counts ?? [])
        .filter(({ count }) => count)
        .map(async (group) => {
          const tasks = await this.list(group.state, this.wanted.get(group.state) ?? PAGE);
          return { ...group, tasks };
        }),
    );
    this.view.description = groups.length ? page?.summary : undefined;
    // While the editor redraws, a key finds no row. So a redraw waits for nothing, and has a cause.
    if (isDeepStrictEqual(groups, this.groups)) return;
    this.groups = groups;
    this.changed.fire(undefined);
    await vscode.commands.executeCommand("setContext", "kanna.hasTasks", groups.length > 0);
  }

  private async list(state: State, most = Infinity): Promise<Task[]> {
    const tasks: Task[] = [];
    let before: string | null = null;
    do {
      const page = await this.services.wire.listTasks({ state, before, limit: PAGE });
      tasks.push(...page.tasks);
      before = page.cursor;
    } while (before && tasks.length < most);
    return tasks;
  }

  private async show(): Promise<void> {
    await this.services.connection.ensure();
    await this.load();
    if (this.groups.length) await vscode.commands.executeCommand(`${VIEW}.focus`);
    else void notify("info", "There are no tasks. Send /task in a chat to start one.");
  }

  private open({ id, changeId, chatId }: Task): Thenable<unknown> | undefined {
    if (!changeId)
      return chatId ? vscode.commands.executeCommand("kanna.openChat", chatId) : undefined;
    return this.review.show(changeId).then(async () => {
      const waiting = await this.list("review");
      this.place = Math.max(
        0,
        waiting.findIndex((each) => each.id === id),
      );
    });
  }

  private async nextReview(): Promise<void> {
    await this.services.connection.ensure();
    const [waiting, current] = [await this.list("review"), this.review.changeId];
    const index = waiting.findIndex(({ changeId }) => changeId === current);
    this.place = (index < 0 ? this.place : index + 1) % Math.max(waiting.length, 1);
    const next = waiting[this.place]?.changeId;
    if (!next || next === current) void notify("info", "No other task awaits review.");
    else await this.review.show(next, current);
  }
}

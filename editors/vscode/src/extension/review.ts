/** A change in the editor's own multi-file diff, with its buttons above it. */

import * as vscode from "vscode";
import { type Action, type Change, CHANGE_COMMANDS, type ChangedFile } from "../shared/model";
import { withoutIcons } from "../shared/text";
import { age, baseOf, capital, counted, shortened, verdict } from "../shared/words";
import { runAction } from "./actions";
import type { ChatPanes } from "./chatPanes";
import { attempt, notify } from "./notify";
import type { Services } from "./services";

const SCHEME = "kanna-change";
const OUTPUT_SCHEME = "kanna-check";
const LONGEST_TITLE = 32;

/** All of it is in the URI, so that a review that the editor restores can be filled again. */
interface Side {
  changeId: string;
  side: "before" | "after";
  file: Pick<ChangedFile, "path" | "status">;
}

function uriOf(changeId: string, side: Side["side"], changed: ChangedFile): vscode.Uri {
  const { path, oldPath, status } = changed;
  const query = JSON.stringify({ changeId, side, file: { path, status } });
  const name = side === "before" ? (oldPath ?? path) : path;
  return vscode.Uri.from({ scheme: SCHEME, path: `/${name}`, query });
}

function outputUri(changeId: string): vscode.Uri {
  return vscode.Uri.from({ scheme: OUTPUT_SCHEME, path: `/${changeId}` });
}

function sideOf(uri: vscode.Uri | undefined): Side | undefined {
  return uri?.scheme === SCHEME ? (JSON.parse(uri.query) as Side) : undefined;
}

/** The editor's types do not name the input of a multi-file diff yet. */
function changeIdOf(tab: vscode.Tab | undefined): string | undefined {
  type Diff = Partial<vscode.TabInputTextDiff> & { textDiffs?: vscode.TabInputTextDiff[] };
  const input = tab?.input as Diff | undefined;
  return sideOf((input?.textDiffs?.[0] ?? input)?.modified)?.changeId;
}

function activeChangeId(): string | undefined {
  return changeIdOf(vscode.window.tabGroups.activeTabGroup.activeTab);
}

function tabsOf(changeId: string): vscode.Tab[] {
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
  return tabs.filter((tab) => changeIdOf(tab) === changeId);
}

export class Review {
  /** The change in the active tab. */
  private active: Change | undefined;
  /** The changes of which the user has asked, in their review, for a new version. */
  private readonly awaited = new Set<string>();

  constructor(
    private readonly services: Services,
    private readonly panes: ChatPanes,
  ) {
    const { context, connection, wire } = services;
    const follow = () => connection.inBackground(() => this.followActiveTab());
    context.subscriptions.push(
      vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
        provideTextDocumentContent: (uri) => this.read(uri),
      }),
      vscode.workspace.registerTextDocumentContentProvider(OUTPUT_SCHEME, {
        provideTextDocumentContent: async ({ path }) =>
          (await wire.getChange({ changeId: path.slice(1), brief: true })).change.verifyOutput,
      }),
      vscode.window.tabGroups.onDidChangeTabs(follow),
      vscode.window.tabGroups.onDidChangeTabGroups(follow),
      connection.onUp(follow),
      wire.onShowChange(({ changeId }) => attempt(() => this.show(changeId))),
      wire.onChangeChanged(({ change }) => attempt(() => this.update(change))),
    );
  }

  get commands(): Record<string, (changeId?: string) => unknown> {
    const press = (command: string) => () => {
      const action = this.active?.actions.find((each) => each.command === command);
      return action && this.act(action);
    };
    return {
      "kanna.reviewChange": (changeId) => (changeId ? this.show(changeId) : this.pick()),
      // For the key. A button whose own command has a key spells it out, on a second line.
      "kanna.applyReviewed": press(CHANGE_COMMANDS.apply),
      ...Object.fromEntries(
        Object.entries(CHANGE_COMMANDS).map(([verb, id]) => [`kanna.review.${verb}`, press(id)]),
      ),
    };
  }

  get changeId(): string | undefined {
    return activeChangeId();
  }

  /** Open a change's review, in place of that of the change `replaced`. */
  async show(changeId: string, replaced = changeId): Promise<void> {
    // Not brief, so that it is measured against today's base.
    const { change } = await this.services.wire.getChange({ changeId });
    const { id, files, fileCount, warnings, check } = change;
    const name = this.services.projects.titled(
      change.project,
      shortened(change.title, LONGEST_TITLE),
    );
    const title = [verdict(change), name, baseOf(change)];
    const namesTheTab = Math.max(
      0,
      files.findIndex(({ status }) => status === "modified"),
    );
    const diffs = files.map((file, index) => {
      const [before, after] = [uriOf(id, "before", file), uriOf(id, "after", file)];
      // A tab tells us only of the files that have both sides, and we must know it again.
      if (index === namesTheTab) return [after, before, after];
      return [
        after,
        file.status === "added" ? null : before,
        file.status === "deleted" ? null : after,
      ];
    });
    await vscode.window.tabGroups.close([...new Set([id, replaced])].flatMap(tabsOf));
    await vscode.commands.executeCommand(
      "vscode.changes",
      title.filter(Boolean).join(" · "),
      diffs,
    );
    const cut = `This shows ${files.length} of ${fileCount} files. A branch has them all.`;
    const judges = files.filter(({ judge }) => judge).map(({ path }) => path);
    const cautions = [
      ...(check && check.verdict !== "verified" ? [check.text, ...check.reasons] : []),
      ...warnings,
      ...(files.length < fileCount ? [cut] : []),
    ];
    const listed = judges.length
      ? [`Judges of the check: ${shortened(judges.join(", "), 200)}`]
      : [];
    if (cautions.length + listed.length) void this.pointOut(change, cautions, listed);
  }

  private async act(action: Action): Promise<void> {
    const { ask, update } = CHANGE_COMMANDS;
    if (action.command === ask || action.command === update)
      this.awaited.add(String(action.arguments[0]?.changeId));
    await runAction(this.services, action);
  }

  /** A version that was not asked for waits for a click, or Apply could meet an unread diff. */
  private async replace({ id, title }: Change, successor: string): Promise<void> {
    if (this.awaited.delete(id) && id === activeChangeId()) {
      await this.panes.keepingFocus(() => this.show(successor, id));
    } else if (await notify("info", `“${title}” has a newer version.`, { title: "Review It" })) {
      await this.show(successor, id);
    }
  }

  private async pointOut(change: Change, cautions: string[], remarks: string[]): Promise<void> {
    const content = change.verifyOutput;
    const text = [...cautions, ...remarks].join(" ");
    const update = change.actions.find(({ command }) => command === CHANGE_COMMANDS.update);
    const buttons = [...(update ? [update] : []), ...(content ? [{ title: "Show Output" }] : [])];
    const chosen = await notify(cautions.length ? "warning" : "info", text, ...buttons);
    if (update && chosen === update) attempt(() => this.act(update));
    else if (chosen) {
      const document = await vscode.workspace.openTextDocument(outputUri(change.id));
      await vscode.window.showTextDocument(document);
    }
  }

  private async pick(): Promise<void> {
    const { connection, wire, projects } = this.services;
    await connection.ensure();
    const pages = await Promise.all([wire.listChanges({ state: "open" }), wire.listChanges({})]);
    const openFirst = pages.flatMap(({ changes }) => changes.toReversed());
    const items = [...new Map(openFirst.map((each) => [each.id, each])).values()].map((change) => ({
      id: change.id,
      label: withoutIcons([verdict(change), change.title].filter(Boolean).join(" · ")),
      description: [capital(change.state), counted(change.fileCount, "file")]
        .concat(projects.name(change.project), age(change.createdAt, Date.now()))
        .filter(Boolean)
        .join(" · "),
    }));
    const placeHolder = items.length ? "The change to review" : "No agent has changed a file yet";
    const picked = await vscode.window.showQuickPick(items, { placeHolder });
    if (picked) await this.show(picked.id);
  }

  private async read(uri: vscode.Uri): Promise<string> {
    const { connection, wire } = this.services;
    const wanted = sideOf(uri);
    if (!wanted) return "";
    const { changeId, side, file } = wanted;
    if (file.status === (side === "before" ? "added" : "deleted")) return "";
    await connection.ensure();
    const { before, after, diff } = await wire.getChange({ changeId, path: file.path });
    const isWhole =
      (before !== null || file.status === "added") && (after !== null || file.status === "deleted");
    // Equal sides would hide a binary or huge file, or a new mode. Git's own account stands in.
    if (!isWhole || before === after)
      return side === (file.status === "deleted" ? "before" : "after") ? diff : "";
    return (side === "before" ? before : after) ?? "";
  }

  private async followActiveTab(): Promise<void> {
    const { connection, wire } = this.services;
    const changeId = activeChangeId();
    if (changeId === this.active?.id) return;
    this.offerButtons(undefined);
    if (changeId === undefined || !connection.isUp) return;
    const { change } = await wire.getChange({ changeId, brief: true });
    if (changeId === activeChangeId()) this.offerButtons(change);
  }

  private async update(change: Change): Promise<void> {
    const was = this.active;
    if (change.id === was?.id) this.offerButtons(change);
    if (change.supersededBy && tabsOf(change.id).length)
      return this.replace(change, change.supersededBy);
    if (change.id !== was?.id || change.state === was.state) return;
    if (change.state === "discarded") await vscode.window.tabGroups.close(tabsOf(change.id));
    else void notify("info", `${capital(change.state)}: ${change.title}`);
  }

  private offerButtons(change: Change | undefined): void {
    this.active = change;
    for (const [verb, command] of Object.entries(CHANGE_COMMANDS)) {
      const isOffered = change?.actions.some((action) => action.command === command);
      void vscode.commands.executeCommand("setContext", `kanna.review.${verb}`, isOffered);
    }
  }
}

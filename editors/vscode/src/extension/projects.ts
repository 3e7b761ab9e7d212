/** The folders of this window, under the names that the host has for them. */

import * as vscode from "vscode";
import { folderName } from "../shared/words";
import type { Connection } from "./connection";
import type { Mirror } from "./mirror";
import type { Wire } from "./wire";

export class Projects {
  /** The host resolves symlinks. */
  private readonly resolved = new Map<string, string>();

  constructor(
    private readonly context: vscode.ExtensionContext,
    connection: Connection,
    private readonly wire: Wire,
    private readonly mirror: Mirror,
  ) {
    const introduce = () => {
      for (const folder of connection.isUp ? this.folders : []) {
        connection.inBackground(() => this.introduce(folder));
      }
    };
    context.subscriptions.push(
      connection.onUp(introduce),
      vscode.workspace.onDidChangeWorkspaceFolders(introduce),
      vscode.workspace.onDidGrantWorkspaceTrust(introduce),
    );
  }

  private get folders(): string[] {
    return (vscode.workspace.workspaceFolders ?? []).map((folder) => folder.uri.fsPath);
  }

  get open(): string[] {
    return this.folders.map((folder) => this.resolved.get(folder) ?? folder);
  }

  /** Where a new chat starts: beside the file being edited, else in the first folder. */
  get current(): string | null {
    const file = vscode.window.activeTextEditor?.document.uri;
    const folder = file && vscode.workspace.getWorkspaceFolder(file);
    return folder?.uri.fsPath ?? this.folders[0] ?? null;
  }

  /** The folder as this window spells it, so that a file does not open under a second name. */
  local(project: string): string {
    return this.folders.find((folder) => this.resolved.get(folder) === project) ?? project;
  }

  /** A file of this window, as the host spells it. */
  onHost(file: string): string {
    const folder = this.folders.find((each) => file.startsWith(`${each}/`));
    return folder ? (this.resolved.get(folder) ?? folder) + file.slice(folder.length) : file;
  }

  /** What to call a project beside the others that this window knows. */
  name(project: string): string {
    const { chats, jobs } = this.mirror;
    const known = [...chats.values(), ...jobs.values()].map((each) => each.project);
    return folderName(this.resolved.get(project) ?? project, new Set([...this.open, ...known]));
  }

  /** Whether it is the window's only folder, whose name goes without saying. */
  isOnly(project: string): boolean {
    return this.open.length === 1 && this.open[0] === project;
  }

  titled(project: string, title: string): string {
    return this.isOnly(project) || !project ? title : `${this.name(project)}: ${title}`;
  }

  /** This window's folders come first. */
  sorted(projects: Iterable<string>): string[] {
    const all = new Set(projects);
    const here = this.open.filter((project) => all.delete(project));
    return [...here, ...[...all].sort()];
  }

  async pick(): Promise<string | undefined> {
    const items = this.folders.map((folder) => ({ label: folder, folder }));
    const browse = { label: "$(folder-opened) Another folder…", folder: undefined };
    const title = "The folder that the agent works in";
    const picked = items.length
      ? await vscode.window.showQuickPick([...items, browse], { title })
      : browse;
    if (picked !== browse) return picked?.folder;
    const options = { title, canSelectFiles: false, canSelectFolders: true };
    return (await vscode.window.showOpenDialog(options))?.[0]?.fsPath;
  }

  private async introduce(folder: string): Promise<void> {
    const { project } = await this.wire.getProject({ project: folder });
    this.resolved.set(folder, project);
    await this.mirror.loadChats([{ project, spawned: false }]);
    // A restricted window takes back only the trust that it gave. Trust given in a chat or in
    // Claude Code stays, or a look at the folder would change how its jobs run that night.
    const key = `trusted:${project}`;
    const trusted = vscode.workspace.isTrusted;
    if (trusted || this.context.globalState.get<boolean>(key)) {
      await this.wire.trustProject({ project, trusted });
      await this.context.globalState.update(key, trusted || undefined);
    }
  }
}

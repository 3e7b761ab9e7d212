/** The Cron Jobs page: every job of every project. */

import * as vscode from "vscode";
import type { JobsNews } from "../shared/bridge";
import { chatTitle } from "../shared/words";
import { commonHandlers, Page } from "./page";
import type { Services } from "./services";

const PANEL = "kanna.jobsPage";
const RUNS_AT_A_TIME = 24;

export class JobsPage {
  private open: { panel: vscode.WebviewPanel; page: Page<JobsNews> } | undefined;

  constructor(private readonly services: Services) {
    const { context, mirror, wire } = services;
    context.subscriptions.push(
      mirror.onChange(() => this.postState()),
      wire.onRunChanged(({ run }) => this.open?.page.post({ type: "run", run })),
      wire.onRunRemoved(({ runId }) => this.open?.page.post({ type: "runRemoved", runId })),
      vscode.window.registerWebviewPanelSerializer(PANEL, {
        deserializeWebviewPanel: (panel) => {
          // A restored tab in the background wakes late, perhaps after a new one was opened.
          this.open?.panel.dispose();
          this.fill(panel);
          return Promise.resolve();
        },
      }),
    );
  }

  show(): void {
    if (this.open) {
      this.open.panel.reveal();
    } else {
      const options = { retainContextWhenHidden: true, enableFindWidget: true };
      const column = vscode.ViewColumn.Active;
      this.fill(vscode.window.createWebviewPanel(PANEL, "Cron Jobs", column, options));
    }
  }

  showRuns(jobId: string): void {
    this.show();
    this.open?.page.deliver({ type: "showRuns", jobId });
  }

  private fill(panel: vscode.WebviewPanel): void {
    const { context, connection, mirror, wire } = this.services;
    const page = new Page<JobsNews>(panel.webview, context.extensionUri, "jobs", {
      ...commonHandlers(this.services),
      ready: () => this.postState(),
      listRuns: (filter) => wire.listRuns({ ...filter, limit: RUNS_AT_A_TIME }),
      reviewChange: (changeId) => vscode.commands.executeCommand("kanna.reviewChange", changeId),
      pauseAll: () => vscode.commands.executeCommand("kanna.pauseAllJobs"),
      newJob: () => vscode.commands.executeCommand("kanna.newJob"),
    });
    const compare = () => {
      if (panel.visible && connection.isUp) connection.inBackground(() => mirror.loadJobs());
    };
    const files = vscode.workspace.createFileSystemWatcher("**/*.kanna");
    for (const on of [files.onDidChange, files.onDidCreate, files.onDidDelete]) on(compare);
    // The watcher sees only this window's folders.
    panel.onDidChangeViewState(compare);
    compare();
    this.open = { panel, page };
    panel.iconPath = vscode.Uri.joinPath(context.extensionUri, "media/kanna.svg");
    panel.onDidDispose(() => {
      page.dispose();
      files.dispose();
      if (this.open?.page === page) this.open = undefined;
    });
  }

  private postState(): void {
    if (!this.open) return;
    const { connection, mirror, projects } = this.services;
    const jobs = [...mirror.jobs.values()];
    const state = {
      status: connection.status,
      projects: projects.sorted(jobs.map((job) => job.project)).map((folder) => ({
        folder,
        name: projects.name(folder),
        jobs: jobs.filter((job) => job.project === folder),
      })),
      chatTitles: Object.fromEntries(
        jobs
          .flatMap(({ chatId }) => mirror.chats.get(chatId) ?? [])
          .map((chat) => [chat.id, chatTitle(chat)]),
      ),
    };
    this.open.page.post({ type: "state", state });
  }
}

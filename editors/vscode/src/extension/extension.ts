/** The one place where the parts are wired together. */

import * as vscode from "vscode";
import { messageOf } from "../shared/words";
import { showPopups } from "./actions";
import { chatCommands } from "./chatCommands";
import { ChatPanes } from "./chatPanes";
import { ChatTree } from "./chatTree";
import { Connection } from "./connection";
import { contextCommands } from "./contextCommands";
import { openDrafts } from "./draft";
import { offerFindingFixes } from "./findings";
import { handOffCommands } from "./handOff";
import { InboxView } from "./inboxView";
import { jobCommands } from "./jobCommands";
import { JobsPage } from "./jobsPage";
import { Mirror } from "./mirror";
import { attempt, notify } from "./notify";
import { Projects } from "./projects";
import { Review } from "./review";
import type { Services } from "./services";
import { showStatusBar } from "./statusBar";
import { TasksView } from "./tasksView";
import { Timezone } from "./timezone";
import { createWire } from "./wire";

let active: Services | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const connection = new Connection(vscode.window.createOutputChannel("Kanna", { log: true }));
  const wire = createWire(connection);
  const mirror = new Mirror(connection, wire);
  const projects = new Projects(context, connection, wire, mirror);
  const timezone = new Timezone(context.globalState, connection, wire);
  const drafts = openDrafts(context, connection.log);
  const services = { context, connection, wire, mirror, projects, timezone, drafts };
  const panes = new ChatPanes(services);
  const tree = new ChatTree(services);
  const jobsPage = new JobsPage(services);
  const review = new Review(services, panes);
  showStatusBar(services);
  showPopups(services);
  offerFindingFixes(services);

  const commands = {
    ...new InboxView(services).commands,
    ...review.commands,
    ...new TasksView(services, review).commands,
    ...handOffCommands(services),
    ...chatCommands(services, panes),
    ...contextCommands(panes),
    ...jobCommands(services, panes, jobsPage),
  };
  for (const [id, command] of Object.entries<(...args: never[]) => unknown>(commands)) {
    const guarded = async (...args: never[]) => {
      try {
        await command(...args);
      } catch (error) {
        void notify("error", messageOf(error));
      }
    };
    context.subscriptions.push(vscode.commands.registerCommand(id, guarded));
  }

  context.subscriptions.push(
    panes.onTurn((chatId) => connection.inBackground(() => tree.select(chatId))),
    wire.onShowChat(({ chatId }) => attempt(() => panes.show(chatId))),
    wire.onShowRuns(({ jobId }) => jobsPage.showRuns(jobId)),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("kanna.server")) connection.start();
    }),
  );
  active = services;
  connection.start();
}

export async function deactivate(): Promise<void> {
  active?.drafts.save();
  await active?.connection.stop();
}

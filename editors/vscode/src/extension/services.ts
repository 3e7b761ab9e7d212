import type * as vscode from "vscode";
import type { Connection } from "./connection";
import type { DraftStore } from "./draftStore";
import type { Mirror } from "./mirror";
import type { Projects } from "./projects";
import type { Timezone } from "./timezone";
import type { Wire } from "./wire";

/** What every view and command is built on. */
export interface Services {
  context: vscode.ExtensionContext;
  connection: Connection;
  wire: Wire;
  mirror: Mirror;
  projects: Projects;
  timezone: Timezone;
  drafts: DraftStore;
}

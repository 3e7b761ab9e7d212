/** The buttons of a change. Each first asks for what only the user knows. */

import * as path from "node:path";
import * as vscode from "vscode";
import { type Action, type Change, CHANGE_COMMANDS } from "../shared/model";
import { counted, messageOf } from "../shared/words";
import { confirm, notify } from "./notify";
import type { Projects } from "./projects";
import type { Wire } from "./wire";

const FILES_NAMED = 15;

export function isChangeAction({ command }: Action): boolean {
  return Object.values<string>(CHANGE_COMMANDS).includes(command);
}

export async function runChangeAction(
  wire: Wire,
  projects: Projects,
  action: Action,
): Promise<void> {
  const changeId = String(action.arguments[0]?.changeId);
  const { change } = await wire.getChange({ changeId, brief: true });
  if (action.command === CHANGE_COMMANDS.branch) {
    const prompt = "The branch's name. Leave it empty to have one chosen.";
    const name = await vscode.window.showInputBox({ title: action.title, prompt });
    if (name === undefined) return;
    const { branch } = await wire.branchChange({ changeId, name: name.trim() || null });
    void notify("info", `Made the branch ${branch}.`);
  } else if (action.command === CHANGE_COMMANDS.ask) {
    const prompt = "What should be different? The agent gets another turn on this change.";
    const options = { title: action.title, prompt, ignoreFocusOut: true };
    const text = await vscode.window.showInputBox(options);
    if (text?.trim()) await wire.act({ ...action, arguments: [{ changeId, text }] });
  } else if (action.command === CHANGE_COMMANDS.publish) {
    const { title, publishWarning: warning } = change;
    if (warning && !(await confirm(`Publish “${title}”?`, warning, "Publish Anyway"))) return;
    const progress = { location: vscode.ProgressLocation.Notification, title: "Publishing…" };
    await vscode.window.withProgress(progress, () => wire.act(action));
    const { pullRequest } = (await wire.getChange({ changeId, brief: true })).change;
    if (pullRequest) void notify("info", `Published: ${pullRequest.text}`);
  } else if (action.command === CHANGE_COMMANDS.update) {
    await wire.act(action);
    void notify("info", `Updating “${change.title}”. The result will await your review.`);
  } else if (await isWanted(change, action, projects)) {
    await wire.act(action).catch(async (error: unknown) => {
      // A refused Apply has measured the change against its base.
      const { actions } = (await wire.getChange({ changeId, brief: true })).change;
      const update = actions.find(({ command }) => command === CHANGE_COMMANDS.update);
      if (!update) throw error;
      if (await notify("error", messageOf(error), update))
        await runChangeAction(wire, projects, update);
    });
  }
}

async function isWanted(change: Change, action: Action, projects: Projects): Promise<boolean> {
  const { title, command } = action;
  if (command === CHANGE_COMMANDS.discard) {
    return confirm(`${title} “${change.title}”?`, listed(change), title);
  }
  if (command === CHANGE_COMMANDS.apply && change.applyWarning) {
    const question = `${title} “${change.title}”?`;
    if (!(await confirm(question, change.applyWarning, `${title} Anyway`))) return false;
  }
  // A turn in the checkout also records what the user edited while it ran.
  if (command === CHANGE_COMMANDS.revert && !change.isolated) {
    const detail = `This includes your own edits during that turn.\n\n${listed(change)}`;
    const question = `${title} the edits to ${counted(change.fileCount, "file")}?`;
    if (!(await confirm(question, detail, title))) return false;
  }
  const unsaved = unsavedDocuments(change, projects);
  if (!unsaved.length) return true;
  const names = unsaved.map(({ uri }) => vscode.workspace.asRelativePath(uri)).join("\n");
  const detail = `${names}\n\nOnly saved edits are merged with the change.`;
  if (!(await confirm("Some of these files are unsaved.", detail, `Save and ${title}`)))
    return false;
  return (await Promise.all(unsaved.map((document) => document.save()))).every(Boolean);
}

function listed({ files, fileCount }: Change): string {
  const names = files.slice(0, FILES_NAMED).map((file) => file.path);
  const rest = fileCount - names.length;
  return names.concat(rest ? `and ${rest} more` : []).join("\n");
}

function unsavedDocuments({ root, files }: Change, projects: Projects): vscode.TextDocument[] {
  const names = files.flatMap((file) => [file.path, file.oldPath ?? file.path]);
  const paths = new Set(names.map((name) => path.join(root, name)));
  return vscode.workspace.textDocuments.filter(
    ({ isDirty, uri }) => isDirty && paths.has(projects.onHost(uri.fsPath)),
  );
}

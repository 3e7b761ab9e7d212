/** A project's files: opening the ones that a chat names, and new ones. */

import { stat } from "node:fs/promises";
import * as path from "node:path";
import * as vscode from "vscode";
import type { Place } from "../shared/bridge";
import { expandHome } from "./locate";

export function relativeTo(folder: string | null, file: string): string {
  return folder !== null && file.startsWith(`${folder}/`) ? file.slice(folder.length + 1) : file;
}

export async function fileExists(folder: string, file: string): Promise<boolean> {
  return stat(path.resolve(folder, expandHome(file))).then(
    (found) => found.isFile(),
    () => false,
  );
}

export async function openFile(folder: string, place: Place): Promise<void> {
  const uri = vscode.Uri.file(path.resolve(folder, expandHome(place.path)));
  const from0 = (number = 1) => Math.max(0, number - 1);
  const at = new vscode.Position(from0(place.line), from0(place.column));
  const selection = place.line === undefined ? undefined : new vscode.Range(at, at);
  await vscode.commands.executeCommand("vscode.open", uri, { selection });
}

/** Show `text` as a new file in `folder`. A nameless one would be named after its first line. */
export async function showUnsaved(folder: string, stem: string, ending: string, text: string) {
  const isTaken = async (file: string) =>
    vscode.workspace.textDocuments.some((open) => open.uri.fsPath === file) ||
    fileExists(folder, file);
  let file = path.join(folder, `${stem}.${ending}`);
  for (let copy = 2; await isTaken(file); copy++) {
    file = path.join(folder, `${stem}-${copy}.${ending}`);
  }
  const editor = await vscode.window.showTextDocument(
    vscode.Uri.file(file).with({ scheme: "untitled" }),
  );
  await editor.edit((edit) => edit.insert(new vscode.Position(0, 0), text));
}

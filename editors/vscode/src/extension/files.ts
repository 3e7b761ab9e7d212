/** A project's files: opening the ones that a chat names, and completing `@`. */

import { stat } from "node:fs/promises";
import * as path from "node:path";
import * as vscode from "vscode";
import type { Place, Suggestion } from "../shared/bridge";
import { matchPaths, mention } from "../shared/text";
import { expandHome } from "./locate";

const MOST_FILES = 50_000;
const LIST_LIFETIME = 10_000;
const ALWAYS_EXCLUDED = ["**/.git", "**/.venv", "**/__pycache__"];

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

let listed: { folder: string; until: number; files: Promise<string[]> } | undefined;

export async function suggestFiles(
  folder: string,
  text: string,
  cursor: number,
): Promise<Suggestion[]> {
  const typed = /(?:^|\s)@([^\s@]*)$/.exec(text.slice(Math.max(0, cursor - 500), cursor))?.[1];
  if (typed === undefined) return [];
  if (listed?.folder !== folder || listed.until < Date.now()) {
    listed = { folder, until: Date.now() + LIST_LIFETIME, files: listFiles(folder) };
  }
  const start = cursor - typed.length - 1;
  const end = cursor + text.slice(cursor).search(/\s|$/);
  return matchPaths(await listed.files, typed, 50).map((file) => ({
    label: path.basename(file),
    icon: "file",
    description: file.includes("/") ? path.dirname(file) : "",
    edit: { start, end, text: mention(file) },
  }));
}

/** Open files first, then the shallowest. */
async function listFiles(folder: string): Promise<string[]> {
  const excluded = ["files.exclude", "search.exclude"].flatMap((setting) =>
    Object.entries(vscode.workspace.getConfiguration().get<object>(setting, {}))
      // Braces do not nest.
      .filter(([glob, isOn]) => isOn === true && !glob.includes("{"))
      .map(([glob]) => glob),
  );
  const found = await vscode.workspace.findFiles(
    new vscode.RelativePattern(vscode.Uri.file(folder), "**"),
    `{${[...ALWAYS_EXCLUDED, ...excluded].join(",")}}`,
    MOST_FILES,
  );
  const open = new Set(vscode.workspace.textDocuments.map((document) => document.uri.fsPath));
  return found
    .map(({ fsPath }) => ({ fsPath, depth: open.has(fsPath) ? 0 : fsPath.split("/").length }))
    .sort((a, b) => a.depth - b.depth || (a.fsPath < b.fsPath ? -1 : 1))
    .map(({ fsPath }) => relativeTo(folder, fsPath));
}

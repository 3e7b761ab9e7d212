/** Commands that add what is in the editor to the next message. */

import * as vscode from "vscode";
import { fenced, mention } from "../shared/text";
import { counted } from "../shared/words";
import type { ChatPanes } from "./chatPanes";
import { notify } from "./notify";

const SEVERITIES = ["error", "warning", "info", "hint"];

export function contextCommands(panes: ChatPanes) {
  return {
    "kanna.addSelection": async () => {
      const editor = vscode.window.activeTextEditor;
      if (!editor) return;
      const { document, selections } = editor;
      (await panes.focus()).insert((shorten) =>
        selections.map((each) => quote(document, each, shorten(document.uri.fsPath))).join(""),
      );
    },
    "kanna.addFile": async (clicked?: vscode.Uri, selected?: vscode.Uri[]) => {
      const file = clicked ?? vscode.window.activeTextEditor?.document.uri;
      const pane = await panes.focus();
      for (const uri of selected?.length ? selected : file ? [file] : []) {
        const unsaved = vscode.workspace.textDocuments.find(
          (document) => document.isDirty && document.uri.fsPath === uri.fsPath,
        );
        const label = `${vscode.workspace.asRelativePath(uri)} (unsaved)`;
        if (unsaved) pane.attach({ label, text: unsaved.getText() });
        else pane.insert((shorten) => mention(shorten(uri.fsPath)));
      }
    },
    "kanna.addProblems": async () => {
      const file = vscode.window.activeTextEditor?.document.uri;
      const lines = vscode.languages
        .getDiagnostics()
        .filter(([uri]) => !file || uri.toString() === file.toString())
        .flatMap(([uri, problems]) => problems.map((problem) => describe(uri, problem)));
      const where = file ? ` in ${vscode.workspace.asRelativePath(file)}` : "";
      const label = counted(lines.length, "problem") + where;
      if (lines.length) (await panes.focus()).attach({ label, text: lines.join("\n") });
      else void notify("info", `There are no problems${where}.`);
    },
  };
}

export function describe(
  uri: vscode.Uri,
  { range: { start }, severity, message }: vscode.Diagnostic,
) {
  const place = `${vscode.workspace.asRelativePath(uri, false)}:${start.line + 1}:${start.character + 1}`;
  return `${place}: ${SEVERITIES[severity] ?? ""}: ${message}`;
}

/** The text itself goes in, since it may not be saved. With nothing selected, the cursor's line. */
export function quote(
  document: vscode.TextDocument,
  selection: vscode.Selection,
  path: string,
): string {
  const range = selection.isEmpty ? document.lineAt(selection.active).range : selection;
  const first = range.start.line + 1;
  const last = Math.max(first, range.end.line + (range.end.character ? 1 : 0));
  const lines = first === last ? first : `${first}-${last}`;
  return `\n${path}:${lines}\n${fenced(document.getText(range), document.languageId)}\n`;
}

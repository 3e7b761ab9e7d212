/** Makes a task of a selection, a diagnostic or a TODO comment. */

import * as vscode from "vscode";
import type { Attachment } from "../shared/model";
import { messageOf, shortened } from "../shared/words";
import { describe, quote } from "./contextCommands";
import { choose, notify } from "./notify";
import type { Services } from "./services";
import { fieldOf } from "./wire";

const COMMAND = "kanna.startTask";
const TODO = /\b(?:TODO|FIXME|XXX|HACK)\b(?:\([^)]*\))?[:\s-]*(.*?)\s*(?:\*\/|-->)?\s*$/;
const LONGEST_QUOTE = 120;

interface Draft {
  text: string;
  attachments: Attachment[];
}

function code(document: vscode.TextDocument, selection: vscode.Selection): Attachment {
  const path = vscode.workspace.asRelativePath(document.uri, false);
  return { label: path, text: quote(document, selection, path).trim() };
}

/** The text ends in the place, so that no quoted word can pass for an option. */
function draftAt(document: vscode.TextDocument, at: vscode.Position, verb: string, what: string) {
  const place = `${vscode.workspace.asRelativePath(document.uri, false)}:${at.line + 1}`;
  const quoted = what && ` “${shortened(what.replace(/\s+/g, " "), LONGEST_QUOTE)}”`;
  const attachments = [code(document, new vscode.Selection(at, at))];
  return { text: `${verb}${quoted} in ${place}`, attachments };
}

function offers(
  document: vscode.TextDocument,
  at: vscode.Position,
  problems: readonly vscode.Diagnostic[],
): [string, Draft][] {
  const found = problems.map((problem): [string, Draft] => {
    const draft = draftAt(document, problem.range.start, "Fix", problem.message);
    draft.attachments.push({ label: "problem", text: describe(document.uri, problem) });
    return [`Fix in a Kanna Task: ${shortened(problem.message, 50)}`, draft];
  });
  const todo = TODO.exec(document.lineAt(at).text);
  if (!todo) return found;
  return [...found, ["Do in a Kanna Task", draftAt(document, at, "Do the TODO", todo[1] ?? "")]];
}

function fromEditor(): Draft {
  const editor = vscode.window.activeTextEditor;
  if (!editor) return { text: "", attachments: [] };
  const { document, selection, selections } = editor;
  if (!selection.isEmpty)
    return { text: "", attachments: selections.map((each) => code(document, each)) };
  const problems = vscode.languages
    .getDiagnostics(document.uri)
    .filter(({ range }) => range.start.line === selection.active.line);
  return offers(document, selection.active, problems)[0]?.[1] ?? { text: "", attachments: [] };
}

export function handOffCommands({ context, connection, wire, projects }: Services) {
  const provider: vscode.CodeActionProvider = {
    provideCodeActions: (document, range, { diagnostics }) =>
      document.languageId === "kanna"
        ? []
        : offers(document, range.start, diagnostics).map(([title, draft]) =>
            Object.assign(new vscode.CodeAction(title, vscode.CodeActionKind.QuickFix), {
              command: { title, command: COMMAND, arguments: [draft] },
            }),
          ),
  };
  context.subscriptions.push(
    vscode.languages.registerCodeActionsProvider({ scheme: "file" }, provider, {
      providedCodeActionKinds: [vscode.CodeActionKind.QuickFix],
    }),
  );

  async function create(params: Parameters<typeof wire.createTask>[0]) {
    try {
      return await wire.createTask(params);
    } catch (error) {
      if (fieldOf(error) !== "permissions") throw error;
      const detail = messageOf(error);
      const level = await choose("What may this task do?", detail, "edit", "auto");
      return level && wire.createTask({ ...params, permissions: level as "edit" | "auto" });
    }
  }

  return {
    // A context menu passes the file's URI.
    [COMMAND]: async (given?: Draft | vscode.Uri) => {
      const { text: value, attachments } = given && "text" in given ? given : fromEditor();
      const project = projects.current ?? (await projects.pick());
      const prompt = "What should the agent do? It works on the branch's last commit, in a copy.";
      const title = attachments[0] ? `Task, with ${attachments[0].label}` : "Task";
      const options = { title, prompt, value, ignoreFocusOut: true };
      const text = project && (await vscode.window.showInputBox(options));
      if (!project || !text?.trim()) return;
      await connection.ensure();
      const made = await create({ project, text, attachments });
      if (!made) return;
      const said = [made.tasks.length ? "The task has started." : "", ...made.warnings].join(" ");
      if (await notify("info", said, { title: "Show Tasks" }))
        await vscode.commands.executeCommand("kanna.showTasks");
    },
  };
}

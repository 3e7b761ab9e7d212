/** The text of a message box, as an LSP document. */

import type * as vscode from "vscode";
import * as lsp from "vscode-languageclient";
import type { Analysis, Edit, Fix, Problem, Span, Suggestion } from "../shared/bridge";
import { applyEdits, offsetAt, positionAt } from "../shared/text";
import type { Services } from "./services";

const SEVERITIES: Record<number, Problem["severity"]> = { 1: "error", 2: "warning" };

const ICONS: Record<number, string> = {
  [lsp.CompletionItemKind.Keyword]: "symbol-keyword",
  [lsp.CompletionItemKind.Function]: "terminal",
  [lsp.CompletionItemKind.Module]: "sparkle",
  [lsp.CompletionItemKind.File]: "file",
  [lsp.CompletionItemKind.Folder]: "folder",
  [lsp.CompletionItemKind.Event]: "calendar",
  [lsp.CompletionItemKind.Property]: "symbol-property",
  [lsp.CompletionItemKind.Reference]: "watch",
};

export class DraftDocument implements vscode.Disposable {
  private version = 1;
  private diagnostics: lsp.Diagnostic[] = [];
  private analyses = 0;
  private readonly listeners: vscode.Disposable[];

  constructor(
    private readonly services: Services,
    private readonly uri: string,
    private text: string,
    private readonly report: (analysis: Analysis) => void,
  ) {
    const { connection, wire } = services;
    const open = () => wire.openDraft(uri, this.version, this.text);
    this.listeners = [
      connection.onUp(open),
      wire.onDiagnostics((isOf, diagnostics) => {
        if (!isOf(uri)) return;
        this.diagnostics = diagnostics;
        connection.inBackground(() => this.analyse());
      }),
    ];
    open();
  }

  change(text: string): void {
    if (text === this.text) return;
    this.text = text;
    this.services.wire.changeDraft(this.uri, ++this.version, text);
  }

  async suggest(cursor: number): Promise<Suggestion[]> {
    const { text, uri } = this;
    const position = positionAt(text, cursor);
    const list = await this.services.wire.complete({ textDocument: { uri }, position });
    return (list?.items ?? []).flatMap(({ textEdit, documentation, ...item }) => {
      if (!textEdit || !("range" in textEdit)) return [];
      const about = typeof documentation === "object" ? documentation.value : documentation;
      return {
        label: item.label,
        icon: ICONS[item.kind ?? 0] ?? "symbol-value",
        description: item.detail ?? about ?? "",
        edit: toEdit(text, textEdit),
      };
    });
  }

  dispose(): void {
    this.analyses += 1;
    for (const listener of this.listeners) listener.dispose();
    this.services.wire.closeDraft(this.uri);
  }

  private async analyse(): Promise<void> {
    const { text, diagnostics } = this;
    const turn = ++this.analyses;
    const [fixes, hints] = await Promise.all([this.fixes(), this.hints()]);
    if (turn !== this.analyses || text !== this.text) return;
    const problems = diagnostics.map(({ range, message, severity }) => ({
      ...toSpan(text, range),
      message: typeof message === "string" ? message : message.value,
      severity: SEVERITIES[severity ?? 1] ?? "hint",
    }));
    this.report({ text, problems, fixes, ...hints });
  }

  private async fixes(): Promise<Fix[]> {
    const { text, uri, diagnostics } = this;
    if (!diagnostics.length) return [];
    const context = { diagnostics, only: [lsp.CodeActionKind.QuickFix] };
    const params = { textDocument: { uri }, range: wholeOf(text), context };
    const actions = await this.services.wire.codeActions(params);
    return (actions ?? []).flatMap(({ title, edit, isPreferred = false }) => {
      const edits = edit?.changes?.[uri]?.map((each) => toEdit(text, each));
      return edits ? { title, text: applyEdits(text, edits), isPreferred } : [];
    });
  }

  /** A schedule's hint has its next fires as the tooltip. A command's has only its arguments. */
  private async hints(): Promise<Pick<Analysis, "hint" | "preview">> {
    const params = { textDocument: { uri: this.uri }, range: wholeOf(this.text) };
    const [{ label, tooltip } = {}] = (await this.services.wire.inlayHints(params)) ?? [];
    const preview = (typeof tooltip === "object" ? tooltip.value : tooltip) ?? null;
    return { preview, hint: preview === null && typeof label === "string" ? label : null };
  }
}

function wholeOf(text: string): lsp.Range {
  return { start: positionAt(text, 0), end: positionAt(text, text.length) };
}

function toSpan(text: string, range: lsp.Range): Span {
  return { start: offsetAt(text, range.start), end: offsetAt(text, range.end) };
}

function toEdit(text: string, edit: lsp.TextEdit): Edit {
  return { ...toSpan(text, edit.range), text: edit.newText };
}

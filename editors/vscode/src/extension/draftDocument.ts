/** The text of a message box, as an LSP document. */

import type * as vscode from "vscode";
import * as lsp from "vscode-languageclient";
import type { Analysis, Edit, Problem, Span, Suggestion } from "../shared/bridge";
import { applyEdits, offsetAt, positionAt } from "../shared/text";
import type { Services } from "./services";

const SEVERITIES: Record<number, Problem["severity"]> = { 1: "error", 2: "warning" };

const ICONS: Record<number, string> = {
  [lsp.CompletionItemKind.Keyword]: "symbol-keyword",
  [lsp.CompletionItemKind.Function]: "terminal",
  [lsp.CompletionItemKind.Module]: "sparkle",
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
    const [fixed, preview] = await Promise.all([this.fix(), this.preview()]);
    if (turn !== this.analyses || text !== this.text) return;
    const problems = diagnostics.map(({ range, message, severity }) => ({
      ...toSpan(text, range),
      message: typeof message === "string" ? message : message.value,
      severity: SEVERITIES[severity ?? 1] ?? "hint",
    }));
    this.report({ text, problems, fixed, preview });
  }

  private async fix(): Promise<string | null> {
    const { text, uri, diagnostics } = this;
    const range = diagnostics[0]?.range;
    if (!range) return null;
    const context = { diagnostics, only: [lsp.CodeActionKind.QuickFix] };
    const actions = await this.services.wire.codeActions({ textDocument: { uri }, range, context });
    const edits = actions?.find((action) => action.isPreferred)?.edit?.changes?.[uri];
    const offsets = edits?.map((edit) => toEdit(text, edit));
    return offsets ? applyEdits(text, offsets) : null;
  }

  /** The inlay hint says whether there is a schedule, and the hover there says more. */
  private async preview(): Promise<string | null> {
    const { wire } = this.services;
    const textDocument = { uri: this.uri };
    const range = { start: positionAt("", 0), end: positionAt(this.text, this.text.length) };
    const [hint] = (await wire.inlayHints({ textDocument, range })) ?? [];
    if (!hint) return null;
    const hover = await wire.hover({ textDocument, position: hint.position });
    // Above the rule it explains the word under the pointer.
    return hover?.contents.value.split("\n---\n").at(-1) ?? null;
  }
}

function toSpan(text: string, range: lsp.Range): Span {
  return { start: offsetAt(text, range.start), end: offsetAt(text, range.end) };
}

function toEdit(text: string, edit: lsp.TextEdit): Edit {
  return { ...toSpan(text, edit.range), text: edit.newText };
}

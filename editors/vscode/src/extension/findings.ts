/** The quick fix on a job's finding. The language client asks only about `.kanna` files. */

import * as vscode from "vscode";
import type { Services } from "./services";

export function offerFindingFixes({ context, connection, wire }: Services): void {
  const provider: vscode.CodeActionProvider = {
    provideCodeActions: async ({ uri, languageId }, range, { diagnostics }) => {
      const findings = diagnostics.filter((each) => each.source === "kanna");
      if (!findings.length || languageId === "kanna" || !connection.isUp) return [];
      return wire.findingFixes(uri, range, findings);
    },
  };
  context.subscriptions.push(
    vscode.languages.registerCodeActionsProvider({ scheme: "file" }, provider, {
      providedCodeActionKinds: [vscode.CodeActionKind.QuickFix],
    }),
  );
}

/** The one module that knows the protocol's methods. spec/protocol.md describes them. */

import * as vscode from "vscode";
import type * as lsp from "vscode-languageclient";
import type { Action, Notifications, Requests } from "../shared/model";
import type { Connection } from "./connection";

export type Wire = ReturnType<typeof createWire>;

export function createWire(connection: Connection) {
  const lspRequest =
    // eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- LSP fixes both
    <Params, Result = unknown>(method: string) =>
      async (params: Params) =>
        connection.running.sendRequest<Result>(method, params);
  const request = <Method extends keyof Requests>(method: Method) =>
    lspRequest<Requests[Method]["params"], Requests[Method]["result"]>(method);
  const notify = (method: string, params: object) => {
    if (!connection.isUp) return;
    connection.inBackground(() => connection.running.sendNotification(method, params));
  };
  const on = <Method extends keyof Notifications>(method: Method) =>
    connection.notification<Notifications[Method]["params"]>(method);
  const execute = lspRequest<lsp.ExecuteCommandParams>("workspace/executeCommand");
  const codeActions = lspRequest<lsp.CodeActionParams, lsp.CodeAction[] | null>(
    "textDocument/codeAction",
  );

  return {
    createChat: request("kanna/chat/create"),
    listChats: request("kanna/chat/list"),
    openChat: request("kanna/chat/open"),
    getChat: request("kanna/chat/get"),
    searchChats: request("kanna/chat/search"),
    forkChat: request("kanna/chat/fork"),
    history: request("kanna/chat/history"),
    closeChat: request("kanna/chat/close"),
    send: request("kanna/chat/send"),
    answer: request("kanna/chat/answer"),
    cancel: request("kanna/chat/cancel"),
    updateChat: request("kanna/chat/update"),
    deleteChat: request("kanna/chat/delete"),
    exportChat: request("kanna/chat/export"),
    listJobs: request("kanna/job/list"),
    resumeJob: request("kanna/job/resume"),
    removeJob: request("kanna/job/remove"),
    pauseAll: request("kanna/job/pauseAll"),
    exportJobs: request("kanna/job/export"),
    listRuns: request("kanna/run/list"),
    listChanges: request("kanna/change/list"),
    getChange: request("kanna/change/get"),
    branchChange: request("kanna/change/branch"),
    listTasks: request("kanna/task/list"),
    createTask: request("kanna/task/create"),
    listInbox: request("kanna/inbox/list"),
    dismiss: request("kanna/inbox/dismiss"),
    applyFile: request("kanna/file/apply"),
    getProject: request("kanna/project/get"),
    trustProject: request("kanna/project/trust"),
    listProviders: request("kanna/provider/list"),
    listModels: request("kanna/provider/models"),
    updateClient: request("kanna/client/update"),
    stopHost: request("kanna/host/stop"),
    /** Straight to the server: an action never runs one of the editor's own commands. */
    act: (action: Action) => execute({ command: action.command, arguments: action.arguments }),

    onEntry: on("kanna/chat/entry"),
    onDelta: on("kanna/chat/delta"),
    onChatChanged: on("kanna/chat/changed"),
    onChatRemoved: on("kanna/chat/removed"),
    onShowChat: on("kanna/chat/show"),
    onJobChanged: on("kanna/job/changed"),
    onJobRemoved: on("kanna/job/removed"),
    onRunChanged: on("kanna/run/changed"),
    onRunRemoved: on("kanna/run/removed"),
    onShowRuns: on("kanna/run/show"),
    onChangeChanged: on("kanna/change/changed"),
    onShowChange: on("kanna/change/show"),
    onTasksChanged: on("kanna/task/changed"),
    onInboxChanged: on("kanna/inbox/changed"),
    onShowInbox: on("kanna/inbox/show"),
    onPopup: on("window/showMessage"),

    chatUri: (chatId: string) => `kanna://chat/${chatId}`,
    draftUri: (id: string, project: string) =>
      `kanna://draft/${id}?project=${encodeURIComponent(project)}`,
    openDraft: (uri: string, version: number, text: string) =>
      notify("textDocument/didOpen", { textDocument: { uri, languageId: "kanna", version, text } }),
    changeDraft: (uri: string, version: number, text: string) =>
      notify("textDocument/didChange", {
        textDocument: { uri, version },
        contentChanges: [{ text }],
      }),
    closeDraft: (uri: string) => notify("textDocument/didClose", { textDocument: { uri } }),
    onDiagnostics: (listener: (isOf: (uri: string) => boolean, all: lsp.Diagnostic[]) => void) =>
      connection.onDraftDiagnostics(([of, diagnostics]) => {
        if (!connection.isUp) return;
        listener(
          (uri) => vscode.Uri.parse(uri).toString() === of.toString(),
          connection.running.code2ProtocolConverter.asDiagnosticsSync(diagnostics),
        );
      }),
    complete: lspRequest<lsp.CompletionParams, lsp.CompletionList | null>(
      "textDocument/completion",
    ),
    codeActions,
    findingFixes: async (uri: vscode.Uri, range: vscode.Range, findings: vscode.Diagnostic[]) => {
      const { code2ProtocolConverter: toWire, protocol2CodeConverter: toEditor } =
        connection.running;
      const actions = await codeActions({
        textDocument: { uri: toWire.asUri(uri) },
        range: toWire.asRange(range),
        context: { diagnostics: toWire.asDiagnosticsSync(findings) },
      });
      return toEditor.asCodeActionResult(actions ?? []);
    },
    inlayHints: lspRequest<lsp.InlayHintParams, lsp.InlayHint[] | null>("textDocument/inlayHint"),
  };
}

export function isNotFound(error: unknown): boolean {
  return (error as { data?: { reason?: string } }).data?.reason === "notFound";
}

/** The parameter that an error is about. */
export function fieldOf(error: unknown): string | undefined {
  return (error as { data?: { field?: string } }).data?.field;
}

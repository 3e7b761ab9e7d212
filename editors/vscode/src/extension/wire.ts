/** The one module that knows the protocol's methods. spec/protocol.md describes them. */

import * as vscode from "vscode";
import type * as lsp from "vscode-languageclient";
import type {
  Action,
  Agent,
  Answers,
  Chat,
  Entry,
  EntryPage,
  Job,
  Model,
  Providers,
  Run,
  RunPage,
} from "../shared/model";
import type { Connection } from "./connection";

interface OfChat {
  chatId: string;
}
interface OfJob {
  jobId: string;
}
interface OfProject {
  project: string;
}
interface Paging {
  before?: string;
  limit?: number;
}
interface OfDocument {
  textDocument: { uri: string };
}
type ChatChange = Agent & Partial<Pick<Chat, "title" | "archived" | "unread">>;
type Method<Params, Result> = (params: Params) => Promise<Result>;
type Nothing = Record<string, never>;

export interface Popup {
  type: number;
  message: string;
  chatId?: string | null;
  actions?: Action[];
}

export interface Applied {
  chatId: string | null;
  changes: { action: string; line: string }[];
}

export type Wire = ReturnType<typeof createWire>;

export function createWire(connection: Connection) {
  const request =
    <Params, Result = unknown>(method: string): Method<Params, Result> =>
    async (params) =>
      connection.running.sendRequest<Result>(method, params);
  const notify = (method: string, params: object) => {
    if (!connection.isUp) return;
    connection.inBackground(() => connection.running.sendNotification(method, params));
  };
  const on = connection.notification.bind(connection);
  const execute = request<lsp.ExecuteCommandParams>("workspace/executeCommand");
  const codeActions = request<lsp.CodeActionParams, lsp.CodeAction[] | null>(
    "textDocument/codeAction",
  );

  return {
    createChat: request<OfProject & Agent, { chat: Chat }>("kanna/chat/create"),
    listChats: request<Paging, { chats: Chat[]; cursor: string | null }>("kanna/chat/list"),
    openChat: request<OfChat & Paging, EntryPage & { chat: Chat }>("kanna/chat/open"),
    history: request<OfChat & Paging, EntryPage>("kanna/chat/history"),
    closeChat: request<OfChat>("kanna/chat/close"),
    send: request<OfChat & { text: string; messageId: string }>("kanna/chat/send"),
    answer: request<OfChat & { entryId: string; answers: Answers }>("kanna/chat/answer"),
    cancel: request<OfChat>("kanna/chat/cancel"),
    updateChat: request<OfChat & ChatChange>("kanna/chat/update"),
    deleteChat: request<OfChat>("kanna/chat/delete"),
    exportChat: request<OfChat, { text: string }>("kanna/chat/export"),
    listJobs: request<Partial<OfChat>, { jobs: Job[] }>("kanna/job/list"),
    resumeJob: request<OfJob>("kanna/job/resume"),
    pauseAll: request<Nothing, { jobs: Job[] }>("kanna/job/pauseAll"),
    exportJobs: request<Partial<OfProject>, { text: string }>("kanna/job/export"),
    listRuns: request<OfJob & Paging, RunPage>("kanna/run/list"),
    applyFile: request<{ path: string; text: string; dryRun: boolean }, Applied>(
      "kanna/file/apply",
    ),
    getProject: request<OfProject, OfProject>("kanna/project/get"),
    trustProject: request<OfProject & { trusted: boolean }>("kanna/project/trust"),
    listProviders: request<Partial<OfProject>, Providers>("kanna/provider/list"),
    listModels: request<Partial<OfProject> & { provider: string }, { models: Model[] }>(
      "kanna/provider/models",
    ),
    stopHost: request<Nothing>("kanna/host/stop"),
    /** Straight to the server: an action never runs one of the editor's own commands. */
    act: (action: Action) => execute({ command: action.command, arguments: action.arguments }),

    onEntry: on<OfChat & { entry: Entry }>("kanna/chat/entry"),
    onDelta: on<OfChat & { entryId: string; text: string }>("kanna/chat/delta"),
    onChatChanged: on<{ chat: Chat }>("kanna/chat/changed"),
    onChatRemoved: on<OfChat>("kanna/chat/removed"),
    onShowChat: on<OfChat>("kanna/chat/show"),
    onJobChanged: on<{ job: Job }>("kanna/job/changed"),
    onJobRemoved: on<OfJob>("kanna/job/removed"),
    onRunChanged: on<{ run: Run }>("kanna/run/changed"),
    onRunRemoved: on<{ runId: string }>("kanna/run/removed"),
    onShowRuns: on<OfJob>("kanna/run/show"),
    onPopup: on<Popup>("window/showMessage"),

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
    complete: request<lsp.CompletionParams, lsp.CompletionList | null>("textDocument/completion"),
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
    hover: request<OfDocument & { position: lsp.Position }, { contents: lsp.MarkupContent } | null>(
      "textDocument/hover",
    ),
    inlayHints: request<lsp.InlayHintParams, lsp.InlayHint[] | null>("textDocument/inlayHint"),
  };
}

export function isNotFound(error: unknown): boolean {
  return (error as { data?: { reason?: string } }).data?.reason === "notFound";
}

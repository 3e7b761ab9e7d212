/** What is typed in one message box. It is kept for each chat, and outlives the window. */

import { randomUUID } from "node:crypto";
import * as path from "node:path";
import type * as vscode from "vscode";
import type { ChatNews, Content, Suggestion } from "../shared/bridge";
import { messageOf } from "../shared/words";
import { DraftDocument } from "./draftDocument";
import { BLANK, DraftStore, joined, type Kept } from "./draftStore";
import type { Services } from "./services";

/** A chat, or the folder in which the first message will create one. */
export type Target = { chatId: string } | { chatId: null; project: string | null };

function keyOf(chatId: string | null): string {
  return chatId ?? "new";
}

export function forgetDraft({ drafts }: Services, chatId: string | null): void {
  drafts.set(keyOf(chatId), BLANK);
}

export function openDrafts(context: vscode.ExtensionContext, log: vscode.LogOutputChannel) {
  const { storageUri, globalStorageUri, workspaceState } = context;
  const folder = path.join((storageUri ?? globalStorageUri).fsPath, "drafts");
  const fail = (error: unknown) => log.error(`A draft is not stored: ${messageOf(error)}`);
  const drafts = new DraftStore(folder, fail);
  // Version 0.2.0 kept them in the editor's storage.
  for (const key of workspaceState.keys().filter((each) => each.startsWith("draft:"))) {
    drafts.set(key.slice("draft:".length), { ...BLANK, ...workspaceState.get<Kept>(key) });
    workspaceState.update(key, undefined).then(undefined, fail);
  }
  return drafts;
}

export class Draft implements vscode.Disposable {
  private visit = 0;
  private kept = BLANK;
  private chatId: string | null = null;
  private document: DraftDocument | undefined;

  constructor(
    private readonly services: Services,
    private readonly post: (news: ChatNews) => void,
  ) {}

  /** Show the draft that `target` was left with. */
  load(target: Target): void {
    this.kept = this.services.drafts.get(keyOf(target.chatId));
    this.attach(target);
    this.show();
  }

  /** Take the text along to `target`, without disturbing the typing. */
  move(target: Target): void {
    forgetDraft(this.services, this.chatId);
    this.attach(target);
    this.keep(this.kept);
  }

  edit(visit: number, change: Partial<Content>): void {
    if (visit === this.visit) this.keep({ ...this.kept, ...change });
  }

  /** For a chat that has just been made, and has no draft yet. */
  begin(content: Content): void {
    this.keep(content);
    this.show();
  }

  /** Put `text` in the box. Whatever the user had typed comes back once that is sent. */
  borrow(text: string): void {
    const { kept } = this;
    const setAside = joined(kept.setAside, kept.text === kept.lent ? "" : kept.text);
    this.keep({ ...kept, text, lent: text, setAside });
    this.show();
  }

  giveBack(): void {
    const { text, attachments, setAside } = this.kept;
    if (setAside === undefined) return;
    this.keep({ text: joined(setAside, text), attachments });
    this.show();
  }

  /** Take back what was set aside, without sending. An unchanged line is dropped. */
  restore(): void {
    if (this.kept.text === this.kept.lent) this.kept = { ...this.kept, text: "" };
    this.giveBack();
  }

  async suggest(text: string, cursor: number): Promise<Suggestion[]> {
    const isCurrent = text === this.kept.text && this.services.connection.isUp;
    return isCurrent && this.document ? this.document.suggest(cursor) : [];
  }

  dispose(): void {
    this.document?.dispose();
    this.document = undefined;
  }

  private show(): void {
    const { text, attachments, setAside = "" } = this.kept;
    this.post({ type: "draft", visit: ++this.visit, text, attachments, setAside });
  }

  private keep(kept: Kept): void {
    this.kept = kept;
    this.document?.change(kept.text);
    this.services.drafts.set(keyOf(this.chatId), kept);
  }

  private attach(target: Target): void {
    const { wire } = this.services;
    const uri =
      target.chatId === null
        ? target.project && wire.draftUri(randomUUID(), target.project)
        : wire.chatUri(target.chatId);
    this.dispose();
    this.chatId = target.chatId;
    if (!uri) return;
    this.document = new DraftDocument(this.services, uri, this.kept.text, (analysis) =>
      this.post({ type: "analysis", analysis }),
    );
  }
}

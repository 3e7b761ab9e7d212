/** What is typed in one message box. It is kept for each chat, and outlives the window. */

import { randomUUID } from "node:crypto";
import type * as vscode from "vscode";
import type { ChatNews, Suggestion } from "../shared/bridge";
import { DraftDocument } from "./draftDocument";
import type { Services } from "./services";

/** A chat, or the folder in which the first message will create one. */
export type Target = { chatId: string } | { chatId: null; project: string | null };

interface Kept {
  text: string;
  /** What was in the box before a job's line took its place. */
  setAside?: string;
  /** That line, as it was put there. */
  lent?: string;
}

function joined(...texts: (string | undefined)[]): string {
  return texts.filter(Boolean).join("\n");
}

function keyOf(chatId: string | null): string {
  return `draft:${chatId ?? "new"}`;
}

export function forgetDraft({ context, connection }: Services, chatId: string | null): void {
  connection.inBackground(() => context.workspaceState.update(keyOf(chatId), undefined));
}

export class Draft implements vscode.Disposable {
  private visit = 0;
  private kept: Kept = { text: "" };
  private chatId: string | null = null;
  private document: DraftDocument | undefined;

  constructor(
    private readonly services: Services,
    private readonly post: (news: ChatNews) => void,
  ) {}

  /** Show the draft that `target` was left with. */
  load(target: Target): void {
    this.kept = this.services.context.workspaceState.get(keyOf(target.chatId), { text: "" });
    this.attach(target);
    this.show();
  }

  /** Take the text along to `target`, without disturbing the typing. */
  move(target: Target): void {
    forgetDraft(this.services, this.chatId);
    this.attach(target);
    this.keep(this.kept);
  }

  edit(visit: number, text: string): void {
    if (visit === this.visit) this.keep({ ...this.kept, text });
  }

  /** For a chat that has just been made, and has no draft yet. */
  begin(text: string): void {
    this.keep({ text });
    this.show();
  }

  /** Put `text` in the box. Whatever the user had typed comes back once that is sent. */
  borrow(text: string): void {
    const { kept } = this;
    const setAside = joined(kept.setAside, kept.text === kept.lent ? "" : kept.text);
    this.keep({ text, lent: text, setAside });
    this.show();
  }

  giveBack(): void {
    const { text, setAside } = this.kept;
    if (setAside === undefined) return;
    this.keep({ text: joined(setAside, text) });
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
    const { text, setAside = "" } = this.kept;
    this.post({ type: "draft", visit: ++this.visit, text, setAside });
  }

  private keep(kept: Kept): void {
    const { context, connection } = this.services;
    const value = kept.text || kept.setAside ? kept : undefined;
    this.kept = kept;
    this.document?.change(kept.text);
    connection.inBackground(() => context.workspaceState.update(keyOf(this.chatId), value));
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

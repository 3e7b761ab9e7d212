/** Passes one chat's transcript to a page. */

import type * as vscode from "vscode";
import type { ChatNews } from "../shared/bridge";
import type { Services } from "./services";

const PAGE = 60;
const LARGEST_PAGE = 1000;

export class Feed implements vscode.Disposable {
  private chatId: string | null = null;
  private isOpen = false;
  /** Opening again asks for as many as the page holds, so that the reader keeps their place. */
  private readonly held = new Set<string>();
  private readonly listeners: vscode.Disposable[];

  constructor(
    private readonly services: Services,
    private readonly post: (news: ChatNews) => void,
  ) {
    const { wire } = services;
    this.listeners = [
      wire.onEntry(({ chatId, entry }) => {
        if (chatId !== this.chatId) return;
        this.held.add(entry.id);
        post({ type: "entry", entry });
      }),
      wire.onDelta(({ chatId, entryId, text }) => {
        if (chatId === this.chatId) post({ type: "delta", entryId, text });
      }),
    ];
  }

  turnTo(chatId: string | null): void {
    this.close();
    this.chatId = chatId;
    this.held.clear();
    this.post({ type: "turn" });
  }

  async open(): Promise<void> {
    const { chatId } = this;
    const { connection, wire, mirror } = this.services;
    if (chatId === null || !connection.isUp) return;
    this.isOpen = true;
    const limit = Math.min(Math.max(PAGE, this.held.size), LARGEST_PAGE);
    const { chat, entries, cursor } = await wire.openChat({ chatId, limit });
    mirror.putChat(chat);
    if (chatId !== this.chatId) return;
    for (const entry of entries) this.held.add(entry.id);
    this.post({ type: "transcript", entries, cursor });
  }

  /** Only a chat that nobody has open becomes unread, and calls its user to a question. */
  close(): void {
    const { chatId } = this;
    const { connection, wire } = this.services;
    if (this.isOpen && chatId !== null && connection.isUp) {
      connection.inBackground(() => wire.closeChat({ chatId }));
    }
    this.isOpen = false;
  }

  async loadOlder(before: string): Promise<void> {
    const { chatId } = this;
    if (chatId === null) return;
    const page = await this.services.wire.history({ chatId, before, limit: PAGE });
    if (chatId !== this.chatId) return;
    for (const entry of page.entries) this.held.add(entry.id);
    this.post({ type: "older", before, ...page });
  }

  dispose(): void {
    this.close();
    for (const listener of this.listeners) listener.dispose();
  }
}

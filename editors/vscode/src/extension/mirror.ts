/** This window's copy of the host's jobs, inbox and newer chats. Every view draws from it. */

import * as vscode from "vscode";
import type { Chat, ChatListParams, InboxItemsResult, Job } from "../shared/model";
import type { Connection } from "./connection";
import type { Wire } from "./wire";

/** A job that fires every second should not redraw every view several times a second. */
const REDRAW_DELAY = 40;
const CHATS_AT_A_TIME = 50;

const EMPTY_INBOX: InboxItemsResult = { items: [], summary: "" };

export type ChatFilter = Omit<ChatListParams, "before" | "limit">;

/** Listed apart, since one night of a frequent job would bury the user's own chats. */
export const ALL_CHATS: ChatFilter[] = [{ spawned: false }, { spawned: true }];

export class Mirror {
  readonly chats = new Map<string, Chat>();
  jobs = new Map<string, Job>();
  inbox = EMPTY_INBOX;
  /** By filter: where its next older page starts, or null after its last. */
  private readonly cursors = new Map<string, string | null>();
  /** Chats from an earlier connection, which may have been deleted since. */
  private unconfirmed = new Set<string>();
  private timer: NodeJS.Timeout | undefined;
  private readonly changed = new vscode.EventEmitter<void>();
  /** Also fires when the connection changes. */
  readonly onChange = this.changed.event;

  constructor(
    connection: Connection,
    private readonly wire: Wire,
  ) {
    connection.onChange(() => {
      // Without a host nothing runs and nothing waits.
      if (!connection.isUp) {
        for (const chat of this.chats.values()) chat.status = "idle";
        this.inbox = EMPTY_INBOX;
      }
      this.touch();
    });
    connection.onUp(() => Promise.all([this.loadJobs(), this.loadInbox(), this.loadNewestChats()]));
    wire.onInboxChanged(() => connection.inBackground(() => this.loadInbox()));
    wire.onChatChanged(({ chat }) => this.putChat(chat));
    wire.onChatRemoved(({ chatId }) => {
      this.chats.delete(chatId);
      this.touch();
    });
    wire.onJobChanged(({ job }) => {
      this.jobs.set(job.id, job);
      this.touch();
    });
    wire.onJobRemoved(({ jobId }) => {
      this.jobs.delete(jobId);
      this.touch();
    });
  }

  putChat(chat: Chat): void {
    this.chats.set(chat.id, chat);
    this.unconfirmed.delete(chat.id);
    this.touch();
  }

  newestChats(): Chat[] {
    return [...this.chats.values()].sort(
      (a, b) => Date.parse(b.updatedAt) - Date.parse(a.updatedAt),
    );
  }

  /** True once a page has shown that the host has more such chats than are held here. */
  hasOlder(filter: ChatFilter): boolean {
    return typeof this.cursors.get(JSON.stringify(filter)) === "string";
  }

  hasAll(filter: ChatFilter): boolean {
    return this.cursors.get(JSON.stringify(filter)) === null;
  }

  /** Load the next page of each filter. */
  async loadChats(filters: ChatFilter[]): Promise<void> {
    const load = async (filter: ChatFilter) => {
      const key = JSON.stringify(filter);
      const before = this.cursors.get(key);
      const page = await this.wire.listChats({ ...filter, before, limit: CHATS_AT_A_TIME });
      this.cursors.set(key, page.cursor);
      for (const chat of page.chats) this.putChat(chat);
    };
    await Promise.all(filters.filter((filter) => !this.hasAll(filter)).map(load));
    this.touch();
  }

  jobsOf(chatId: string | null): Job[] {
    return [...this.jobs.values()].filter((job) => job.chatId === chatId);
  }

  touch(): void {
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      this.changed.fire();
    }, REDRAW_DELAY);
  }

  /** Each listing also compares the jobs with the files that armed them. */
  async loadJobs(): Promise<void> {
    const { jobs } = await this.wire.listJobs({});
    this.jobs = new Map(jobs.map((job) => [job.id, job]));
    this.touch();
  }

  async loadInbox(): Promise<void> {
    this.inbox = await this.wire.listInbox({});
    this.touch();
  }

  private async loadNewestChats(): Promise<void> {
    this.cursors.clear();
    this.unconfirmed = new Set(this.chats.keys());
    await this.loadChats(ALL_CHATS);
    for (const chatId of this.unconfirmed) this.chats.delete(chatId);
  }
}

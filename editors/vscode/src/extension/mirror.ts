/** This window's copy of the host's chats and jobs, which every view draws from. */

import * as vscode from "vscode";
import type { Chat, Job } from "../shared/model";
import type { Connection } from "./connection";
import type { Wire } from "./wire";

/** A job that fires every second should not redraw every view several times a second. */
const REDRAW_DELAY = 40;

export class Mirror {
  chats = new Map<string, Chat>();
  jobs = new Map<string, Job>();
  private timer: NodeJS.Timeout | undefined;
  private readonly changed = new vscode.EventEmitter<void>();
  /** Also fires when the connection changes. */
  readonly onChange = this.changed.event;

  constructor(
    connection: Connection,
    private readonly wire: Wire,
  ) {
    connection.onChange(() => this.touch());
    connection.onUp(() => Promise.all([this.loadJobs(), this.loadChats()]));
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
    this.touch();
  }

  newestChats(): Chat[] {
    return [...this.chats.values()].sort(
      (a, b) => Date.parse(b.updatedAt) - Date.parse(a.updatedAt),
    );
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

  private async loadJobs(): Promise<void> {
    const { jobs } = await this.wire.listJobs({});
    this.jobs = new Map(jobs.map((job) => [job.id, job]));
    this.touch();
  }

  private async loadChats(): Promise<void> {
    let before: string | undefined;
    do {
      const page = await this.wire.listChats({ before, limit: 1000 });
      if (before === undefined) this.chats = new Map();
      for (const chat of page.chats) this.chats.set(chat.id, chat);
      this.touch();
      before = page.cursor ?? undefined;
    } while (before !== undefined);
  }
}

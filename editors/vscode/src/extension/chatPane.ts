/** One chat in one webview, in the side bar or in an editor tab. */

import * as vscode from "vscode";
import type { ChatCalls, ChatNews, ChatState, Mark, Message, SentPage } from "../shared/bridge";
import type { Agent, Attachment, Chat, Providers } from "../shared/model";
import { mention } from "../shared/text";
import { Draft, type Target } from "./draft";
import { Feed } from "./feed";
import { fileExists, openFile, relativeTo } from "./files";
import { commonHandlers, type Handlers, Page } from "./page";
import { pickModel } from "./pickModel";
import type { Services } from "./services";
import { isNotFound } from "./wire";

interface Frame {
  readonly webview: vscode.Webview;
  readonly visible: boolean;
}

const NEW_CHAT = "newChat";

/** What was chosen for the chat that does not exist yet. Like its draft, it outlives the window. */
export function keptChoice({ context }: Services): { project?: string | null; agent?: Agent } {
  return context.workspaceState.get(NEW_CHAT, {});
}

export class ChatPane implements vscode.Disposable {
  isFocused = false;
  /** When it last got the keyboard. */
  usedAt = 0;
  private providers: Providers | null = null;
  private posted = "";
  /** Messages go one at a time, or two quick ones would each create a chat. */
  private sending: Promise<unknown> = Promise.resolve();
  private readonly page: Page<ChatNews>;
  private readonly feed: Feed;
  private readonly draft: Draft;
  private readonly listeners: vscode.Disposable[];

  constructor(
    private readonly services: Services,
    private readonly frame: Frame,
    private target: Target,
    /** The pane shows another chat, or its chat has changed. */
    private readonly onChange: (pane: ChatPane) => void,
  ) {
    const { context, connection, mirror, wire } = services;
    this.page = new Page(frame.webview, context.extensionUri, "chat", {
      ...commonHandlers(services),
      ...this.handlers(),
      ready: () => {
        this.posted = "";
        this.load();
      },
    });
    this.feed = new Feed(services, (news) => this.page.post(news));
    this.draft = new Draft(services, (news) => this.page.post(news));
    this.listeners = [
      connection.onUp(() => this.refresh()),
      mirror.onChange(() => this.postState()),
      vscode.workspace.onDidChangeConfiguration(() => this.postState()),
      wire.onChatRemoved(({ chatId }) => {
        if (chatId === this.chatId) this.showNew();
      }),
    ];
    this.draft.load(target);
  }

  get chatId(): string | null {
    return this.target.chatId;
  }

  get chat(): Chat | undefined {
    return this.chatId === null ? undefined : this.services.mirror.chats.get(this.chatId);
  }

  get project(): string | null {
    return this.target.chatId === null ? this.target.project : (this.chat?.project ?? null);
  }

  private get folder(): string | null {
    return this.project && this.services.projects.local(this.project);
  }

  private get agent(): Agent {
    const { chat, providers } = this;
    if (!chat)
      return {
        provider: providers?.default,
        permissions: providers?.defaultPermissions,
        ...keptChoice(this.services).agent,
      } as Agent;
    const { provider, model, permissions, effort } = chat;
    return { provider, model: model ?? "", permissions, effort } as Agent;
  }

  show(chatId: string): void {
    if (chatId === this.chatId) return;
    this.target = { chatId };
    this.load();
  }

  showNew(project = this.services.projects.current): void {
    this.target = { chatId: null, project };
    this.keepChoice({});
    this.load();
  }

  focus(): void {
    this.usedAt = Date.now();
    this.page.deliver({ type: "focus" });
  }

  /** Add to the draft. `write` gets a function that shortens paths in the chat's project. */
  insert(write: (shorten: (file: string) => string) => string): void {
    this.page.deliver({ type: "insert", text: write((file) => relativeTo(this.folder, file)) });
  }

  attach(attachment: Attachment): void {
    this.page.deliver({ type: "attach", attachment });
  }

  reveal({ entryId, seq }: Mark): void {
    this.page.deliver({ type: "reveal", entryId, seq });
  }

  offer(line: string): void {
    this.draft.borrow(line);
  }

  /** Call when the frame comes into sight or leaves it. */
  refresh(): void {
    const { connection } = this.services;
    if (!this.frame.visible) {
      this.feed.close();
    } else if (connection.isUp) {
      connection.inBackground(() => this.open().then(() => this.listProviders()));
    }
  }

  dispose(): void {
    for (const each of [...this.listeners, this.page, this.feed, this.draft]) each.dispose();
  }

  private load(): void {
    this.postState();
    this.feed.turnTo(this.chatId);
    this.draft.load(this.target);
    this.refresh();
  }

  private async open(): Promise<void> {
    const { target } = this;
    try {
      await this.feed.open();
    } catch (error) {
      if (!isNotFound(error)) throw error;
      // It was deleted while this window was away.
      if (target === this.target) this.showNew();
    }
  }

  private async listProviders(): Promise<void> {
    this.providers = await this.services.wire.listProviders({ project: this.project ?? undefined });
    this.postState();
  }

  private postState(): void {
    const { connection, mirror, projects } = this.services;
    const state: ChatState = {
      status: connection.status,
      project: this.project,
      projectName: this.project && projects.name(this.project),
      chatId: this.chatId,
      chat: this.chat ?? null,
      agent: this.agent,
      providers: this.providers,
      jobs: mirror.jobsOf(this.chatId),
      sendKey: vscode.workspace.getConfiguration("kanna.chat").get("sendKey", "enter"),
    };
    const json = JSON.stringify(state);
    if (json === this.posted) return;
    this.posted = json;
    this.page.post({ type: "state", state });
    this.onChange(this);
  }

  private async send(target: Target, message: Message): Promise<void> {
    const { connection, wire } = this.services;
    await connection.ensure();
    const chatId = target.chatId ?? (await this.create(target));
    await wire.send({ chatId, ...message });
    if (chatId === this.chatId) this.draft.giveBack();
  }

  /** Turns `target` itself into the new chat, so that the messages waiting on it follow. */
  private async create(target: Target & { chatId: null }): Promise<string> {
    const { wire, mirror, projects } = this.services;
    const project = target.project ?? (await projects.pick());
    if (project === undefined) throw new Error("Choose a folder for the agent to work in.");
    const { chat } = await wire.createChat({ project, ...keptChoice(this.services).agent });
    this.keepChoice(undefined);
    mirror.putChat(chat);
    Object.assign(target, { chatId: chat.id });
    if (target === this.target) {
      this.draft.move(target);
      this.feed.turnTo(chat.id);
      this.postState();
      await this.feed.open();
    }
    return chat.id;
  }

  /** A new chat has no messages, so it offers those of the project's latest one. */
  private async listSent(before?: string): Promise<SentPage> {
    const { connection, wire, mirror, projects } = this.services;
    const isOwn = ({ project, jobId }: Chat) => !jobId && projects.local(project) === this.folder;
    await connection.ensure();
    const chatId = this.chatId ?? mirror.newestChats().find(isOwn)?.id;
    if (chatId === undefined) return { texts: [], cursor: null };
    const { entries, cursor } = await wire.history({ chatId, before });
    const sent = entries.filter(({ origin }) => origin === "user");
    return { texts: sent.map(({ text }) => text), cursor };
  }

  private async choose(change: Agent): Promise<void> {
    const { chatId } = this;
    if (chatId === null) {
      const { agent } = keptChoice(this.services);
      this.keepChoice({
        ...agent,
        ...(change.provider && { model: undefined, effort: undefined }),
        ...change,
      });
      this.postState();
    } else {
      await this.services.wire.updateChat({ chatId, ...change });
    }
  }

  private keepChoice(agent: Agent | undefined): void {
    const { context, connection } = this.services;
    const kept = agent && { project: this.project, agent };
    connection.inBackground(() => context.workspaceState.update(NEW_CHAT, kept));
  }

  private handlers(): Handlers<ChatCalls> {
    const { connection, wire, projects } = this.services;
    const inChat = async (work: (chatId: string) => Promise<unknown>) => {
      const { chatId } = this;
      await connection.ensure();
      if (chatId !== null) await work(chatId);
    };
    return {
      setFocused: (isFocused) => {
        this.isFocused = isFocused;
        if (isFocused) this.usedAt = Date.now();
      },
      edit: (visit, change) => this.draft.edit(visit, change),
      listSent: (before) => this.listSent(before),
      restoreDraft: () => this.draft.restore(),
      suggest: (text, cursor) => this.draft.suggest(text, cursor),
      send: (message) => {
        const send = this.send.bind(this, this.target, message);
        return (this.sending = this.sending.then(send, send));
      },
      stop: () => inChat((chatId) => wire.cancel({ chatId })),
      resend: (entryId) =>
        inChat(async (chatId) => {
          const { chat, ...content } = await wire.forkChat({ chatId, entryId });
          this.services.mirror.putChat(chat);
          this.show(chat.id);
          this.draft.begin(content);
          this.focus();
        }),
      addFiles: (uris) =>
        this.insert((shorten) =>
          uris.map((uri) => mention(shorten(vscode.Uri.parse(uri).path))).join(""),
        ),
      answer: (entryId, answers, reason) =>
        inChat((chatId) => wire.answer({ chatId, entryId, answers, reason })),
      unarchive: () => inChat((chatId) => wire.updateChat({ chatId, archived: false })),
      loadOlder: (before) => this.feed.loadOlder(before),
      choose: (change) => this.choose(change),
      listProviders: () => connection.ensure().then(() => this.listProviders()),
      listModels: async () => {
        const { provider } = this.agent;
        const project = this.project ?? undefined;
        return provider ? (await wire.listModels({ provider, project })).models : [];
      },
      pickModel: async (among) => {
        const model = await pickModel(among);
        if (model !== undefined) await this.choose({ model });
      },
      chooseProject: async () => {
        const project = await projects.pick();
        if (project !== undefined) this.showNew(project);
      },
      getChange: async (changeId) => (await wire.getChange({ changeId, brief: true })).change,
      fileExists: (file) => this.folder !== null && fileExists(this.folder, file),
      openFile: ({ path, ...at }) =>
        openFile(this.folder ?? "/", { path: relativeTo(this.project, path), ...at }),
    };
  }
}

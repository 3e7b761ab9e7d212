/** Where chats are shown. A chat is in one pane of a window at most, since it has one draft. */

import * as vscode from "vscode";
import { chatTitle, shortened } from "../shared/words";
import { ChatPane, keptChoice } from "./chatPane";
import { forgetDraft, type Target } from "./draft";
import type { Services } from "./services";
import { isNotFound } from "./wire";

const VIEW = "kanna.chatView";
const TAB = "kanna.chatTab";
const SHOWN = "sideBarChat";
const LONGEST_TAB = 32;
const KEPT_ALIVE = { retainContextWhenHidden: true };

export class ChatPanes {
  private side: ChatPane | undefined;
  private readonly tabs = new Map<ChatPane, vscode.WebviewPanel>();
  private readonly awaitingSide: ((pane: ChatPane) => void)[] = [];
  private readonly turned = new vscode.EventEmitter<string>();
  /** The side bar has turned to this chat. */
  readonly onTurn = this.turned.event;

  constructor(private readonly services: Services) {
    services.context.subscriptions.push(
      services.wire.onChatRemoved(({ chatId }) => forgetDraft(services, chatId)),
      vscode.window.registerWebviewViewProvider(
        VIEW,
        { resolveWebviewView: (view) => this.fillSide(view) },
        { webviewOptions: KEPT_ALIVE },
      ),
      vscode.window.registerWebviewPanelSerializer(TAB, {
        deserializeWebviewPanel: (panel, state: { chatId?: string | null } | undefined) => {
          if (state?.chatId) this.fillTab(panel, state.chatId);
          else panel.dispose();
          return Promise.resolve();
        },
      }),
    );
  }

  /** The chat that a command from the palette means. */
  get current(): string | null {
    return (this.activeTab ?? this.side)?.chatId ?? null;
  }

  get inSideBar(): string | null {
    return this.side?.chatId ?? null;
  }

  async show(chatId: string): Promise<ChatPane> {
    await this.checkExists(chatId);
    const tab = this.tabOf(chatId);
    if (!tab) return this.inSide((pane) => pane.show(chatId));
    this.tabs.get(tab)?.reveal();
    tab.focus();
    return tab;
  }

  showNew(project?: string): Promise<ChatPane> {
    return this.inSide((pane) => pane.showNew(project));
  }

  /** Go to the pane that was used last, even if a file has since covered its tab. */
  async focus(): Promise<ChatPane> {
    const [last] = this.all.toSorted((a, b) => b.usedAt - a.usedAt);
    const isTab = last?.chatId && last !== this.side;
    return isTab ? this.show(last.chatId) : this.inSide(() => undefined);
  }

  /** Do what opens an editor, and give the keyboard back to a chat that had it. */
  async keepingFocus(work: () => Promise<void>): Promise<void> {
    const hadFocus = this.all.some((pane) => pane.isFocused);
    await work();
    if (hadFocus) await this.focus();
  }

  async showInEditor(chatId: string): Promise<void> {
    if (!this.tabOf(chatId)) {
      const title = chatTitle(this.services.mirror.chats.get(chatId));
      const options = { ...KEPT_ALIVE, enableFindWidget: true };
      const panel = vscode.window.createWebviewPanel(TAB, title, vscode.ViewColumn.Active, options);
      this.fillTab(panel, chatId);
    }
    await this.show(chatId);
  }

  /** Runs and pop-ups outlive the chats that they name. */
  private async checkExists(chatId: string): Promise<void> {
    const { connection, mirror, wire } = this.services;
    if (mirror.chats.has(chatId) || !connection.isUp) return;
    await wire.getChat({ chatId }).catch((error: unknown) => {
      throw isNotFound(error) ? new Error("That chat has been deleted.") : error;
    });
  }

  private get all(): ChatPane[] {
    return [...this.tabs.keys(), ...(this.side ? [this.side] : [])];
  }

  private get activeTab(): ChatPane | undefined {
    return [...this.tabs].find(([, panel]) => panel.active)?.[0];
  }

  private tabOf(chatId: string): ChatPane | undefined {
    return [...this.tabs.keys()].find((pane) => pane.chatId === chatId);
  }

  private async inSide(prepare: (pane: ChatPane) => void): Promise<ChatPane> {
    // Before the view shows, or the chat that it held would count as read.
    if (this.side) prepare(this.side);
    const created = this.side ? undefined : new Promise<ChatPane>((r) => this.awaitingSide.push(r));
    await vscode.commands.executeCommand(`${VIEW}.focus`);
    const pane = (await created) ?? this.side;
    if (!pane) throw new Error("The Chat view was closed.");
    if (created) prepare(pane);
    pane.focus();
    return pane;
  }

  private fillSide(view: vscode.WebviewView): void {
    const { context, connection, projects } = this.services;
    let shown = context.workspaceState.get<string | null>(SHOWN, null);
    let announced: string | undefined;
    const target: Target =
      shown === null || this.tabOf(shown)
        ? { chatId: null, project: keptChoice(this.services).project ?? projects.current }
        : { chatId: shown };
    const pane = new ChatPane(this.services, view, target, ({ chat, chatId, project }) => {
      const isElsewhere = project !== null && projects.local(project) !== projects.current;
      view.description = [chat && chatTitle(chat), isElsewhere && projects.name(project)]
        .filter(Boolean)
        .join(" · ");
      if (chat && chat.id !== announced) this.turned.fire(chat.id);
      announced = chat?.id;
      if (chatId === shown) return;
      shown = chatId;
      connection.inBackground(() => context.workspaceState.update(SHOWN, chatId));
    });
    this.side = pane;
    view.onDidChangeVisibility(() => pane.refresh());
    view.onDidDispose(() => {
      this.side = undefined;
      pane.dispose();
    });
    for (const resolve of this.awaitingSide.splice(0)) resolve(pane);
  }

  private fillTab(panel: vscode.WebviewPanel, chatId: string): void {
    if (this.side?.chatId === chatId) this.side.showNew();
    const pane = new ChatPane(this.services, panel, { chatId }, (changed) => {
      // Its chat was deleted. The pane is still at work, so it closes a moment later.
      if (changed.chatId === null) setImmediate(() => void panel.dispose());
      else if (changed.chat) panel.title = shortened(chatTitle(changed.chat), LONGEST_TAB);
    });
    let wasVisible = panel.visible;
    this.tabs.set(pane, panel);
    panel.iconPath = vscode.Uri.joinPath(this.services.context.extensionUri, "media/kanna.svg");
    panel.onDidChangeViewState(() => {
      if (panel.visible !== wasVisible) pane.refresh();
      wasVisible = panel.visible;
    });
    panel.onDidDispose(() => {
      this.tabs.delete(pane);
      pane.dispose();
    });
  }
}

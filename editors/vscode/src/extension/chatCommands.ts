/** Commands on chats. They come from a row of the tree, or from the palette with no argument. */

import * as vscode from "vscode";
import type { Chat } from "../shared/model";
import { withoutBackticks, withoutIcons } from "../shared/text";
import { age, chatTitle, counted } from "../shared/words";
import type { ChatPanes } from "./chatPanes";
import type { Node } from "./chatTree";
import { showUnsaved } from "./files";
import { ALL_CHATS } from "./mirror";
import { attempt, confirm, notify } from "./notify";
import { searchChats } from "./search";
import type { Services } from "./services";

export function chatCommands(services: Services, panes: ChatPanes) {
  const { connection, wire, mirror, projects } = services;

  async function pickChat(): Promise<string | undefined> {
    await connection.ensure();
    const items = mirror.newestChats().map((chat) => ({
      label: withoutIcons(chatTitle(chat)),
      description: [projects.name(chat.project), age(chat.updatedAt, Date.now())]
        .concat(chat.archived ? "archived" : [])
        .join(" · "),
      chatId: chat.id,
    }));
    const placeHolder = items.length ? "Search chats by title or project" : "No chats yet";
    const options = { placeHolder, matchOnDescription: true };
    const older = { label: "$(ellipsis) Show older chats", alwaysShow: true, chatId: undefined };
    const hasOlder = ALL_CHATS.some((filter) => mirror.hasOlder(filter));
    const picked = await vscode.window.showQuickPick(hasOlder ? [...items, older] : items, options);
    return picked === older ? mirror.loadChats(ALL_CHATS).then(pickChat) : picked?.chatId;
  }

  const onChat = (work: (chat: Chat) => Promise<unknown>) => async (node?: Node) => {
    await connection.ensure();
    const chat = mirror.chats.get(node?.chatId ?? panes.current ?? (await pickChat()) ?? "");
    if (chat) await work(chat);
  };

  async function nameJobs(chatId: string, fate: string, isAffected = (paused: boolean) => !paused) {
    const jobs = (await wire.listJobs({ chatId })).jobs.filter((job) => isAffected(job.paused));
    const lines = jobs.map((job) => `• ${job.title} (${withoutBackticks(job.description)})`);
    return jobs.length ? [`This ${fate} ${counted(jobs.length, "job")}:`, ...lines].join("\n") : "";
  }

  return {
    "kanna.newChat": (node?: Node) => panes.showNew(node?.project),
    "kanna.focusChat": () => panes.focus(),
    "kanna.openChat": async (given?: unknown) => {
      const chatId = typeof given === "string" ? given : await pickChat();
      if (chatId !== undefined) await panes.show(chatId);
    },
    "kanna.openChatInEditor": async (node?: Node) => {
      const chatId = node?.chatId ?? panes.inSideBar ?? (await pickChat());
      if (chatId !== undefined) await panes.showInEditor(chatId);
    },
    "kanna.renameChat": onChat(async (chat) => {
      const title = await vscode.window.showInputBox({ title: "Rename chat", value: chat.title });
      if (title?.trim()) await wire.updateChat({ chatId: chat.id, title: title.trim() });
    }),
    "kanna.markUnread": onChat(({ id }) => wire.updateChat({ chatId: id, unread: true })),
    "kanna.archiveChat": onChat(async (chat) => {
      const jobs = await nameJobs(chat.id, "pauses");
      if (jobs && !(await confirm(`Archive “${chatTitle(chat)}”?`, jobs, "Archive"))) return;
      await wire.updateChat({ chatId: chat.id, archived: true });
    }),
    "kanna.unarchiveChat": onChat(({ id }) => wire.updateChat({ chatId: id, archived: false })),
    "kanna.deleteChat": onChat(async (chat) => {
      const jobs = await nameJobs(chat.id, "removes", () => true);
      const detail = `${jobs}\n\nThe transcript cannot be restored.`.trim();
      if (await confirm(`Delete “${chatTitle(chat)}”?`, detail, "Delete")) {
        await wire.deleteChat({ chatId: chat.id });
      }
    }),
    "kanna.exportChat": onChat(async ({ id, project }) => {
      const { text } = await wire.exportChat({ chatId: id });
      await showUnsaved(projects.local(project), "chat", "md", text);
    }),
    "kanna.stopTurn": onChat(({ id }) => wire.cancel({ chatId: id })),
    "kanna.searchChats": async () => {
      await connection.ensure();
      const match = await searchChats(wire, projects);
      if (match) (await panes.show(match.chatId)).reveal(match);
    },
    "kanna.showResumeCommand": onChat(async ({ id }) => {
      const { resumeCommand } = await wire.getChat({ chatId: id });
      if (!resumeCommand) throw new Error("This chat has no session that its agent could resume.");
      attempt(async () => {
        if (await notify("info", resumeCommand, { title: "Copy" })) {
          await vscode.env.clipboard.writeText(resumeCommand);
        }
      });
    }),
  };
}

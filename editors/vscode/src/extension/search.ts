import * as vscode from "vscode";
import type { Mark } from "../shared/bridge";
import { withoutIcons } from "../shared/text";
import { age, chatTitle, messageOf } from "../shared/words";
import type { Projects } from "./projects";
import type { Wire } from "./wire";

type Match = Mark & { chatId: string };

/** Searches what was said in every chat, as the user types. */
export function searchChats(wire: Wire, projects: Projects): Promise<Match | undefined> {
  const picker = vscode.window.createQuickPick<vscode.QuickPickItem & { match?: Match }>();
  const note = (label: string) => [{ label: withoutIcons(label), alwaysShow: true }];
  const find = async (query: string) => {
    const { matches } = await wire.searchChats({ query, limit: 50 });
    const items = matches.map((match) => ({
      match,
      // The host has filtered them, by other rules than the picker's.
      alwaysShow: true,
      label: withoutIcons(match.text),
      detail: withoutIcons(
        [chatTitle(match), projects.name(match.project), age(match.at, Date.now())].join(" · "),
      ),
    }));
    return items.length ? items : note("No chat has that");
  };
  const search = async (query: string) => {
    const items = query.trim()
      ? await find(query).catch((error: unknown) => note(messageOf(error)))
      : [];
    if (query === picker.value) picker.items = items;
  };
  // The API's types lack this switch. Without it, matches of the label jump ahead of newer ones.
  Object.assign(picker, { sortByLabel: false });
  picker.placeholder = "Search all chats";
  picker.onDidChangeValue(search);
  picker.show();
  return new Promise((resolve) => {
    picker.onDidAccept(() => {
      resolve(picker.selectedItems[0]?.match);
      picker.hide();
    });
    picker.onDidHide(() => {
      resolve(undefined);
      picker.dispose();
    });
  });
}

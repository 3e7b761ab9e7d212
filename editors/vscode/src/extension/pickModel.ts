import * as vscode from "vscode";
import type { Model } from "../shared/model";
import { withoutIcons } from "../shared/text";

/** Searches `models`, which may be hundreds, and also takes an id that is not among them. */
export function pickModel(models: Model[]): Promise<string | undefined> {
  const item = (id: string, label: string, description: string) => ({
    id,
    label: withoutIcons(label),
    description: withoutIcons(description),
  });
  const listed = models.map(({ id, name }) => item(id, name, id));
  const picker = vscode.window.createQuickPick<ReturnType<typeof item>>();
  picker.placeholder = "Search the models, or type a model's id";
  picker.matchOnDescription = true;
  picker.items = listed;
  picker.onDidChangeValue((value) => {
    const typed = value.trim();
    const isNew = typed && !models.some(({ id }) => id === typed);
    picker.items = isNew ? [...listed, item(typed, "Use this id", typed)] : listed;
  });
  picker.show();
  return new Promise((resolve) => {
    picker.onDidAccept(() => {
      resolve(picker.selectedItems[0]?.id);
      picker.hide();
    });
    picker.onDidHide(() => {
      resolve(undefined);
      picker.dispose();
    });
  });
}

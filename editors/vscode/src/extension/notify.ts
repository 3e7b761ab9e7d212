/** Every notification and dialog goes through here, so that its text stays text. */

import * as vscode from "vscode";
import { withoutBackticks, withoutLinks } from "../shared/text";
import { messageOf } from "../shared/words";

const SHOW = {
  error: vscode.window.showErrorMessage,
  warning: vscode.window.showWarningMessage,
  info: vscode.window.showInformationMessage,
};

export async function notify<Button extends vscode.MessageItem>(
  level: keyof typeof SHOW,
  text: string,
  ...buttons: Button[]
): Promise<Button | undefined> {
  return SHOW[level](withoutLinks(withoutBackticks(text)), ...buttons);
}

/** Which of `choices` the user takes, if any. */
export async function choose(question: string, detail: string, ...choices: string[]) {
  const options = { modal: true, detail: withoutLinks(detail) };
  return vscode.window.showWarningMessage(withoutLinks(question), options, ...choices);
}

export async function confirm(question: string, detail: string, yes: string): Promise<boolean> {
  return (await choose(question, detail, yes)) === yes;
}

/** Do what the user asked for, and tell them if it fails. */
export function attempt(work: () => unknown): void {
  (async () => await work())().catch((error: unknown) => notify("error", messageOf(error)));
}
